"""Chromium's sandbox, as the kernel sees it. Root cannot have one, so root's tests change user."""

import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from fakes.cli import RUNTALLY
from fakes.sites import Site
from runtally.drivers.web import find_browser
from runtally.journal import Journal
from runtally.projections.play import recorded_requirements

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It reads Linux's /proc.")
# Python may be in root's home, so runtally keeps the right to open files. The browser loses it.
AS_NOBODY = (
    "setpriv --reuid=65534 --regid=65534 --clear-groups "
    "--inh-caps=+dac_override --ambient-caps=+dac_override"
)
NO_RIGHTS = "setpriv --inh-caps=-all --ambient-caps=-all"


@pytest.fixture
def home():
    path = Path(tempfile.mkdtemp())
    if os.geteuid() == 0:
        os.chown(path, 65534, 65534)
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def chromium():
    """Playwright downloads it into root's home, which the other user cannot enter."""
    path = Path(find_browser())
    if os.geteuid() != 0 or all(folder.stat().st_mode & stat.S_IXOTH for folder in path.parents):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        yield shutil.copytree(path.parent, Path(folder), dirs_exist_ok=True) / path.name


def renderers(parent):
    """For each: whether it is root's, has a system call filter more than us, and sees processes."""

    def status(pid):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return {name: rest.split() for name, _, rest in (line.partition(":") for line in lines)}

    ours = status(os.getpid())
    children = psutil.Process(parent).children(recursive=True)
    found = [status(each.pid) for each in children if "--type=renderer" in " ".join(each.cmdline())]
    return [
        {
            "root": "0" in each["Uid"],
            "filtered": int(each["Seccomp_filters"][0]) > int(ours["Seccomp_filters"][0]),
            "own_namespace": len(each["NSpid"]) > len(ours["NSpid"]),
        }
        for each in found
    ]


@pytest.mark.parametrize("usable", [True, False])
def test_a_user_has_the_sandbox_or_is_told_and_the_run_records_which(home, chromium, usable):
    broken = "" if usable else "--disable-namespace-sandbox --disable-setuid-sandbox"
    browser = home / "browser"
    browser.write_text(f'#!/bin/sh\nexec {NO_RIGHTS} {chromium} {broken} "$@"\n')
    browser.chmod(0o755)
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "RUNTALLY_BROWSER": str(browser)}
    user = AS_NOBODY.split() if os.geteuid() == 0 else []
    seen = []

    def look():  # The game's own script asks for this, so its renderer is running.
        seen.extend(renderers(process.pid))
        return ""

    with Site({"/": "<script>fetch('/look')</script><button>Go</button>", "/look": look}) as site:
        words = ["play", site.url, "--offline", "--steps", "1", "--confirm-seconds", "0", "--json"]
        process = subprocess.Popen(
            [*user, RUNTALLY, *words],
            cwd=home,
            env=env | {"PYTHONDONTWRITEBYTECODE": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        out, err = process.communicate()
    assert json.loads(out)["runs"][0]["actions"] == 1, err
    assert {"root": False, "filtered": usable, "own_namespace": usable} in seen
    assert all(each["own_namespace"] == usable for each in seen)
    journal = Journal(home / ".runtally")
    rows = recorded_requirements(journal.read(journal.streams("runs")[0])).rows
    assert [(row.present, row.blocking) for row in rows if row.name == "sandbox"] == [
        (usable, False)
    ]
    assert ("warning: sandbox is missing" in err) != usable
