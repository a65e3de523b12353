"""A run that lasts: it rotates, outlives its stream, forks, and keeps no key."""

import asyncio
import errno
import json
import multiprocessing
import shutil
import threading
from datetime import date, timedelta

import httpx
import pytest

from fakes.cli import runtally
from fakes.disk import FullDisk
from fakes.wire import MESSAGE_EVENTS, message, named_sse
from runtally.drivers.capture import RunLog, record
from runtally.journal import BadInput, Disk, Journal, WriteFailed, salvage
from runtally.journal.events import DispatchEnded, DispatchStarted, RunEnded, RunStarted
from runtally.projections.costs import dispatches

URL = "https://api.anthropic.com/v1/messages"
STARTED = RunStarted(kind="capture", subject="job")
OPENING, CLOSING = named_sse(MESSAGE_EVENTS[:3]), named_sse(MESSAGE_EVENTS[3:])


def client(run, **options):
    def answer(request):
        body = iter([OPENING, CLOSING]) if request.url.query else json.dumps(message()).encode()
        return httpx.Response(200, content=body)

    return httpx.Client(transport=run.transport(httpx.MockTransport(answer), **options))


def open_stream(http):
    pieces = http.send(http.build_request("POST", f"{URL}?stream"), stream=True).iter_raw()
    next(pieces)
    return pieces


def start(name):
    return DispatchStarted(dispatch_id=name, engine="anthropic")


def end(name):
    return DispatchEnded(dispatch_id=name, outcome="completed")


def outcomes(journal):
    return [[d.ended.outcome for d in dispatches(journal.read(s))] for s in journal.streams()]


def test_a_new_day_starts_a_new_part_and_a_dispatch_stays_in_its_own(journal):
    today = date(2026, 6, 21)
    log = RunLog(journal, STARTED, today=lambda: today)
    log.append(start("late"))
    today += timedelta(days=1)
    for event in (start("early"), end("late"), end("early")):
        log.append(event)
    log.close(RunEnded(reason="finished"))
    assert journal.streams() == [f"runs/{log.id}", f"runs/{log.id}.2"]
    assert outcomes(journal) == [["completed"]] * 2
    assert [run["state"] for run in runtally("runs", "--json", journal=journal).json["runs"]] == [
        "finished"
    ] * 2


def test_parts_stay_small_and_any_name_of_the_run_means_them_all(journal):
    log = RunLog(journal, STARTED, max_bytes=1000)
    for event in (each(f"d{n}") for n in range(30) for each in (start, end)):
        log.append(event)
    log.close(RunEnded(reason="finished"))
    sizes = [journal.path(stream).stat().st_size for stream in journal.streams()]
    assert len(sizes) > 10 and max(sizes) < 2000
    for name in (log.id, log.id[:-2], "latest"):
        assert (
            runtally("economics", name, "--json", journal=journal).json["dispatches"]["total"] == 30
        )
    assert runtally("verify", journal=journal).returncode == 0


def moved(journal, path):
    path.rename(journal.root.with_name("archived.jsonl"))


def replaced(journal, path):
    shutil.copy(path, path.with_suffix(".new")).rename(path)


def emptied(journal, path):
    path.write_bytes(b"")


def salvaged(journal, path):
    path.write_bytes(path.read_bytes().replace(b'"capture"', b'"captura"'))
    assert salvage(journal, f"runs/{path.stem}")


@pytest.mark.parametrize("upset", [moved, replaced, emptied, salvaged])
def test_a_run_carries_on_and_a_call_in_flight_keeps_its_labels(journal, calls, upset):
    with record(journal, labels={"team": "search"}) as run:
        pieces = open_stream(http := client(run))
        upset(journal, journal.path(f"runs/{run.id}"))
        http.post(URL)
        list(pieces)
    assert [(c.kind, c.started.labels) for c in calls()] == [("measured", {"team": "search"})] * 2
    notes = [e for e in journal.read(journal.streams()[-1]) if e.type == "note.added"]
    assert len(notes) == (upset in (moved, emptied))


