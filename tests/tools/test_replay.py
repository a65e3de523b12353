import subprocess

import pytest
from markdown_it import MarkdownIt

from fakes.cli import RUNTALLY, environment, runtally
from fakes.runs import playtest
from runtally.drivers.controllers import read_script
from runtally.journal.events import Click, JobStarted
from runtally.tools.views.finding import LOST_LINES


def test_the_diagnosis_comes_first_and_fits_80_columns(journal):
    playtest(journal)
    shown = runtally("replay", journal=journal).stdout
    sections = [
        shown.index(f"\n{name}\n") for name in ("Diagnosis", "Findings", "Timeline", "Economics")
    ]
    assert sections == sorted(sections)
    assert max(map(len, shown.splitlines())) <= 80
    assert "\x1b" not in shown and r"[red]\x1b[2J" in shown
    clues = {
        clue["topic"]: clue["text"]
        for clue in runtally("replay", "--json", journal=journal).json["diagnosis"]
    }
    assert clues == {
        "Ended": "It failed: The provider failed.",
        "Last good": 'Step 2 of 3, click "Bell"',
        "Streamed": "A call to sonnet: the connection closed early. "
        "Its cost is known only in part, projected at $0.01",
        "Unmeasured": "A call to sonnet: it started and never ended. "
        "Its cost is unknown, projected at $0.01",
        "Wasted": "1 attempt failed or went unused. Their cost: at least $0.0030",
        "Refused": "1 attempt to leave the game, for shop.example",
    }


@pytest.mark.parametrize(
    ("flags", "labels"),
    [
        (["--type", "refusal", "--type", "note.added"], ["exception", "refusal"]),
        (["--type", "action", "--from", "8", "--to", "17"], ["step 2"]),
        (["--type", "dispatch", "--from", "10"], ["streamed", "measured", "unmeasured"]),
        (["--stage", "report"], []),
        (["--to", "2001-01-01"], []),
    ],
)
def test_filters_narrow_the_timeline_and_leave_the_totals(journal, flags, labels):
    playtest(journal)
    view = runtally("replay", *flags, "--json", journal=journal).json
    assert [moment["label"] for moment in view["timeline"]] == labels
    assert view["economics"]["dispatches"]["total"] == 4


def test_at_shows_the_run_as_it_stood(journal):
    playtest(journal)
    view = runtally("replay", "--at", 9, "--json", journal=journal).json
    assert (view["runs"][0]["ended"], view["runs"][0]["actions"], view["findings"]) == (None, 1, [])
    assert (view["economics"]["cost"], view["heads"][0]["seq"]) == (
        {"usd": "0.00375", "basis": "complete"},
        9,
    )
    assert runtally("replay", "--at", "2001-01-01", journal=journal).returncode == 2


def test_a_damaged_run_shows_what_is_intact_and_where_it_stops(journal):
    playtest(journal)
    path = journal.path("runs/run-1")
    path.write_bytes(path.read_bytes().replace(b"shop.example", b"shop.exampel"))
    done = runtally("replay", journal=journal)
    assert (done.returncode, "Intact up to event 18. Line 19" in done.stdout) == (3, True)
    assert 'click "Bell"' in done.stdout and "exampel" not in done.stdout


def test_actions_are_a_script_that_play_reads(journal, tmp_path):
    playtest(journal)
    (tmp_path / "script").write_text(
        runtally("replay", "--actions", "--to", 15, journal=journal).stdout
    )
    assert read_script(tmp_path / "script") == (Click(target="Start"), Click(target="Bell"))


def test_a_job_is_one_story(journal):
    with journal.writer("jobs/job") as writer:
        writer.append(JobStarted(subject="game", run_ids=("job-1", "job-2", "job-3")))
    playtest(journal, "job-1"), playtest(journal, "job-2")
    view = runtally("replay", "job", "--json", journal=journal).json
    assert [finding["runs"] for finding in view["findings"]] == [["job-1", "job-2"]]
    assert view["economics"]["dispatches"]["total"] == 8
    assert "Job job" in runtally("replay", "job", journal=journal).stdout


def test_follow_waits_out_a_half_written_line_and_stops_with_the_run(journal):
    playtest(journal)
    path = journal.path("runs/run-1")
    whole = path.read_bytes()
    middle = whole.index(b"shop.example")
    path.write_bytes(whole[:middle])
    words = [RUNTALLY, "replay", "--follow", "--journal", journal.root]
    with subprocess.Popen(words, env=environment(), stdout=subprocess.PIPE, text=True) as follower:
        next(line for line in follower.stdout if 'click "Bell"' in line)
        with path.open("ab") as file:
            file.write(whole[middle:])
        rest = follower.stdout.read()
    assert follower.returncode == 0
    assert "kept from shop.example" in rest and "Diagnosis" in rest and "amage" not in rest


def test_diff_shows_where_two_runs_part(journal):
    playtest(journal, "a"), playtest(journal, "b", last="Exit", error="Another error")
    view = runtally("diff", "a", "b", "--json", journal=journal).json
    assert view["partings"] == [
        {"respect": "action", "step": 3, "a": 'click "Shop"', "b": 'click "Exit"'}
    ]
    assert ([f["title"] for f in view["new"]], len(view["gone"]), view["change_usd"]) == (
        ["Another error"],
        1,
        None,
    )
    assert "Nowhere" in runtally("diff", "a", "a", journal=journal).stdout


def test_a_report_keeps_a_games_text_as_text(journal):
    playtest(journal)
    page = MarkdownIt("commonmark").render(runtally("report", journal=journal).stdout)
    assert r"&lt;/script&gt;&lt;img src=//x onerror=alert(1)&gt;[red]\x1b[2J**hi**" in page
    assert "<img" not in page and "<strong" not in page


def test_a_file_called_latest_does_not_take_over(journal, tmp_path):
    playtest(journal)
    (tmp_path / "latest").write_text("not a stream\n")
    for words in (["replay"], ["replay", "latest"]):
        done = runtally(*words, "--json", journal=journal, cwd=tmp_path)
        assert (done.returncode, done.json["id"]) == (0, "run-1")


def test_a_findings_mark_is_not_counted_as_another_finding(journal):
    playtest(journal)
    path = journal.path("runs/run-1")
    path.write_bytes(path.read_bytes().replace(b'"Start"', b'"Stork"', 1))
    said = " ".join(runtally("replay", journal=journal).stdout.split())
    assert LOST_LINES in said and "more in `runtally report`" not in said
