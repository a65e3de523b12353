import json
from types import SimpleNamespace

import pytest

from fakes.attesting import authority, new_authority, new_key
from runtally.tools.cli import main


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """Ada may sign, and Eve may not."""
    folder = tmp_path_factory.mktemp("keys")
    (ada, signers), (eve, _) = new_key(folder, "ada"), new_key(folder, "eve")
    with authority(ca := new_authority(folder)) as url:
        yield SimpleNamespace(ada=ada, eve=eve, signers=signers, ca=ca, url=url)


@pytest.fixture
def run(journal, capsys):
    """A command's exit code and JSON. It runs in this process, since these tests need many."""

    def run(*words, root=journal.root):
        capsys.readouterr()
        status = main([*map(str, words), "--journal", str(root), "--json"])
        return status, json.loads(capsys.readouterr().out)

    return run
