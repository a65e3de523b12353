"""The index gives what reading the streams would, and spares a small job the reading."""

import json
import os
import shutil
import signal
import sqlite3
import threading
from contextlib import closing

import pytest
from hypothesis import given, settings

from fakes.changes import STEPS, change
from fakes.month import call, record
from runtally.drivers.audit import correct_usage
from runtally.drivers.imports import ImportOptions, import_log
from runtally.drivers.reading import Index, _index, _seen, sources
from runtally.journal import DamagedJournal, Journal, WriteFailed, _reader

IDS = [f"d{number}" for number in range(10)]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(_seen, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(_index, "BLOCK_BYTES", 1000)


@pytest.fixture
def lines_read(monkeypatch):
    read, decode = [], _reader.decode
    monkeypatch.setattr(_reader, "decode", lambda line: read.append(line) or decode(line))
    return read


def looked_up(journal):
    with Index(journal) as index:
        fold = index.refresh().positions["runs/a"].fold
        return [index.with_id(name) for name in IDS], fold.damage


@settings(max_examples=40)
@given(STEPS)
def test_an_index_that_was_kept_up_equals_a_new_one(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("j")
    journal = Journal(folder / "kept")
    record(journal, call(), stream="runs/a")
    for step in ([], *steps):
        change(journal, step)
        fresh = shutil.copytree(journal.root / "runs", folder / "fresh/runs").parent
        assert looked_up(journal) == looked_up(Journal(fresh))
        shutil.rmtree(fresh)


def log(path, numbers):
    rows = ({"ts": "2026-06-21", "model": "m", "input": n, "output": 1} for n in numbers)
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def test_small_jobs_do_not_read_what_is_indexed(journal, tmp_path, lines_read):
    record(journal, *(call(dispatch_id=name) for name in IDS))
    path = log(tmp_path / "log.jsonl", range(50))
    import_log(journal, path, ImportOptions())
    lines_read.clear()
    assert import_log(journal, log(path, range(52)), ImportOptions()).rows["added"] == 2
    counts = {"input": 1, "output": 2}
    correct_usage(journal, sources(journal), "d3", counts, model=None, author="A", reason="B")
    assert len(lines_read) < 10


def test_an_edit_that_the_index_has_passed_still_stops_a_write(journal, tmp_path):
    path = log(tmp_path / "log.jsonl", range(50))
    stream = journal.path(f"runs/{import_log(journal, path, ImportOptions()).run_id}")
    with stream.open("r+b") as file:
        edited = file.read().replace(b'"input":7,', b'"input":8,')
        file.seek(0)
        file.write(edited)
    with pytest.raises(DamagedJournal):
        import_log(journal, log(path, range(52)), ImportOptions())


def test_a_run_that_was_removed_is_forgotten_and_no_cache_is_needed(journal, tmp_path):
    path = log(tmp_path / "log.jsonl", range(5))
    journal.path(f"runs/{import_log(journal, path, ImportOptions()).run_id}").unlink()
    assert import_log(journal, path, ImportOptions()).rows["added"] == 5
    shutil.rmtree(journal.root / "cache")
    (journal.root / "cache").write_text("in the way")
    assert import_log(journal, path, ImportOptions()).rows["known"] == 5


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[:8192] + bytes(len(data) - 8192),
        lambda data: data.replace(b"\xa5input\x07", b"\xa5input\x08"),
        lambda data: data.replace(b"pairing", b"pairinG"),
    ],
    ids=["pages", "a count", "a position"],
)
def test_a_corrupt_index_is_discarded_and_not_copied_into_the_journal(journal, spoil):
    def correct():
        counts, by = {"output": 2}, {"author": "A", "reason": "B"}
        return correct_usage(journal, sources(journal), "d0", counts, model=None, **by)[1]

    record(journal, call(input=7, dispatch_id="d0"), stream="runs/a")
    looked_up(journal)
    [file] = (journal.root / "cache").glob("index*")
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(WriteFailed, match="has been discarded"):
        correct()
    assert correct().before.usage[0].input == 7


def test_an_edit_during_a_write_is_not_taken_into_the_index(journal):
    record(journal, call(input=7, dispatch_id="d0"), stream="runs/a")
    with Index(journal) as index, index.refresh().writer("runs/a") as writer:
        stored, path = writer.extend(call()), journal.path("runs/a")
        path.write_bytes(path.read_bytes().replace(b'"input":7,', b'"input":8,'))
        index.add("runs/a", writer, stored)
    assert looked_up(journal)[1]


def test_ctrl_c_ends_the_wait_for_another_process(journal, request):
    # A shell starts its background jobs with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    record(journal, call(), stream="runs/a")
    expected = looked_up(journal)
    [file] = (journal.root / "cache").glob("index*")
    with closing(sqlite3.connect(file, isolation_level=None, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        interrupt = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
        interrupt.start()
        with pytest.raises(KeyboardInterrupt):
            looked_up(journal)
        release = threading.Timer(0.7, other.rollback)
        release.start()
        assert looked_up(journal) == expected
        interrupt.join(), release.join()


def test_a_read_only_index_is_done_without(journal, tmp_path):
    path = log(tmp_path / "log.jsonl", range(5))
    import_log(journal, path, ImportOptions())
    for file in (journal.root / "cache").glob("index*"):
        file.chmod(0o400)
        if os.access(file, os.W_OK):
            pytest.skip("this user can write any file")
    assert import_log(journal, log(path, range(7)), ImportOptions()).rows["added"] == 2
