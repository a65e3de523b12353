import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from runtally.tools.cli import main

FORMAT_1 = Path(__file__).with_name("format1")


@pytest.fixture
def frozen(tmp_path, monkeypatch, capsys):
    """Runs a command with --json, in a copy of what release 0.1 stored."""
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "format1"))
    monkeypatch.setenv("RUNTALLY_JOURNAL", "journal")

    def run(command):
        status = main([*command.split(), "--json"])
        return SimpleNamespace(exit=status, output=json.loads(capsys.readouterr().out))

    return run
