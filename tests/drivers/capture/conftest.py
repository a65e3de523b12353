import pytest

from runtally.drivers.capture import record
from runtally.projections.costs import dispatches


@pytest.fixture
def run(journal):
    with record(journal.root, stage="summaries") as run:
        yield run


@pytest.fixture
def calls(journal):
    """Gives the dispatches that are on disk now."""
    return lambda: [d for stream in journal.streams() for d in dispatches(journal.read(stream))]
