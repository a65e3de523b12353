"""An import adds each call once, however the log or an earlier import was left."""

import json
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakes.wire import message, response, tokens
from runtally.drivers.capture import record
from runtally.drivers.imports import ImportOptions, import_log
from runtally.drivers.imports._batches import BATCH_EVENTS
from runtally.journal import DamagedJournal, Journal
from runtally.projections.costs import dispatches


def row(got, response_id=None):
    usage = None if got is None else {"input_tokens": 10, "output_tokens": got}
    return {"ts": "2026-06-21T10:00:00Z", "model": "gpt-4o", "id": response_id, "usage": usage}


def text(rows):
    return "".join(f"{each if isinstance(each, str) else json.dumps(each)}\n" for each in rows)


def totals(journal):
    """Each dispatch's output tokens, and how many lines are lost."""
    streams = [list(journal.read(stream)) for stream in journal.streams()]
    ends = [d.ended for events in streams for d in dispatches(events)]
    lost = sum(e.lines for events in streams for e in events if e.type == "loss.recorded")
    return sorted(end.usage[0].output if end.usage else -1 for end in ends), lost


def expected(rows):
    fullest = {}
    for n, r in enumerate(rows):
        if isinstance(r, dict):
            got = r["usage"]["output_tokens"] if r["usage"] else -1
            fullest[r["id"] or n] = max(got, fullest.get(r["id"] or n, got))
    return sorted(fullest.values()), sum(isinstance(each, str) for each in rows)


def on_disk(journal):
    return {stream: journal.path(stream).read_bytes() for stream in journal.streams()}


ROWS = st.builds(row, st.none() | st.integers(0, 2), st.sampled_from([None, "resp_a", "b"]))
LOGS = st.lists(ROWS | st.just("{broken"), max_size=10).map(lambda rows: [row(9), *rows])


@settings(max_examples=60)
@given(LOGS, st.data())
def test_importing_twice_changes_nothing_however_the_log_grew(rows, data):
    whole = text(rows)
    sizes = data.draw(st.lists(st.integers(whole.index("\n"), len(whole)), max_size=3))
    with tempfile.TemporaryDirectory() as folder:
        journal, copies = Journal(Path(folder, "journal")), []
        for number, size in enumerate([*sorted(sizes), len(whole)]):
            copies.append(Path(folder, f"{number}.jsonl"))
            copies[-1].write_text(whole[:size])
            import_log(journal, copies[-1], ImportOptions())
        assert totals(journal) == expected(rows)
        before = on_disk(journal)
        for copy in reversed(copies):
            import_log(journal, copy, ImportOptions())
        assert on_disk(journal) == before
        assert len(before) == 1


def test_an_import_killed_at_any_line_is_finished_by_the_next(load, journal):
    rows = [row(1), row(2, "resp_a"), "{broken", row(1), row(3, "resp_a"), row(2, "resp_a")]
    path = journal.path(f"runs/{load(*rows).run_id}")
    lines = path.read_bytes().splitlines(keepends=True)
    for kept in range(len(lines)):
        shutil.rmtree(path.parent)
        path.parent.mkdir()
        path.write_bytes(b"".join(lines[:kept]) + lines[kept][:20])
        run_id = load(*rows).run_id
        assert totals(journal) == ([1, 1, 3], 1), kept
        assert list(journal.read(f"runs/{run_id}"))[-1].type == "run.ended"


def test_an_import_that_stops_half_way_leaves_the_totals_incomplete(journal, tmp_path):
    def interrupt(_, line):
        if line > BATCH_EVENTS * 0.6:
            raise KeyboardInterrupt

    rows, path = [row(1)] * BATCH_EVENTS, tmp_path / "log.jsonl"
    path.write_text(text(rows))
    with pytest.raises(KeyboardInterrupt):
        import_log(journal, path, ImportOptions(), interrupt)
    outputs, lost = totals(journal)
    assert (0 < len(outputs) < len(rows), lost) == (True, 1)
    import_log(journal, path, ImportOptions())
    assert totals(journal) == expected(rows)


def test_imports_at_once_add_each_row_once(journal, tmp_path):
    rows, path = [row(number) for number in range(200)], tmp_path / "log.jsonl"
    path.write_text(text(rows))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: import_log(Journal(journal.root), path, ImportOptions()), range(4)))
    assert totals(journal) == expected(rows)


def test_logs_that_overlap_share_their_rows_but_not_their_losses(load, journal):
    load(row(1), "{broken", row(2), row(3, "resp_a"), row(7, "call-1"))
    load(row(2), row(4, "resp_a"), row(5), row(8, "call-1"))
    assert totals(journal) == ([1, 2, 4, 5, 7, 8], 1)


def test_a_mended_first_line_takes_its_loss_back(load, journal):
    load("{broken", row(2))
    load(row(1), row(2))
    assert totals(journal) == ([1, 2], 0)


def test_a_captured_call_is_not_counted_again_and_gains_usage_that_it_lacked(load, journal, calls):
    bodies = iter([message(), response("queued")])
    inner = httpx.MockTransport(lambda _: httpx.Response(200, json=next(bodies)))
    with record(journal) as run, httpx.Client(transport=run.transport(inner)) as client:
        client.post("http://127.0.0.1/v1/messages")
        client.post("http://127.0.0.1/v1/responses")
    counts = load(row(999, "msg_01"), row(7, "resp_01")).rows
    assert (counts["added"], counts["merged"], counts["corrected"]) == (0, 1, 1)
    assert [tokens(call.ended.usage) for call in calls()] == [(10, 0, 0, 5), (10, 0, 0, 7)]


def test_a_damaged_import_is_not_imported_over(load, journal):
    path = journal.path(f"runs/{load(row(1), row(2)).run_id}")
    path.write_bytes(path.read_bytes().replace(b'"output":1', b'"output":7'))
    with pytest.raises(DamagedJournal, match="counted twice"):
        load(row(1), row(2))
