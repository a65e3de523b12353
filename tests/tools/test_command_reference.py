import subprocess
import sys
from pathlib import Path


def test_the_page_is_what_the_commands_give():
    page = Path(__file__).resolve().parents[2] / "docs" / "commands.md"
    words = [sys.executable, "-m", "runtally.tools.command_reference"]
    assert page.read_text() == subprocess.check_output(words, text=True)
