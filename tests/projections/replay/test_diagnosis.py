"""The diagnosis claims no more than the journal shows."""

import pytest

from fakes.cli import runtally
from fakes.runs import playtest
from fakes.streams import RATE, call, click, start
from runtally.journal.events import (
    ActionEnded,
    ActionStarted,
    Click,
    HeartbeatSent,
    JobStarted,
    RateRecorded,
    Recurrence,
    ReplayEnded,
    RunStarted,
)

PLAYING = RunStarted(kind="play", subject="game")


def replay(journal, *words):
    view = runtally("replay", *words, "--json", journal=journal).json
    return view, {clue["topic"]: clue["text"] for clue in view["diagnosis"]}


def write(journal, stream, *events):
    with journal.writer(stream) as writer:
        writer.extend(events)


def copy_without(journal, tmp_path, words):
    lines = journal.path("runs/run-1").read_text().splitlines(keepends=True)
    lines.remove(next(line for line in lines if words in line))
    (tmp_path / "copy.jsonl").write_text("".join(lines))
    return tmp_path / "copy.jsonl"


def test_a_jobs_missing_runs_are_named_and_are_not_free(journal):
    write(journal, "jobs/job", JobStarted(subject="game", run_ids=("job-1", "job-2")))
    assert replay(journal, "job")[0]["economics"]["cost"] == {"usd": None, "basis": "unknown"}
    write(journal, "runs/job-1", PLAYING)
    view, clues = replay(journal, "job")
    assert view["economics"]["cost"]["basis"] == "lower_bound"
    assert clues["Missing"].startswith("job-2 has not started, or its file is not here")


@pytest.mark.parametrize(("content", "topic"), [("", "Empty"), ("hello\n", "Damage")])
def test_a_file_with_no_events_has_an_unknown_cost(journal, tmp_path, content, topic):
    (tmp_path / "a.jsonl").write_text(content)
    view, clues = replay(journal, tmp_path / "a.jsonl")
    assert (view["economics"]["cost"]["usd"], list(clues)) == (None, [topic])


def test_following_what_is_not_a_stream_stops(journal, tmp_path):
    (tmp_path / "a.jsonl").write_text("hello\n")
    assert runtally("replay", tmp_path / "a.jsonl", "--follow", journal=journal).returncode == 3


def test_a_damaged_end_is_not_blamed_on_the_runner(journal):
    playtest(journal)
    path = journal.path("runs/run-1")
    path.write_bytes(path.read_bytes().replace(b"provider failed", b"provider foiled"))
    assert replay(journal)[1]["Ended"] == "Unknown: the stream's last line is damaged"


def test_a_lost_step_does_not_shorten_the_run(journal, tmp_path):
    playtest(journal)
    clues = replay(journal, copy_without(journal, tmp_path, "action.started"))[1]
    assert clues["Last good"] == 'Step 2 of 3, click "Bell"'


def test_a_copy_that_lost_its_first_line_is_still_a_run(journal, tmp_path):
    playtest(journal)
    view, clues = replay(journal, copy_without(journal, tmp_path, "stream.opened"))
    assert (clues["Ended"], len(view["findings"])) == ("It failed: The provider failed.", 1)


def test_what_a_live_run_has_open_is_under_way(journal):
    write(journal, "runs/a", PLAYING, HeartbeatSent(within_s=600), start(), click(1, "Go")[0])
    view, _ = replay(journal)
    assert [clue["topic"] for clue in view["diagnosis"]] == ["Ended", "Under way", "Under way"]
    assert [(moment["text"], moment["tone"]) for moment in view["timeline"][1:]] == [
        ("sonnet: under way", "plain"),
        ('click "Go": under way', "plain"),
    ]


@pytest.mark.parametrize("lines", [1, 2], ids=["never ended", "timed out"])
def test_the_timeline_tells_a_corrected_call_as_the_totals_count_it(journal, lines):
    events = call(started=start(dispatch_id="lost"), outcome="timeout")[:lines]
    write(journal, "runs/a", PLAYING, RateRecorded(rate=RATE), *events)
    mend = ("lost", "--input", 1000, "--output", 0, "--author", "Ada", "--reason", "The log")
    assert runtally("correct", "usage", *mend, journal=journal).returncode == 0
    view, _ = replay(journal)
    calls = [(m["seq"], m["kind"], m["usd"]) for m in view["timeline"] if m["kind"]]
    assert calls == [(4, "measured", "0.003")]
    assert view["economics"]["cost"]["usd"] == "0.003"


def test_at_is_shown_in_utc(journal):
    playtest(journal)
    shown = runtally("replay", "--at", "2999-01-01T01:00+02:00", journal=journal).stdout
    assert "As it stood at 2998-12-31 23:00:00 UTC" in shown


def test_a_run_with_no_actions_has_no_script_and_nothing_to_compare(journal):
    write(journal, "runs/a", RunStarted(kind="capture", subject="program"))
    write(journal, "jobs/job", JobStarted(subject="game", run_ids=("a",)))
    assert runtally("replay", "a", "--actions", journal=journal).returncode == 2
    assert "Neither run has an action" in runtally("diff", "a", "a", journal=journal).stdout
    assert runtally("diff", "a", journal.path("jobs/job"), journal=journal).returncode == 2


def test_a_step_that_never_ended_differs_in_its_result_only(journal):
    asked = ActionStarted(step=1, action=Click(ref="e4"))
    ended = ActionEnded(step=1, changed=True, again=Click(target="Go"), label="Go")
    write(journal, "runs/a", PLAYING, asked, ended, click(1, "Go")[-1])
    write(journal, "runs/b", PLAYING, asked)
    partings = runtally("diff", "a", "b", "--json", journal=journal).json["partings"]
    assert [(p["respect"], p["b"]) for p in partings] == [("result", "it never ended")]


def test_a_lone_failure_is_no_retry_and_a_confirmation_is_told_once(journal):
    again = ReplayEnded(outcome="played", recurred=(Recurrence(finding_id="abc", steps=1),))
    write(journal, "runs/run", PLAYING, *call(outcome="error", status=400), again, again)
    view, clues = replay(journal, "run")
    assert "Retries" not in clues and clues["Wasted"].startswith("1 attempt failed")
    assert [m["label"] for m in view["timeline"]].count("confirm") == 1
