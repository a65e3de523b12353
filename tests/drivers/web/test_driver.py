import subprocess
import sys

from runtally.drivers.web import find_browser


def test_finding_a_browser(tmp_path):
    for name in ("chromium", "mine"):
        (tmp_path / name).touch(mode=0o755)
    path = {"PATH": str(tmp_path)}
    assert find_browser(path) == str(tmp_path / "chromium")
    assert find_browser({**path, "RUNTALLY_BROWSER": "mine"}) == str(tmp_path / "mine")
    assert find_browser({"RUNTALLY_BROWSER": str(tmp_path / "mine")}) == str(tmp_path / "mine")
    assert find_browser({**path, "RUNTALLY_BROWSER": "wrong"}) is None


def test_playwright_is_not_loaded_until_a_game_is_opened():
    program = "import sys, runtally.drivers.play; print('playwright' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
