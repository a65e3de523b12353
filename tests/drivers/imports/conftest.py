import json

import pytest

from runtally.drivers.imports import ImportOptions, import_log
from runtally.projections.costs import dispatches


@pytest.fixture
def calls(journal):
    """Gives the journal's dispatches as they now stand."""
    return lambda: [d for stream in journal.streams() for d in dispatches(journal.read(stream))]


@pytest.fixture
def load(journal, tmp_path):
    """Writes a log from rows, which are objects or lines of text, and imports it."""

    def load(*rows, name="log.jsonl", **hints):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in rows))
        return import_log(journal, path, ImportOptions(**hints))

    return load