def test_a_failed_sync_stops_one_call_and_not_the_run(journal):
    class Failing(Disk):
        failures = 0

        def sync(self, file):
            if self.failures:
                self.failures -= 1
                raise OSError(errno.EIO, "I/O error")
            super().sync(file)

    journal._disk = disk = Failing()
    with record(journal) as run:
        disk.failures = 1
        with pytest.raises(WriteFailed, match="not sent"):
            client(run).post(URL)
        client(run).post(URL)
    assert outcomes(journal) == [["unfinished", "completed"]]


def test_a_disk_that_is_full_at_rotation_leaves_no_litter(journal):
    journal._disk = disk = FullDisk(1 << 20)
    log = RunLog(journal, STARTED, max_bytes=1)
    disk.room = 0
    for _ in range(3):
        with pytest.raises(WriteFailed):
            log.append(start("refused"))
    disk.room = 1 << 20
    log.append(start("sent"))
    assert outcomes(journal) == [[], ["unfinished"]]


def test_cancelling_streams_never_syncs_on_the_event_loop(journal, calls):
    class Watched(Disk):
        def sync(self, file):
            syncing.add(threading.current_thread())
            super().sync(file)

    async def endless():
        yield OPENING
        await asyncio.Event().wait()

    async def listen(http, opened, leave):
        async with http.stream("POST", URL) as response:
            async for _ in response.aiter_raw():
                await opened.wait()
                if leave:
                    break

    async def cancel_all(run):
        inner = httpx.MockTransport(lambda _: httpx.Response(200, content=endless()))
        http, opened = httpx.AsyncClient(transport=run.transport(inner)), asyncio.Barrier(201)
        tasks = [asyncio.create_task(listen(http, opened, n % 2)) for n in range(200)]
        await opened.wait()
        await asyncio.sleep(0)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    journal._disk, syncing = Watched(), set()
    with record(journal) as run:
        syncing.clear()
        asyncio.run(cancel_all(run))
        assert syncing and threading.current_thread() not in syncing
        assert [call.ended.outcome for call in calls()] == ["cancelled"] * 200


def test_a_forked_child_leaves_its_parents_dispatch_alone_and_reads_nothing_again(journal, calls):
    class Unreadable(Disk):
        def read(self, path):
            assert multiprocessing.parent_process() is None
            return super().read(path)

    def child():
        http.post(URL)
        pieces.close()
        run.close()

    journal._disk = Unreadable()
    with record(journal) as run:
        pieces = open_stream(http := client(run))
        (process := multiprocessing.get_context("fork").Process(target=child)).start()
        process.join()
        assert (process.exitcode, outcomes(journal)) == (0, [["unfinished", "completed"]])
        list(pieces)
    assert [call.kind for call in calls()] == ["measured"] * 2


def test_a_key_is_kept_out_of_its_call_and_then_forgotten(journal, calls):
    with record(journal, stage="latest tests") as run:
        client(run).post(URL, headers={"x-api-key": "test"})
        client(run, labels={"key": "a-real-key"}).post(URL, headers={"x-api-key": "a-real-key"})
    assert [(c.started.stage, c.started.labels) for c in calls()] == [
        ("latest tests", None),
        ("latest tests", {"key": "[redacted]"}),
    ]
    assert journal.scrub("a-real-key") == "a-real-key"


def test_a_clients_labels_add_to_the_runs_and_malformed_ones_are_refused(tmp_path, journal, calls):
    with record(journal, labels={"team": "search", "env": "prod"}) as run:
        client(run, labels={"env": "test"}).post(URL)
    assert calls()[0].started.labels == {"team": "search", "env": "test"}
    with pytest.raises(BadInput, match="needs a value"):
        record(tmp_path / "other", labels={"team": None})
    assert Journal(tmp_path / "other").streams() == []
