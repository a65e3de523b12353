"""Many files at once, and files that are not lines of JSON."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from fakes.cli import runtally
from fakes.logs import AT, answer, calls_in, costs_in, load, outputs, sample, write
from runtally.drivers.imports import undo_import
from runtally.journal import BadInput, Journal


def row(got):
    return {"ts": AT, "model": "gpt-4o", "usage": {"input_tokens": 9, "output_tokens": got}}


def bases(journal):
    return [cost.basis for cost in costs_in(journal)]


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "logs/b/one.jsonl", answer(1, 1))
    write(tmp_path / "logs/c/two.jsonl", answer(2, 2))
    return tmp_path / "logs"


def test_a_folder_gives_its_logs_and_names_its_other_files(folder):
    (folder / "old.jsonl.1.gz").write_bytes(gzip.compress(json.dumps(row(3)).encode()))
    write(folder / "settings.json", {"model": "opus"})
    write(folder / "notes.md", row(4))
    write(folder / "node_modules/x.jsonl", row(5))
    result = load(journal := Journal(folder / "journal"), folder)
    assert (outputs(journal), bases(journal)) == ([1, 2, 3], ["complete"])
    assert sorted(result.skipped_files) == [str(folder / "notes.md"), str(folder / "settings.json")]
    assert load(journal, folder).unchanged_files == 3


def test_a_label_is_taken_from_the_files_that_have_it_and_refused_if_none_does(journal, folder):
    write(folder / "d/ours.jsonl", row(3) | {"tenant": "a"})
    with pytest.raises(BadInput, match="--map label:customer"):
        load(journal, folder, label_columns={"customer": "tenatn"})
    assert not journal.root.exists() or journal.streams() == []
    result = load(journal, folder, label_columns={"customer": "tenant"})
    customers = [(call.started.labels or {}).get("customer") for call in calls_in(journal)]
    assert (result.unreadable, customers) == ([], [None, None, "a"])


def test_only_files_that_changed_are_read_again_and_all_go_to_one_run(journal, folder):
    first = load(journal, folder)
    write(folder / "a/new.jsonl", answer(3, 3))
    write(folder / "c/two.jsonl", answer(2, 2), answer(4, 4))
    second = load(journal, folder)
    assert (len(second.files), second.unchanged_files, second.run_id) == (2, 1, first.run_id)
    assert outputs(journal) == [1, 2, 3, 4]
    size = journal.path(f"runs/{first.run_id}").stat().st_size
    assert not load(journal, folder).files
    assert journal.path(f"runs/{first.run_id}").stat().st_size == size


def test_a_folder_is_read_again_once_any_import_of_its_rows_is_taken_back(
    journal, folder, tmp_path
):
    other = load(journal, write(tmp_path / "copy.jsonl", answer(9, 9), answer(2, 2))).run_id
    own = load(journal, folder).run_id
    for run in (other, own):
        undo_import(journal, run, author="Ada", reason="A test")
        load(journal, folder)
        assert outputs(journal) == [1, 2]


def test_a_cut_line_keeps_the_totals_incomplete_until_its_own_file_is_whole(journal, folder):
    write(folder / "b/one.jsonl", answer(1, 1), '{"type": "assi')
    load(journal, folder / "b/one.jsonl")
    write(folder / "c/two.jsonl", *(answer(n, n) for n in (2, 3, 4)))
    assert load(journal, folder).rows["unreadable"] == 1 and bases(journal) == ["lower_bound"]
    write(folder / "b/one.jsonl", answer(1, 1), answer(5, 5))
    load(journal, folder)
    assert (outputs(journal), bases(journal)) == ([1, 2, 3, 4, 5], ["complete"])


def test_a_log_that_is_refused_among_others_is_a_loss_until_it_is_read(journal, folder):
    write(folder / "timeless.jsonl", row(3) | {"when": AT, "ts": None})
    (folder / "cut.jsonl.gz").write_bytes(
        (whole := gzip.compress(json.dumps(row(4)).encode()))[:-9]
    )
    result = load(journal, folder)
    assert sorted(each.file for each in result.unreadable) == ["cut.jsonl.gz", "timeless.jsonl"]
    assert (outputs(journal), bases(journal)) == ([1, 2], ["lower_bound"])
    write(folder / "timeless.jsonl", row(3))
    (folder / "cut.jsonl.gz").write_bytes(whole)
    load(journal, folder)
    assert (outputs(journal), bases(journal)) == ([1, 2, 3, 4], ["complete"])


def test_a_cut_document_does_not_pass_for_a_file_of_another_kind(journal, folder):
    (folder / "chat.json").write_text(json.dumps({"messages": [row(3)]}, indent=2)[:-5])
    (folder / "tsconfig.json").write_text('{\n  // a comment\n  "strict": true\n}')
    assert [each.file for each in load(journal, folder).unreadable] == ["chat.json"]


def test_a_folder_with_no_log_or_a_wrong_path_leaves_no_journal(journal, folder, tmp_path):
    write(tmp_path / "other/package.json", {"name": "x"})
    with pytest.raises(BadInput, match="No row of"):
        load(journal, tmp_path / "other")
    with pytest.raises(BadInput, match="no such file"):
        load(journal, folder, tmp_path / "missing")
    assert not journal.root.exists()


def test_a_file_given_twice_counts_once_and_a_named_one_that_is_no_log_is_a_warning(
    journal, folder
):
    other = write(folder / "package.json", {"name": "x"})
    result = load(journal, other, folder, folder / "b/one.jsonl")
    assert len(result.files) == 2 and result.warnings == [
        f"{other} is not a log, and was passed over."
    ]


def test_standard_input_is_read_with_other_files(journal, folder):
    done = runtally("import", "-", folder, journal=journal, input=json.dumps(row(3)))
    assert "standard input and 1 more" in done.stdout and outputs(journal) == [1, 2, 3]


ARRAY = json.dumps([row(1), row(2), row(3)], indent=2)
DOCUMENTS = {
    "objects in turn": ("\n".join(json.dumps(row(n), indent=1) for n in (1, 2)), [1, 2], []),
    "an array to a line": (f"{json.dumps([row(1)])}\n[{{,\n{json.dumps([row(2)])}", [1, 2], [2]),
    "a broken element": (ARRAY.replace('"output_tokens": 2', '"output_tokens" 2'), [1, 3], [10]),
    "cut in an element": (ARRAY[:-30], [1, 2], [18]),
    "cut after an element": (ARRAY[:-2], [1, 2, 3], [25]),
    "a bad byte": (ARRAY.replace("gpt", "é", 3).replace("é", "\udc81", 1), [2, 3], [2]),
    "old line ends": (json.dumps({"data": [row(1)]}, indent=1).replace("\n", "\r"), [1], []),
    "a line of text first": (f"[INFO] started\n{json.dumps(row(1))}", [1], [1]),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_damage_in_a_document_costs_only_its_own_element(journal, tmp_path, name):
    text, expected, lines = DOCUMENTS[name]
    (path := tmp_path / "log.json").write_text(text, "utf-8", "surrogateescape")
    assert [each.line for each in load(journal, path).unreadable] == lines
    assert outputs(journal) == expected


def test_opencodes_database_is_read_with_what_it_has_just_written(journal, tmp_path):
    [message] = sample("opencode-tokens.jsonl")
    with closing(sqlite3.connect(path := tmp_path / "opencode.db", isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("CREATE TABLE other (a)")
        with pytest.raises(BadInput, match="not a database of model calls"):
            load(journal, path)
        db.execute("CREATE TABLE message (id, session_id, time_created, data)")
        db.execute(
            "INSERT INTO message VALUES (?, 's', 1, ?)", (message.pop("id"), json.dumps(message))
        )
        load(journal, path)
    assert outputs(journal) == [30_000]
