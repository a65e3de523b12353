from collections import Counter
from datetime import date

from hypothesis import given, settings
from msgspec.structs import replace

from fakes.changes import STEPS, change
from fakes.month import HAIKU, call, catalogue, record
from fakes.streams import RATE
from runtally.drivers.reading import Export, Listing, _mirror, _seen, sources
from runtally.journal import Journal
from runtally.projections.costs import Rates, export_row
from runtally.projections.listing import Query


def listed(journal, *own):
    with Listing(journal, Rates(catalogue, own)) as listing:
        return list(listing.rows(Query())), +Counter(listing.left_out)


@settings(max_examples=60)
@given(steps=STEPS)
def test_a_list_that_was_kept_up_equals_the_export(tmp_path_factory, monkeypatch, steps):
    monkeypatch.setattr(_seen, "BLOCK_BYTES", 1000)
    journal = Journal(tmp_path_factory.mktemp("j"))
    record(journal, call(), stream="runs/a")
    for step in ([], *steps):
        change(journal, step)
        export = Export(sources(journal), Rates(catalogue), (date.min, date.max))
        rows, left_out = listed(journal)
        assert Counter(rows) == Counter(map(export_row, export))
        assert left_out == +export.left_out


def test_a_long_read_is_announced_and_a_short_one_is_not(journal, monkeypatch):
    record(journal, call(), call(), stream="runs/a")
    size, told = journal.path("runs/a").stat().st_size, []
    monkeypatch.setattr(_mirror, "SLOW_BYTES", size - 1)
    for _ in range(2):
        with Listing(journal, Rates(catalogue), told.append):
            record(journal, call(), stream="runs/a")
    assert told == [size]


def test_other_rates_give_other_costs(journal):
    record(journal, call(input=10**6))
    ours = replace(RATE, model=HAIKU)
    assert [listed(journal, *own)[0][0].usd for own in ((), (ours,), ())] == [1, 3, 1]


def test_a_deleted_stream_leaves_the_list(journal):
    record(journal, call(input=1), stream="runs/a")
    record(journal, call(input=2), stream="runs/b")
    assert len(listed(journal)[0]) == 2
    journal.path("runs/a").unlink()
    assert [row.input for row in listed(journal)[0]] == [2]
