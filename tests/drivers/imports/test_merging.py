"""Merging journals, again and again, in any order."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakes.answers import ANTHROPIC, answered, message
from fakes.cli import runtally
from fakes.month import call, costs, reconciled, record
from fakes.runs import playtest
from runtally.drivers.audit import correct_usage, explain_gaps
from runtally.drivers.imports import ImportOptions, import_log, merge_journal, undo_import
from runtally.drivers.integrity import verify
from runtally.drivers.reading import sources
from runtally.journal import BadInput, DamagedJournal, Journal
from runtally.projections.costs import dispatches


@pytest.fixture
def other(tmp_path):
    return Journal(tmp_path / "other")


def name_of(number):
    return f"msg_{number:020}"


def logged(journal, *calls):
    """Imports a log of (call's number, output tokens)."""
    rows = (
        {"ts": "2026-06-21T10:00:00Z", "id": name_of(number), "model": "claude-haiku-4-5"}
        | {"usage": {"input_tokens": number, "output_tokens": got}}
        for number, got in calls
    )
    (path := journal.root.with_suffix(".log")).write_text("\n".join(map(json.dumps, rows)))
    return import_log(journal, path, ImportOptions()).run_id


def captured(journal, number, got):
    answered(
        journal,
        ANTHROPIC,
        message(id=name_of(number), usage={"input_tokens": number, "output_tokens": got}),
    )


def standing(journal):
    return [d for stream in journal.streams() for d in dispatches(journal.read(stream))]


def held(journal):
    return sorted(
        (d.ended.usage[0].input, d.ended.usage[0].output)
        for d in standing(journal)
        if d.ended.usage
    )


def correct(journal, number, got):
    [name] = (
        d.started.dispatch_id for d in standing(journal) if d.ended.response_id == name_of(number)
    )
    correct_usage(
        journal, sources(journal), name, {"output": got}, model=None, author="A", reason="B"
    )


def on_disk(journal):
    return {stream: journal.path(stream).read_bytes() for stream in journal.streams()}


def test_a_run_comes_byte_for_byte_with_its_evidence_and_then_its_growth(journal, other):
    playtest(other)
    record(other, call(input=5))
    merge_journal(journal, other)
    record(other, call(input=6))
    assert merge_journal(journal, other).streams == ["runs/june"]
    assert (on_disk(journal), verify(journal).ok) == (on_disk(other), True)


def test_corrections_made_here_stand_and_theirs_arrive(journal, other):
    logged(other, (1, 10), (2, 20), (3, 30))
    logged(journal, (3, 30))
    merge_journal(journal, other)
    correct(journal, 1, 11)
    for number, got in ((1, 12), (2, 22), (3, 33)):
        correct(other, number, got)
    logged(other, (1, 10), (2, 20), (3, 30), (4, 40))
    assert len(merge_journal(journal, other).conflicts) == 1
    assert held(journal) == [(1, 11), (2, 22), (3, 33), (4, 40)]
    correct(other, 2, 21)
    merge_journal(journal, other)
    assert ((2, 21) in held(journal), verify(journal).ok) == (True, True)


def test_explanations_made_here_stand_and_theirs_arrive(journal, other, tmp_path):
    path = costs(tmp_path / "c.csv", (21, "output", "1.00"), (22, "output", "2.00"))
    for each, author, days in ((journal, "Here", 1), (other, "There", 2)):
        record(each, stream=f"runs/{author}")
        explain_gaps(each, reconciled(each, path).lines[:days], author=author, reason="Trials")
    merge_journal(journal, other)
    assert [line.explanation.author for line in reconciled(journal, path).lines] == [
        "Here",
        "There",
    ]


def test_an_undo_on_either_side_holds(journal, other):
    first = logged(other, (1, 10))
    merge_journal(journal, other)
    undo_import(other, first, author="A", reason="B")
    logged(other, (1, 10))
    second = logged(other, (2, 20))
    merge_journal(journal, other)
    undo_import(journal, second, author="A", reason="B")
    merge_journal(journal, other)
    assert (held(journal), verify(journal).ok) == ([(1, 10)], True)


@pytest.mark.parametrize("logged_here", [False, True])
def test_a_call_under_way_at_one_merge_counts_once_after_the_next(journal, other, logged_here):
    started, ended = call(input=1, output=10, ended={"response_id": name_of(1)})
    record(other, [started])
    merge_journal(journal, other)
    record(other, [ended])
    if logged_here:
        logged(journal, (1, 10))
    for _ in range(2):
        merge_journal(journal, other)
        assert (held(journal), len(standing(journal)), verify(journal).ok) == ([(1, 10)], 1, True)


STEPS = st.tuples(
    st.sampled_from(["log", "log", "capture", "merge"]),
    st.integers(0, 2),
    st.lists(st.tuples(st.integers(1, 4), st.sampled_from([1, 50])), min_size=1, max_size=3),
)


@settings(max_examples=25)
@given(st.lists(STEPS, min_size=2, max_size=8))
def test_three_machines_end_with_each_call_once(tmp_path_factory, steps):
    folder, fullest, on_the_wire = tmp_path_factory.mktemp("machines"), {}, set()
    machines = [Journal(folder / name) for name in "abc"]
    for journal in machines:
        record(journal, stream=f"runs/{journal.root.name}")
    for kind, where, calls in steps:
        journal, number = machines[where], calls[0][0]
        if kind == "merge":
            merge_journal(journal, machines[where - 1 - number % 2])
        elif kind == "log":
            logged(journal, *calls)
            fullest |= {
                n: max(fullest.get(n, 0), *(g for m, g in calls if m == n)) for n, _ in calls
            }
        elif number not in on_the_wire and number not in dict(held(journal)):
            captured(journal, number, 50)
            on_the_wire.add(number)
            fullest[number] = 50
    for journal in machines:
        others = [each for each in machines if each is not journal]
        for each in others:
            merge_journal(journal, each)
        assert (held(journal), verify(journal).problems) == (sorted(fullest.items()), [])
        before = on_disk(journal)
        for each in others:
            merge_journal(journal, each)
        assert on_disk(journal) == before


def test_a_damaged_journal_or_a_wrong_folder_adds_nothing(journal, other, tmp_path):
    logged(other, (1, 10))
    record(other, call(input=5))
    path = other.path("runs/june")
    path.write_bytes(path.read_bytes().replace(b'"input":5', b'"input":6'))
    with pytest.raises(DamagedJournal, match="Nothing was merged"):
        merge_journal(journal, other)
    for wrong in (tmp_path / "nowhere", tmp_path):
        with pytest.raises(BadInput):
            merge_journal(journal, Journal(wrong))
    assert not journal.root.exists()


def test_the_command_says_what_it_added_and_what_it_left(journal, other, tmp_path):
    logged(other, (1, 10), (2, 20))
    logged(journal, (1, 10))
    runtally(
        "close", costs(tmp_path / "c.csv", (21, "output", "0.00")), "--name", "june", journal=other
    )
    merged = runtally("merge", other.root, "--json", journal=journal).json
    assert merged["dispatches"] == {"added": 1, "corrected": 0, "withdrawn": 0, "known": 1}
    assert "closes/june" in runtally("merge", other.root, journal=journal).stdout


def test_a_log_that_was_imported_under_other_flags_there_is_named(journal, other):
    logged(journal, (1, 10))
    import_log(other, journal.root.with_suffix(".log"), ImportOptions(tier="batch"))
    assert len(merge_journal(journal, other).conflicts) == 1
    assert [call.ended.tier for call in standing(journal)] == [None]
