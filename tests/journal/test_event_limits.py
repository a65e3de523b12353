import pytest

from fakes.streams import call, usage
from runtally.journal import BadInput


def test_a_count_too_large_to_sum_never_reaches_the_journal(journal):
    with journal.writer("runs/a") as writer, pytest.raises(BadInput, match="<= 1000000000000000"):
        writer.extend(call(usage(2**64)))
