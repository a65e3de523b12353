"""`runtally play` and its neighbours, as a user meets them."""

import os
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from fakes.cli import RUNTALLY, environment, runtally
from fakes.provider import Reply, error_reply, provider
from fakes.sites import Site

MODEL = ("--model", "anthropic:claude-haiku-4-5")


@pytest.fixture
def game(tmp_path):
    (tmp_path / "game.html").write_text("<button onclick='explode()'>Go</button>")
    return tmp_path / "game.html"


def one_line(done):
    [line] = [line for line in done.stderr.splitlines() if line.startswith("error: ")]
    return line


@contextmanager
def waiting_on_a_model(game, journal, *flags):
    """Gives the runner, and every process under it, while its first call is in flight."""
    with provider(Reply(status=None, hold=True)) as server:
        words = [
            RUNTALLY,
            "play",
            game,
            *MODEL,
            "--base-url",
            server.url,
            "--journal",
            journal.root,
            *flags,
        ]
        runner = psutil.Popen(
            words, env=environment(), stderr=subprocess.PIPE, text=True, start_new_session=True
        )
        try:
            assert server.holding.wait(120)
            yield runner, runner.children(recursive=True)
        finally:
            if runner.poll() is None:
                runner.kill()
            runner.stderr.close()


def left_behind(processes, journal):
    [stream] = journal.streams("runs")
    folders = [Path(e.path) for e in journal.read(stream) if getattr(e, "path", None)]
    assert folders and processes
    alive = psutil.wait_procs(processes, timeout=5)[1]
    return [p for p in alive if p.status() != psutil.STATUS_ZOMBIE] + [
        f for f in folders if f.exists()
    ]


def test_a_game_with_bugs_is_a_finished_playtest_unless_told_otherwise(game, journal):
    flags = ("--steps", 1, "--confirm-seconds", 0, "--fail-on", "blocker", "--json")
    done = runtally("play", game, *flags, journal=journal)
    [run] = done.json["runs"]
    assert (done.returncode, run["actions"], run["refusals"], run["ended"]) == (
        0,
        1,
        0,
        "action_limit",
    )
    assert 'click "Go"' in done.stderr
    saved = (journal.root / "reports" / f"{run['run_id']}.md").read_text()
    assert "1. Major: " in saved and "explode is not defined (at /game.html:1)" in saved
    assert runtally("report", "--fail-on", "major", journal=journal).returncode == 1


def test_a_killed_runner_leaves_an_unknown_cost_and_nothing_after_reclaim(game, journal):
    with waiting_on_a_model(game, journal) as (runner, children):
        assert runtally("runs", "--json", journal=journal).json["runs"][0]["state"] == "running"
        assert runtally("reclaim", "--json", journal=journal).json["reclaimed"] == []
        for child in children:  # Otherwise they notice, and tidy up by themselves.
            if "chrom" in child.name():
                child.suspend()
        runner.kill()
        runner.wait()
    money = runtally("economics", "--json", journal=journal).json
    assert (money["dispatches"]["unmeasured"], money["cost"]) == (
        1,
        {"usd": None, "basis": "unknown"},
    )
    assert runtally("runs", "--json", journal=journal).json["runs"][0]["state"] == "interrupted"
    story = " ".join(runtally("replay", journal=journal).stdout.split())
    assert "Interrupted" in story and "`runtally reclaim` removes" in story
    assert len(runtally("reclaim", "--json", journal=journal).json["reclaimed"]) == 2
    assert left_behind(children, journal) == []
    assert runtally("reclaim", journal=journal).stdout == "Nothing to reclaim.\n"
    assert "reclaim" not in runtally("replay", journal=journal).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_in_the_journal_and_leaves_no_browser(game, journal, number):
    junit = game.with_name("junit.xml")
    with waiting_on_a_model(game, journal, "--junit", junit) as (runner, children):
        os.killpg(runner.pid, number)
        said = runner.communicate(timeout=60)[1]
    assert (runner.returncode, "Traceback" in said) == (130, False)
    [run] = runtally("runs", "--json", journal=journal).json["runs"]
    assert (run["ended"], run["dispatches"]["unmeasured"]) == ("signal", 1)
    assert "told to stop" in (journal.root / "reports" / f"{run['run_id']}.md").read_text()
    assert '<error message="it was told to stop" />' in junit.read_text()
    assert left_behind(children, journal) == []


def test_a_port_that_nobody_listens_on(journal):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        done = runtally("play", f"http://127.0.0.1:{unheard.getsockname()[1]}", journal=journal)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Nothing is listening at 127.0.0.1" in one_line(done)


def test_a_first_load_of_404(journal):
    with Site() as site:
        done = runtally("play", site.url, "--json", journal=journal)
    assert (done.returncode, done.json["ok"]) == (1, False)
    assert "404" in done.json["error"]["message"]


def test_a_wrong_key(game, journal):
    with provider(error_reply(401, "No such key: my-wrong-key")) as server:
        env = {"ANTHROPIC_API_KEY": "my-wrong-key"}
        done = runtally("play", game, *MODEL, "--base-url", server.url, journal=journal, env=env)
    assert (done.returncode, len(server.requests)) == (1, 1)
    assert "check ANTHROPIC_API_KEY" in one_line(done) and "my-wrong-key" not in done.stderr


@pytest.mark.parametrize(
    ("words", "env", "status", "advice"),
    [
        (["nowhere"], {}, 2, "nowhere"),
        (["game.html", "--script", "game.html"], {}, 2, "line 1"),
        (["game.html", "--stpes", "3"], {}, 2, "--steps"),
        (["game.html"], {"RUNTALLY_BROWSER": "/nowhere"}, 4, "RUNTALLY_BROWSER"),
        (["game.html", "--journal", "game.html/journal"], {}, 4, "--journal"),
        (["game.html", *MODEL], {}, 4, "ANTHROPIC_API_KEY"),
    ],
)
def test_what_cannot_start_says_why_in_one_line(game, words, env, status, advice):
    done = runtally("play", *words, "--json", cwd=game.parent, env=env)
    assert (done.returncode, done.json["ok"]) == (status, False)
    assert advice in done.json["error"]["message"]
    assert done.stderr.endswith(f"error: {done.json['error']['message']}\n")


def test_a_refused_run_is_journalled_and_a_key_in_the_billing_setting_is_nowhere(game, journal):
    env = {"RUNTALLY_BILLING": "pasted-by-mistake"}
    with provider(Reply()) as server:
        model = (*MODEL, "--base-url", server.url)
        said = [
            runtally(*words, *model, journal=journal, env=env)
            for words in (["doctor"], ["play", game])
        ]
    said.append(runtally("requirements", "--json", journal=journal))
    assert ([done.returncode for done in said], server.requests) == ([4, 4, 0], [])
    blocking = [row for row in said[-1].json["rows"] if row["blocking"]]
    assert [row["name"] for row in blocking if not row["present"]] == ["RUNTALLY_BILLING"]
    files = [path.read_text() for path in journal.root.rglob("*") if path.is_file()]
    assert files and not any(
        "pasted" in text for text in [*files, *(d.stdout + d.stderr for d in said)]
    )


def test_a_dry_run_writes_and_sends_nothing(game, journal):
    with provider(Reply()) as server:
        done = runtally(
            "play",
            game,
            *MODEL,
            "--base-url",
            server.url,
            "--max-usd",
            "0.25",
            "--dry-run",
            journal=journal,
        )
    assert (done.returncode, server.requests, journal.root.exists()) == (0, [], False)
    assert "Worst case  $0.25" in done.stdout
