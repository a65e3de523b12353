"""The journal's folder: whole files, locks between processes, heads and the names of streams."""

import fcntl
import json
import multiprocessing
import signal

import pytest

from fakes.disk import FullDisk
from runtally.journal import (
    JOBS,
    NOTES,
    RUNS,
    BadInput,
    Conflict,
    DamagedJournal,
    Refused,
    WriteFailed,
    salvage,
)

LOCK = "host/.serve.lock"


def test_a_stored_file_is_private_and_replaces_the_old_one(journal):
    journal.store_file("reports/a/b.md", [b"old"])
    path = journal.store_file("reports/a/b.md", [b"ne", b"w"])
    assert (path, path.read_bytes()) == (journal.root / "reports/a/b.md", b"new")
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_a_file_that_does_not_fit_leaves_the_old_one_and_no_other(journal):
    path = journal.store_file("reports/a.md", [b"old"])
    journal._disk = FullDisk(room=5)
    with pytest.raises(WriteFailed, match="free space"):
        journal.store_file("reports/a.md", [b"more", b" than fits"])
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"old")


def test_a_lock_and_a_plain_flock_exclude_each_other(journal):
    """Release 0.1 takes the same files with flock, and may share a journal with this one."""
    with open(journal.store_file(LOCK, []), "rb") as other:
        with journal.lock(LOCK), pytest.raises(BlockingIOError):
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with pytest.raises(Refused, match="busy"), journal.lock(LOCK, Refused("busy"), 0):
            pass


def test_a_lock_is_freed_when_its_holder_is_killed(journal, fork):
    locked = multiprocessing.get_context("fork").Event()

    def hold():
        with journal.lock(LOCK):
            locked.set()
            signal.pause()

    holder = fork(hold)
    assert locked.wait(60)
    with pytest.raises(Conflict), journal.lock(LOCK, wait_s=0):
        pass
    holder.kill()
    holder.join()
    with journal.lock(LOCK, wait_s=0):
        pass


def test_an_error_under_a_lock_frees_it_and_is_not_renamed(journal):
    with pytest.raises(FileNotFoundError), journal.lock(LOCK):
        raise FileNotFoundError
    with journal.lock(LOCK, wait_s=0):
        pass


def test_a_lock_that_cannot_be_made_is_a_failed_write(journal):
    journal.store_file("host", [b"a file, where the folder belongs"])
    with pytest.raises(WriteFailed, match="Cannot write"), journal.lock(LOCK):
        pass


def test_the_head_is_the_last_whole_line(journal, path):
    last = json.loads(path.read_bytes().splitlines()[-1])
    path.write_bytes(path.read_bytes() + b'{"type":"note.ad')
    head = journal.head("notes/game")
    assert (head.stream, head.seq, head.hash) == ("notes/game", 5, last["hash"])
    with pytest.raises(BadInput, match="Cannot read"):
        journal.head("notes/missing")


def test_a_damaged_stream_has_no_head_until_it_has_a_second_file(journal, path):
    path.write_bytes(path.read_bytes().replace(b"two", b"TWO"))
    with pytest.raises(DamagedJournal):
        journal.head("notes/game")
    assert journal.files("notes/game") == [path]
    salvage(journal, "notes/game")
    assert journal.files("notes/game") == [path, journal.root / "notes/game+salvaged/1.jsonl"]
    assert journal.head("notes/game").seq == 6


def test_a_kind_knows_its_own_streams(journal, path):
    assert (RUNS.stream("a"), RUNS.id_of("runs/a")) == ("runs/a", "a")
    assert RUNS.holds("runs/a") and not RUNS.holds("runs-old/a")
    assert JOBS.id_of("runs/a") == "runs/a"
    assert (journal.streams(NOTES), journal.streams(RUNS)) == (["notes/game"], [])
