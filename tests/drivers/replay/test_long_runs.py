"""A run too long to hold: its timeline goes through a spool, and is printed as it is read back."""

import json
import pickle
import re
import tracemalloc
from decimal import Decimal
from itertools import islice

import pytest
from msgspec.structs import replace

from fakes.cli import runtally
from fakes.length import slow
from fakes.streams import rates, start, usage
from runtally.drivers.reading import find
from runtally.drivers.replay import recordings
from runtally.drivers.spool import DiskSpool
from runtally.journal import Journal, WriteFailed, events
from runtally.projections.costs import _dispatches
from runtally.projections.replay import post_mortem
from runtally.tools.benchmarks._journals import dispatch_events

CALLS = 6000
SIGNED = {"author": "Ada", "reason": "Why"}


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """Its first call is corrected at the end, its second is withdrawn, its third never ends."""
    journal = Journal(tmp_path_factory.mktemp("long"))
    with journal.writer("runs/long") as writer:
        writer.append(events.RunStarted(kind="capture", subject="service"))
        starts = [writer.append(start(dispatch_id=name)) for name in "abc"]
        ends = [writer.append(events.DispatchEnded(dispatch_id=n, outcome="cut")) for n in "ba"]
        writer.extend(islice(dispatch_events(1), 2 * CALLS))
        sums = (name for name in events.BudgetReached.__struct_fields__ if name.endswith("_usd"))
        figures = dict.fromkeys(sums, Decimal(1))
        refusal = events.BudgetReached(scope="run", stage="act", **figures)
        writer.extend([refusal] * 1003)
        after = replace(ends[1], outcome="completed", usage=(usage(7, 3),), usage_final=True)
        writer.append(
            events.DispatchCorrected(started=starts[0], before=ends[1], after=after, **SIGNED)
        )
        writer.append(events.DispatchWithdrawn(started=starts[1], ended=ends[0], **SIGNED))
    return journal


def test_json_has_every_line_in_order_and_as_it_now_stands(long):
    done = runtally("replay", "--json", journal=long)
    assert done.stdout == json.dumps(done.json, indent=2) + "\n"
    timeline = done.json["timeline"]
    assert len(timeline) == 1 + 2 + CALLS + 1003 + 1
    assert [m["seq"] for m in timeline] == sorted(m["seq"] for m in timeline)
    assert [(m["seq"], m["kind"]) for m in timeline[1:3]] == [(3, "measured"), (5, "unmeasured")]
    clues = [(clue["topic"], clue["text"]) for clue in done.json["diagnosis"]]
    assert [topic for topic, _ in clues].count("Unmeasured") == 1
    assert clues[2] == ("Budget", "1,002 more; `--type budget` lists them")


def test_the_terminal_prints_every_line(long):
    lines = runtally("replay", "--type", "dispatch", journal=long).stdout.splitlines()
    calls = [line for line in lines if re.match(r" *\d+ +\S+ (measured|rejected|unmeasured)", line)]
    assert len(calls) == CALLS + 2
    assert "7 in, 3 out" in calls[0] and calls[1].endswith("unknown")


def test_the_chart_says_how_it_was_thinned(long, tmp_path):
    runtally("replay", "--html", tmp_path / "page.html", journal=long)
    page = (tmp_path / "page.html").read_text()
    assert "a point for every 2 calls" in page
    assert CALLS / 3 < re.search(r'<path d="([^"]+)"', page)[1].count("V") < CALLS / 2


def test_damage_past_the_limit_is_still_counted(journal):
    with journal.writer("runs/a") as writer:
        writer.extend([events.NoteAdded(text="sound", source="person")] * 3300)
    lines = journal.path("runs/a").read_bytes().splitlines(keepends=True)
    lines[2::3] = [line.replace(b"sound", b"wrong") for line in lines[2::3]]
    journal.path("runs/a").write_bytes(b"".join(lines))
    view = runtally("replay", "--json", journal=journal).json
    assert sum(moment["label"] == "damage" for moment in view["timeline"]) == 1100
    assert any(clue["text"].startswith("1,095 more") for clue in view["diagnosis"])


@slow
def test_memory_does_not_grow_with_calls_or_notes(journal, monkeypatch):
    monkeypatch.setattr(_dispatches, "RECENT_IDS", 100)

    def peak(name, calls):
        with journal.writer(f"runs/{name}") as writer:
            writer.append(events.RunStarted(kind="capture", subject="service"))
            for n in range(0, calls, 500):
                keys = [f"d{number}" for number in range(n, n + 500)]
                writer.extend(start(dispatch_id=key) for key in keys)
                cut = {"outcome": "cut", "usage": (usage(),)}
                writer.extend(events.DispatchEnded(dispatch_id=key, **cut) for key in keys)
                writer.extend(events.NoteAdded(text=key, source="person") for key in keys)
        tracemalloc.start()
        view = post_mortem(*recordings(find(journal, name), rates()))
        assert sum(1 for _ in view.timeline) > 2 * calls
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak("long", 6000) < 1.5 * peak("short", 1500)


def test_a_full_disk_is_a_clear_error():
    spool = DiskSpool(pickle.dumps, pickle.loads)
    spool._database.execute("PRAGMA max_page_count = 8")
    with pytest.raises(WriteFailed, match="Set TMPDIR"):
        for seq in range(2000):
            spool.put(None, seq, 0, "a line of the timeline")
