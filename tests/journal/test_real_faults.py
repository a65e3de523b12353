"""Real processes on the real file system: killed, limited, forked, and failed by strace."""

import asyncio
import ctypes
import itertools
import mmap
import os
import random
import re
import resource
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from fakes.length import LONG, slow
from runtally.journal import Conflict, Journal, Problem, RuntallyError, WriteFailed
from runtally.journal.events import NoteAdded

STREAM = "notes/game"
FILE_CALLS = "%file,%desc"


def texts(journal):
    return [event.text for event in journal.read(STREAM) if isinstance(event, NoteAdded)]


def append_for_ever(journal, name, receipts, style):
    """Writes each text to `receipts` once its append has returned."""
    receipts, numbers = os.open(receipts, os.O_WRONLY | os.O_APPEND), itertools.count()

    def note():
        return NoteAdded(text=f"{name}-{next(numbers)} " + "x" * random.choice([0, 300, 9000]))

    def acknowledge(event):
        os.write(receipts, f"{event.seq} {event.text.split()[0]}\n".encode())

    def in_a_thread(writer):
        while True:
            acknowledge(writer.append(note()))

    async def in_a_task(writer):
        while True:
            acknowledge(await writer.append(note()))

    async def in_tasks():
        async with journal.async_writer(STREAM) as writer:
            await asyncio.gather(*(in_a_task(writer) for _ in range(3)))

    if style == "tasks":
        asyncio.run(in_tasks())
    writer = journal.writer(STREAM)
    if style == "threads":
        threading.Thread(target=in_a_thread, args=(writer,)).start()
    in_a_thread(writer)


@pytest.mark.timeout(1800)
def test_no_acknowledged_event_is_lost_when_four_writers_are_killed(tmp_path, fork):
    chance, counts = random.Random(4), Counter()
    for number in range(200 if LONG else 10):
        if number % 5 == 0:  # Five rounds to a stream, so each meets what the last one left.
            shutil.rmtree(tmp_path / "journal", ignore_errors=True)
            journal, receipts = Journal(tmp_path / "journal"), tmp_path / "receipts"
            receipts.write_bytes(b"")
        before = receipts.stat().st_size
        styles = enumerate(["plain", "plain", "threads", "tasks"])
        writers = [fork(append_for_ever, journal, f"{number}.{n}", receipts, s) for n, s in styles]
        while receipts.stat().st_size == before:
            assert all(writer.is_alive() for writer in writers)
            time.sleep(0.002)
        for writer in chance.sample(writers, 4):
            time.sleep(chance.random() * 0.03)
            writer.kill()
        for writer in writers:
            writer.join()
            assert writer.exitcode == -9
        notes = [event for event in journal.read(STREAM) if isinstance(event, NoteAdded)]
        stored = {f"{note.seq} {note.text.split()[0]}" for note in notes}
        # A kill can cut a receipt short, too.
        promised = set(re.findall(r"^\d+ \d+\.\d-\d+(?=\n)", receipts.read_text(), re.MULTILINE))
        assert promised <= stored
        assert len({note.text for note in notes}) == len(notes)
        if number % 5 == 4:
            counts.update(acknowledged=len(promised), stored=len(stored))
    print(dict(counts))


def work_through_faults(journal, shared):
    """`shared[0]` is the handshake, and `shared[n]` says that step n was acknowledged."""
    any_tracer = ctypes.c_ulong(-1)
    ctypes.CDLL(None).prctl(0x59616D61, any_tracer, 0, 0, 0)  # PR_SET_PTRACER: strace is a sibling
    shared[0] = 1
    while shared[0] == 1:
        time.sleep(0.001)
    status = 1
    try:
        with suppress(RuntallyError):
            journal.keep_evidence(b"a frame", "png")
            shared[1] = 1
        with suppress(RuntallyError), journal.writer(STREAM) as writer:
            for step in (2, 3):
                with suppress(RuntallyError):
                    writer.append(NoteAdded(text=f"step {step}"))
                    shared[step] = 1
        status = 0
    finally:
        os._exit(status)


