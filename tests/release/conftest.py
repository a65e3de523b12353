import json
import shutil
from types import SimpleNamespace

import pytest

from fakes.frozen import RELEASES
from runtally.tools.cli import main


@pytest.fixture
def enter(tmp_path, monkeypatch, capsys):
    """Goes into a copy of what a release stored, and gives a way to run commands with --json."""

    def run(command):
        status = main([*command.split(), "--json"])
        return SimpleNamespace(exit=status, output=json.loads(capsys.readouterr().out))

    def enter(name):
        monkeypatch.chdir(shutil.copytree(RELEASES / name, tmp_path / name))
        monkeypatch.setenv("RUNTALLY_JOURNAL", "journal")
        return run

    return enter


@pytest.fixture
def frozen(enter):
    return enter("format1")
