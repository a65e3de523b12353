import os
import shutil
from typing import ClassVar

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakes import month
from fakes.changes import STEPS, change
from fakes.cli import runtally
from fakes.streams import NOON, RATE, call, start, usage
from runtally.drivers.reading import _seen, _spans, _summaries, _workers, sources, summarize
from runtally.drivers.system import saved_prices
from runtally.journal import Head, Journal
from runtally.journal.events import StreamHead
from runtally.projections.costs import Rates, _dispatches, tally
from runtally.projections.runs import run_status
from runtally.projections.summary import StreamSummary


def add_call(journal, stream="runs/a", sent=1000):
    with journal.writer(stream) as writer:
        writer.extend(call(usage(sent), started=start(model="claude-haiku-4-5", called_at=NOON)))


@pytest.fixture
def journal(journal):
    add_call(journal), add_call(journal, "runs/b")
    return journal


@pytest.fixture
def small(monkeypatch):
    """A few lines then take every path that a long stream does."""
    monkeypatch.setattr(_summaries, "MIN_RESUMED_BYTES", 0)
    monkeypatch.setattr(_spans, "MIN_SPAN_BYTES", 0)
    monkeypatch.setattr(_spans, "MAX_SPAN_BYTES", 2500)
    monkeypatch.setattr(_seen, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(_dispatches, "RECENT_IDS", 3)


class CountingRates(Rates):
    """It can be pickled, as work must be."""

    asked: ClassVar = []

    def find(self, key, recorded=()):
        self.asked.append(key.day.day)
        return super().find(key, recorded)


def days_read(journal, own=()):
    CountingRates.asked.clear()
    summarize(sources(journal), CountingRates(month.catalogue, own), cache_in=journal)
    return sorted(set(CountingRates.asked))


def on_day(journal, day, stream="runs/a"):
    month.record(journal, month.call(f"2026-06-{day:02}T12:00", 5), stream=stream)


def test_only_what_was_added_is_read(journal, small):
    assert [days_read(journal), days_read(journal)] == [[21], []]
    on_day(journal, 3)
    assert [days_read(journal), days_read(journal, [RATE]), days_read(journal)] == [
        [3],
        [3, 21],
        [],
    ]


def test_a_short_stream_is_read_again_whole(journal):
    days_read(journal)
    on_day(journal, 3)
    assert days_read(journal) == [3, 21]


def test_a_cache_that_was_copied_or_spoilt_is_not_believed(journal, tmp_path):
    days_read(journal)
    assert days_read(Journal(shutil.copytree(journal.root, tmp_path / "copy"))) == [21]
    [file] = (journal.root / "cache").glob("*.sqlite")
    data = file.read_bytes()
    pages_lost = data[:4096].ljust(len(data), b"\0")
    for spoilt in (data.replace(b"haiku", b"HAIKU"), b"rubbish" * 1000, pages_lost):
        file.write_bytes(spoilt)
        assert [days_read(journal), days_read(journal)] == [[21], []]


def test_new_list_prices_of_the_same_size_and_time_are_seen(journal, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    saved_prices().parent.mkdir(exist_ok=True)
    for text in ("old", "new"):
        (fetched := tmp_path / "fetched").write_text(text)
        os.utime(fetched, (0, 0))
        fetched.replace(saved_prices())
        assert [days_read(journal), days_read(journal)] == [[21], []]


def test_a_cache_that_cannot_be_written_is_no_error(journal):
    (journal.root / "cache").write_text("in the way")
    assert days_read(journal) == days_read(journal) == [21]


@settings(max_examples=60)
@given(STEPS, st.booleans())
def test_cached_uncached_and_line_by_line_give_one_answer(
    tmp_path_factory, small, monkeypatch, steps, spread
):
    monkeypatch.setattr(_workers, "MIN_POOL_BYTES", 0 if spread else 1 << 60)
    monkeypatch.setattr(_workers, "_on_cores", lambda work, jobs, _: [work(job) for job in jobs])
    journal, rates = Journal(tmp_path_factory.mktemp("j")), Rates(month.catalogue)
    on_day(journal, 1)
    for step in ([], *steps):
        change(journal, step)
        entries = list(journal.scan("runs/a"))
        list(sources(journal)[0].scan(head := Head()))
        expected = StreamSummary(
            run_status("runs/a", entries),
            tally("runs/a", entries, rates),
            StreamHead(stream="runs/a", seq=head.seq, hash=head.hash.decode()),
        )
        for cache_in in (journal, None):
            assert summarize(sources(journal), rates, cache_in=cache_in) == [expected]


def test_an_end_that_is_stored_twice_around_a_pause_counts_once(journal, small, monkeypatch):
    monkeypatch.setattr(_spans, "MAX_SPAN_BYTES", 1 << 20)
    started, ended = month.call(input=5)
    rates = Rates(month.catalogue)
    for added in ([[started, ended]], [[ended], *(month.call(input=5) for _ in range(10))]):
        month.record(journal, *added, stream="runs/a")
        found = summarize(sources(journal), rates, cache_in=journal)[0]
        assert found.tally == tally("runs/a", journal.scan("runs/a"), rates)


@pytest.mark.parametrize("command", ["economics", "runs"])
def test_an_edit_that_keeps_the_size_and_the_time_is_seen(journal, command):
    def both():
        cached, fresh = (
            runtally(command, "--json", *f, journal=journal) for f in ([], ["--no-cache"])
        )
        assert (cached.returncode, cached.json) == (fresh.returncode, fresh.json)
        return cached.returncode

    assert [both(), both()] == [0, 0]
    path = journal.path("runs/a")
    before = path.stat()
    with path.open("r+b") as file:
        content = file.read()
        file.seek(0)
        file.write(content.replace(b'"input":1000', b'"input":1001'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert both() == 3


def test_other_rates_give_another_answer(journal, tmp_path):
    rates = tmp_path / "rates.toml"

    def usd(price):
        rates.write_text(
            f'[[rate]]\nprovider="anthropic"\nmodel="claude-haiku-4-5"\ninput={price}\noutput=0'
        )
        return runtally("economics", "--rates", rates, "--json", journal=journal).json["cost"][
            "usd"
        ]

    assert [usd(1), usd(2)] == ["0.002", "0.004"]
