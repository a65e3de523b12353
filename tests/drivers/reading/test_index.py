"""The index gives what reading the streams would, and spares a small job the reading."""

import json
import shutil

import pytest
from hypothesis import given, settings

from fakes.changes import STEPS, change
from fakes.month import call, record
from runtally.drivers.audit import correct_usage
from runtally.drivers.imports import ImportOptions, import_log
from runtally.drivers.reading import Index, _index, _seen, sources
from runtally.journal import DamagedJournal, Journal, _reader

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
