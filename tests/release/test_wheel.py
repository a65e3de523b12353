"""The wheel that users get, against the tree that we test."""

import json
import shutil
import subprocess
import sys
import venv
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from fakes.cli import environment

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("journal", "projections", "drivers", "tools")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    # From a copy, since setuptools builds in place and packs whatever an earlier build left.
    copy = tmp_path_factory.mktemp("source")
    for package in PACKAGES:
        shutil.copytree(
            ROOT / package, copy / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-I", "-c", build], cwd=copy, check=True, capture_output=True)
    [built] = (copy / "dist").iterdir()
    return built


def test_the_wheel_holds_exactly_the_four_packages(wheel):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    files = (file for package in PACKAGES for file in (ROOT / package).rglob("*.*"))
    assert packed == {
        f"runtally/{file.relative_to(ROOT)}" for file in files if file.suffix != ".pyc"
    }


def needed_by(name):
    """The installed distributions that this one needs, with no extras."""
    for needed in map(Requirement, distribution(name).requires or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": ""}):
            yield distribution(needed.name)
            yield from needed_by(needed.name)


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The command, in a new environment that has the wheel and only what the wheel asks for."""
    home = tmp_path_factory.mktemp("environment")
    venv.create(home, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin" / "python", "install"]
    subprocess.run([*pip, "--no-deps", "--no-index", wheel], check=True, capture_output=True)
    [site] = home.glob("lib/*/site-packages")
    # Linked from our own environment, so that the test needs no network.
    tops = {
        each.locate_file(file.parts[0]) for each in needed_by("runtally") for file in each.files
    }
    for top in tops:
        if top.name not in ("..", "__pycache__"):
            (site / top.name).symlink_to(top)

    def run(*words, cwd, **env):
        command = [home / "bin" / "runtally", *words]
        return subprocess.run(
            command, cwd=cwd, env=environment(**env), capture_output=True, text=True
        )

    return run


def test_the_demo_runs_beside_a_users_own_modules_and_reads_no_provider_setting(
    installed, tmp_path
):
    for name in PACKAGES:
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    unusable = {
        "ANTHROPIC_BASE_URL": "nowhere",
        "ANTHROPIC_API_KEY": "Lantern",
        "RUNTALLY_BILLING": "?",
    }
    done = installed("demo", "--json", cwd=tmp_path, PYTHONPATH=str(tmp_path), **unusable)
    assert done.returncode == 0, done.stderr
    view = json.loads(done.stdout)
    assert view["economics"]["dispatches"] == {
        "total": 10,
        "measured": 8,
        "streamed": 1,
        "unmeasured": 1,
        "rejected": 0,
        "code_side": 0,
    }
    assert sorted(finding["kind"] for finding in view["findings"]) == [
        "console",
        "dead_control",
    ]
    assert 'click "Lantern 4"' in installed("replay", cwd=tmp_path).stdout


@pytest.fixture
def reading(installed, tmp_path):
    """With no browser, and with Playwright and httpx unable even to load."""
    folder = shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "copy")
    for name in ("playwright", "httpx"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(99)")
    env = {
        "RUNTALLY_JOURNAL": "journal",
        "RUNTALLY_BROWSER": "/nowhere",
        "RUNTALLY_HOST_TOKEN": "t" * 32,
    }
    return lambda words, path=tmp_path: installed(
        *words.split(), cwd=folder, PYTHONPATH=str(path), **env
    )


def test_reading_needs_no_browser_and_no_extra(reading):
    for words in (
        "runs",
        "replay",
        "replay --html run.html",
        "replay --follow",
        "economics",
        "report",
        "requirements",
        "diff latest latest",
        "verify",
        "export",
        "tape list",
        "schema",
        "close --list",
    ):
        done = reading(words)
        assert (done.returncode, bool(done.stdout)) == (0, True), (words, done.stderr)
    assert "Unexplained" in reading("reconcile june.csv --html june.html").stdout
    assert "report-ready" in reading("hosted status", path="").stdout


@pytest.mark.parametrize(
    ("words", "extra"),
    [
        ("verify --scheduler 127.0.0.1:0", "cluster"),
        ("economics --journal memory://a", "cluster"),
        ("export --out a.parquet", "parquet"),
    ],
)
def test_a_command_that_needs_an_extra_names_it(reading, words, extra):
    done = reading(words, path="")
    assert (done.returncode, f"runtally[{extra}]" in done.stderr) == (2, True), done.stderr
