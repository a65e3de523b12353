"""The writer's side of the fault table, for threads and for asyncio."""

import asyncio
import errno
import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal
from functools import reduce

import pytest

from fakes.disk import FullDisk, failure
from runtally.journal import BadInput, Conflict, DamagedJournal, Problem, WriteFailed
from runtally.journal._disk import Disk
from runtally.journal._line import GENESIS, chain
from runtally.journal.events import DispatchEnded, JobStarted, NoteAdded

STREAM = "notes/game"
NOTE = NoteAdded(text="five")
BEFORE = ["one", "two", "three", "four"]


def texts(journal):
    entries = list(journal.scan(STREAM))
    assert not [entry for entry in entries if isinstance(entry, Problem)]
    return [entry.text for entry in entries if isinstance(entry, NoteAdded)]


def ended(**fields):
    return DispatchEnded(dispatch_id="d", outcome="completed", **fields)


class WatchedDisk(Disk):
    """Counts syncs, and calls `on_sync` before each."""

    syncs = 0

    def on_sync(self):
        pass

    def sync(self, file):
        self.syncs += 1
        self.on_sync()
        super().sync(file)


@pytest.fixture
def disk(journal):
    journal._disk = WatchedDisk()
    return journal._disk


def test_append_gives_the_event_as_a_reader_will(journal, path):
    with journal.writer(STREAM) as writer:
        stored = writer.append(NOTE)
        again = writer.append(stored)
    assert list(journal.read(STREAM))[-2:] == [stored, again]
    assert (NOTE.seq, stored.seq, again.seq) == (0, 6, 7)


def test_folders_and_files_are_private(journal, path):
    frame = journal.evidence_path(journal.keep_evidence(b"a frame", "png"))
    modes = [
        p.stat().st_mode & 0o777 for p in (journal.root, path.parent, frame.parent, path, frame)
    ]
    assert modes == [0o700, 0o700, 0o700, 0o600, 0o600]


@pytest.mark.parametrize(
    "tail", [b'{"type":"note.ad', bytes(5000), bytes(2 << 20), b"\xff\ngarbage\n"], ids=len
)
@pytest.mark.parametrize("when", ["before opening", "while open"])
def test_a_torn_tail_is_saved_trimmed_and_recorded(journal, path, tail, when):
    writer = journal.writer(STREAM) if when == "while open" else None
    with path.open("ab") as file:
        file.write(tail)
    with writer or journal.writer(STREAM) as writer:
        writer.append(NOTE)
    recovered = list(journal.read(STREAM))[-2]
    assert (recovered.type, recovered.torn_bytes) == ("stream.recovered", len(tail))
    assert path.with_name(recovered.saved_as).read_bytes() == tail
    assert texts(journal) == [*BEFORE, "five"]


@pytest.mark.parametrize("ending", [b"", b"\0", b"\x0b", b"\r"])
def test_a_last_line_that_verifies_is_kept_and_its_newline_mended(journal, path, ending):
    path.write_bytes(path.read_bytes()[:-1] + ending)
    with journal.writer(STREAM) as writer:
        writer.append(NOTE)
    assert texts(journal) == [*BEFORE, "five"]


def test_a_writer_goes_on_from_a_cut_at_any_byte(journal):
    with journal.writer(STREAM) as writer:
        writer.append(ended(raw_usage={"hash": "a" * 64}))
    path = journal.path(STREAM)
    data = path.read_bytes()
    for size in range(len(data)):
        path.write_bytes(data[:size])
        with journal.writer(STREAM) as writer:
            writer.append(NOTE)
        assert texts(journal) == ["five"]


