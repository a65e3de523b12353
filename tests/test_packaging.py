"""The wheel that users get, against the tree that we test."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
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