def traced(fork, root, *options):
    """Work on a stream with a torn tail. Gives the journal, the steps, the exit and the trace."""
    journal, shared = Journal(root), mmap.mmap(-1, 4)
    with journal.writer(STREAM) as writer:
        writer.append(NoteAdded(text="before"))
    with journal.path(STREAM).open("ab") as file:
        file.write(b'{"type":"note.ad')
    child = fork(work_through_faults, journal, shared)
    while not shared[0]:
        time.sleep(0.001)
    command = ["strace", "-p", str(child.pid), "-e", f"trace={FILE_CALLS}", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as strace:
        first = strace.stderr.readline()
        assert "attached" in first, first
        shared[0] = 2
        trace = strace.stderr.read()
    child.join()
    return journal, [step for step in (1, 2, 3) if shared[step]], child.exitcode, trace


@pytest.mark.skipif(
    sys.platform != "linux" or not (shutil.which("strace") or os.environ.get("CI")),
    reason="strace is not installed",
)
@pytest.mark.parametrize(
    "fault", ["error=EIO", pytest.param("error=ENOSPC", marks=slow), "signal=KILL"]
)
def test_a_fault_at_each_file_system_call_loses_nothing(tmp_path, fork, fault):
    _, steps, _, trace = traced(fork, tmp_path / "clean")
    calls = Counter(re.findall(r"^(?!mmap)(\w+)\(", trace, re.MULTILINE))
    assert steps == [1, 2, 3] and {"write", "fdatasync", "fsync", "ftruncate"} <= set(calls)
    for call, count in calls.items():
        for nth in range(1, count + 1):
            injection = f"inject={call}:{fault}:when={nth}"
            journal, steps, status, trace = traced(fork, tmp_path / f"{call}{nth}", "-e", injection)
            assert "(INJECTED)" in trace or "killed by SIGKILL" in trace, injection
            assert status == (-9 if "KILL" in fault else 0), f"{injection} raised a bare error"
            if call in ("write", "fdatasync", "fsync") and "error" in fault:
                assert steps != [1, 2, 3], f"{injection} went unnoticed"
            with journal.writer(STREAM) as writer:
                writer.append(NoteAdded(text="after"))
            assert not [entry for entry in journal.scan(STREAM) if isinstance(entry, Problem)]
            assert {"before", "after", *(f"step {n}" for n in steps if n > 1)} <= {*texts(journal)}
            frames = [file.read_bytes() for file in journal.root.glob("evidence/*.png")]
            assert frames == [b"a frame"] or (not frames and 1 not in steps)
    print(fault, calls.total(), "calls")


def test_a_file_size_limit_trims_back_and_later_appends_work(journal, path, fork):
    def child():
        size, unlimited = path.stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
        with journal.writer(STREAM) as writer:
            resource.setrlimit(resource.RLIMIT_FSIZE, (size + 50, unlimited[1]))
            with pytest.raises(WriteFailed, match="File too large"):
                writer.append(NoteAdded(text="too much"))
            resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
            assert path.stat().st_size == size
            writer.append(NoteAdded(text="five"))

    process = fork(child)
    process.join()
    assert process.exitcode == 0
    assert texts(journal) == ["one", "two", "three", "four", "five"]


def test_children_forked_from_a_busy_writer_share_its_stream(journal, fork):
    def append(name):
        for number in range(40):
            writer.append(NoteAdded(text=f"{name} {number}"))

    with journal.writer(STREAM) as writer, ThreadPoolExecutor() as pool:
        in_parent = pool.submit(append, "parent")
        children = [fork(append, name) for name in "abc"]
        in_parent.result()
        for child in children:
            child.join()
            assert child.exitcode == 0
    names = ("parent", *"abc")
    assert sorted(texts(journal)) == sorted(f"{name} {n}" for name in names for n in range(40))


def test_conditional_appends_from_four_processes_lose_no_update(journal, fork):
    def count_up():
        with journal.writer(STREAM) as writer:
            while len(events := list(journal.read(STREAM))) <= 40:
                with suppress(Conflict):
                    writer.append(NoteAdded(text=str(len(events))), expected_seq=events[-1].seq)

    for child in [fork(count_up) for _ in range(4)]:
        child.join()
    assert texts(journal) == [str(number) for number in range(1, 41)]