def test_a_copy_with_crlf_can_be_added_to(journal, path):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    with journal.writer(STREAM) as writer:
        writer.append(NOTE)
    assert texts(journal) == [*BEFORE, "five"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data.replace(b"one", b"ONE"),
        lambda data: data.replace(b"four", b"FOUR"),
        lambda data: data[:200] + bytes(40) + data[240:],
        lambda data: data.replace(b"\n", b"", 1),
        lambda data: data.decode().encode("utf-16"),
    ],
)
def test_a_damaged_stream_is_refused_and_left_as_it_is(journal, path, damage):
    path.write_bytes(data := damage(path.read_bytes()))
    with pytest.raises(DamagedJournal, match="runtally salvage"):
        journal.writer(STREAM)
    assert path.read_bytes() == data and list(path.parent.iterdir()) == [path]


def test_a_stream_of_a_later_format_is_refused(journal, path):
    opened = b'"seq":1,"at":"2030-01-01T00:00:00Z","stream":"notes/game","format":2,"hash":"'
    path.write_bytes(chain(GENESIS, b'{"type":"stream.opened",' + opened)[0])
    with pytest.raises(WriteFailed, match="later release"):
        journal.writer(STREAM)


def replace_with_a_copy(path):
    os.replace(shutil.copy(path, path.with_name("copy")), path)


def cut_and_refill(path):
    path.write_bytes(path.read_bytes()[:200].ljust(path.stat().st_size + 9, b"x"))


@pytest.mark.parametrize(
    "meddle", [os.unlink, replace_with_a_copy, lambda path: os.truncate(path, 200), cut_and_refill]
)
def test_a_file_that_is_changed_under_a_writer_stops_it(journal, path, meddle):
    with journal.writer(STREAM) as writer:
        meddle(path)
        with pytest.raises(DamagedJournal, match="replaced, removed or cut short"):
            writer.append(NOTE)
        with pytest.raises(WriteFailed):
            writer.append(NOTE)
    assert not path.exists() or b"five" not in path.read_bytes()


def test_a_full_disk_trims_back_and_later_appends_work(journal, path):
    journal._disk, before = FullDisk(room=200), path.read_bytes()
    with journal.writer(STREAM) as writer:
        with pytest.raises(WriteFailed, match="No space left"):
            writer.extend([NOTE, NOTE])  # There is room for the first.
        assert path.read_bytes() == before
        journal._disk.room = 1000
        assert writer.append(NOTE).seq == 6


def test_a_failed_sync_is_never_retried_and_fails_all_who_waited_for_it(journal, path, disk):
    def fail_once_all_have_written():
        while path.read_bytes().count(b"five") < 4:
            os.sched_yield()
        raise failure(errno.EIO)

    with journal.writer(STREAM) as writer, ThreadPoolExecutor(4) as pool:
        disk.syncs, disk.on_sync = 0, fail_once_all_have_written
        appends = [pool.submit(writer.append, NOTE) for _ in range(4)]
        assert [append.exception().code for append in appends] == ["outcome_unknown"] * 4
        with pytest.raises(WriteFailed, match="must be reopened"):
            writer.append(NOTE)
    assert disk.syncs == 1
    del disk.on_sync
    with journal.writer(STREAM) as writer:
        assert writer.append(NOTE).seq == 10


def test_threads_may_share_a_writer_or_have_their_own(journal):
    with journal.writer(STREAM) as a, journal.writer(STREAM) as b, ThreadPoolExecutor(8) as pool:
        stored = list(pool.map(lambda n: (a, b)[n % 2].append(NoteAdded(text=str(n))), range(300)))
    assert sorted(stored, key=lambda event: event.seq) == list(journal.read(STREAM))[1:]


def test_a_conditional_append_writes_nothing_when_the_stream_has_moved(journal, path):
    with journal.writer(STREAM) as a, journal.writer(STREAM) as b:
        a.append(NOTE, expected_seq=5)
        with pytest.raises(Conflict, match="at event 6, not 5"):
            b.append(NoteAdded(text="late"), expected_seq=5)
    assert texts(journal) == [*BEFORE, "five"]


@pytest.mark.parametrize(
    "event",
    [
        NoteAdded(text=5),
        NoteAdded(text="a", source="nobody"),
        ended(reported_usd=Decimal("NaN")),
        ended(reported_usd="Infinity"),
        ended(raw_usage={"a": float("inf")}),
        ended(raw_usage={"a": b"bytes"}),
        ended(raw_usage=reduce(lambda inner, _: {"a": inner}, range(100), {})),
        JobStarted(subject="a", run_ids=("x" * 1000,) * 1100),
        {"type": "note.added"},
    ],
    ids=range(9),
)
def test_an_event_that_could_not_be_read_back_is_refused(journal, path, event):
    with journal.writer(STREAM) as writer:
        with pytest.raises(BadInput):
            writer.append(event)
        assert writer.append(NOTE).seq == 6


def test_money_is_stored_as_text_and_odd_text_stays_on_its_line(journal):
    with journal.writer(STREAM) as writer:
        writer.append(ended(reported_usd=0.25, error="a\ud800\u2028\x85\n\0\x1b[2J"))
    _, line = journal.path(STREAM).read_text().splitlines()
    stored = json.loads(line)
    assert line.isprintable()
    assert (stored["reported_usd"], stored["error"]) == ("0.25", "a\ufffd\u2028\x85\n\0\x1b[2J")


@pytest.mark.parametrize("name", ["", "../a", "/a", "a/../../b", "a\0", "a\n", "cache/a", "a+b"])
def test_a_name_cannot_leave_the_journal(journal, name):
    with pytest.raises(BadInput, match="cannot name a stream"):
        journal.writer(name)


@pytest.mark.parametrize("link", ["notes", "notes/game.jsonl"])
def test_a_link_cannot_lead_a_writer_out_of_the_journal(journal, tmp_path, link):
    outside = tmp_path / "outside"
    outside.mkdir()
    (journal.root / link).parent.mkdir(parents=True)
    (journal.root / link).symlink_to(outside if link == "notes" else outside / "file")
    with pytest.raises(BadInput, match="leads out of the journal"):
        journal.writer(STREAM)
    assert not list(outside.iterdir())


def test_streams_behind_a_link_are_listed_once(journal, path, tmp_path):
    path.parent.symlink_to(path.parent.rename(tmp_path / "elsewhere"))
    (path.parent / "loop").symlink_to(journal.root)
    assert journal.streams() == journal.streams("notes")[:1] == [STREAM]


def test_concurrent_tasks_share_one_sync(journal, disk):
    async def main():
        async with journal.async_writer(STREAM) as writer:
            disk.syncs = 0
            return await asyncio.gather(*(writer.append(NOTE) for _ in range(64)))

    assert [event.seq for event in asyncio.run(main())] == list(range(2, 66))
    assert disk.syncs == 1


def test_a_task_s_conflict_or_full_disk_spoils_no_other_append(journal, path):
    async def main():
        async with journal.async_writer(STREAM) as writer:
            journal._disk.room = 0
            full = await asyncio.gather(writer.append(NOTE), return_exceptions=True)
            journal._disk.room = 1000
            appends = (writer.append(NOTE, expected_seq=seq) for seq in (None, 5, None, 7))
            return full + await asyncio.gather(*appends, return_exceptions=True)

    journal._disk = FullDisk(0)
    kinds = [WriteFailed, NoteAdded, Conflict, NoteAdded, NoteAdded]
    assert [type(result) for result in asyncio.run(main())] == kinds


@pytest.mark.timeout(20)
def test_when_every_task_is_cancelled_their_last_events_are_still_stored(journal, disk):
    syncing, go_on = threading.Event(), threading.Event()

    async def work():
        async with journal.async_writer(STREAM) as writer:
            disk.on_sync = lambda: syncing.set() or go_on.wait()
            with suppress(asyncio.CancelledError):
                await writer.append(NoteAdded(text="cancelled"))
            go_on.set()
            await writer.append(NoteAdded(text="last words"))

    async def main():
        task = asyncio.create_task(work())
        await asyncio.to_thread(syncing.wait)
        return task  # `asyncio.run` now cancels whatever is left.

    asyncio.run(main())
    assert texts(journal) == ["cancelled", "last words"]
