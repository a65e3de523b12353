"""Exit codes, as a script sees them: whatever becomes of the output, and when work fails."""

import json
import os
import resource
import subprocess
import sys

import pytest

from fakes.cli import RUNTALLY, environment, runtally
from fakes.length import slow
from fakes.month import call, costs, record

needs_dev_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full here")


@pytest.fixture(autouse=True)
def month(journal, tmp_path, monkeypatch):
    """More output than a pipe or a buffer holds, and a statement that leaves a gap."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RUNTALLY_JOURNAL", str(journal.root))
    record(journal, *(call(input=1000) for _ in range(600)), call(input=777))
    costs(tmp_path / "june.csv", (21, "input_no_cache", "3.00"))


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def damage(journal):
    """At the very end, so a command that stops when its reader leaves will miss it."""
    path = journal.path("runs/june")
    path.write_bytes(path.read_bytes().replace(b'"input":777', b'"input":778'))


def run(words, **options):
    piped = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    options = piped | {"env": environment()} | options
    return subprocess.run([RUNTALLY, *words.split()], text=True, **options)


@pytest.mark.parametrize(
    "words",
    [
        "verify",
        "verify --json",
        "reconcile june.csv",
        "reconcile june.csv --json",
        "close june.csv",
        "close june.csv --json",
        "export",
        "export --format jsonl",
        "export --format csv --out /dev/stdout",
        "export --out rows.csv --json",
        "replay --all",
        "replay --json",
        "economics --csv",
    ],
)
def test_damage_exits_3_though_nobody_reads_either_stream(journal, closed_pipe, words):
    damage(journal)
    assert run(words, stdout=closed_pipe, stderr=closed_pipe).returncode == 3


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("verify", 0),
        ("export", 0),
        ("--help", 0),
        ("reconcile june.csv", 1),
        ("close june.csv --json", 1),
        ("", 2),
        ("replay nothing --json", 2),
    ],
)
def test_a_closed_pipe_changes_no_other_code_and_is_not_mentioned(closed_pipe, words, status):
    done = run(words, stdout=closed_pipe)
    assert (done.returncode, "pipe" in done.stderr.lower()) == (status, False), done.stderr


def test_streams_that_the_shell_closed_change_nothing(journal):
    damage(journal)
    assert run("verify", preexec_fn=lambda: os.close(1)).returncode == 3
    done = run("export --out rows.csv --json", preexec_fn=lambda: os.close(2))
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (3, False)


@needs_dev_full
@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("verify", 6),
        ("verify --json", 6),
        ("export", 6),
        ("export --format csv --out /dev/full", 6),
        ("reconcile june.csv", 6),
        ("--help", 6),
        ("replay nothing --json", 2),
    ],
)
def test_an_answer_that_cannot_be_written_is_a_failure(words, status):
    with open("/dev/full", "w") as full:
        done = run(words, stdout=full)
    [line] = done.stderr.splitlines()
    assert (done.returncode, "Cannot write the output" in line) == (status, status == 6), line


@needs_dev_full
def test_a_warning_that_cannot_be_written_is_not():
    with open("/dev/full", "w") as full:
        assert run("replay --type nothing --json", stderr=full).returncode == 0


def test_a_close_that_closed_nothing_does_not_exit_as_one_with_gaps():
    def no_writing():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    failed = runtally("close", "june.csv", "--json", preexec_fn=no_writing)
    assert (failed.returncode, failed.json["error"]["code"]) == (6, "write_failed")
    assert runtally("close", "--list", "--json").json["closes"] == {}
    assert runtally("close", "june.csv").returncode == 1


def test_of_closes_that_race_only_the_winner_exits_1():
    words = [RUNTALLY, "close", "june.csv", "--json"]
    racers = [subprocess.Popen(words, stdout=subprocess.PIPE, env=environment()) for _ in range(4)]
    errors = [json.loads(racer.communicate()[0]).get("error", {}).get("code") for racer in racers]
    meant = {None: 1, "already_closed": 2, "conflict": 6}
    assert [racer.returncode for racer in racers] == [meant[error] for error in errors]
    assert errors.count(None) == len(runtally("close", "--list", "--json").json["closes"]) == 1


def test_an_unwritable_journal_refuses_a_play(tmp_path):
    (tmp_path / "game.html").write_text("<button>Go</button>")
    assert runtally("play", "game.html", "--journal", "june.csv/journal").returncode == 4


@slow
def test_a_cluster_with_no_workers_is_not_taken_for_an_open_gap():
    from distributed import LocalCluster  # Slow to load.

    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        done = runtally("reconcile", "june.csv", "--scheduler", cluster.scheduler_address, "--json")
    assert (done.returncode, done.json["error"]["code"]) == (6, "cluster_failed")


@pytest.mark.parametrize("debug", [False, True])
def test_an_internal_error_exits_6(tmp_path, debug):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "rich.py").write_text("raise RuntimeError('a broken install')")
    words = "close june.csv --json --debug" if debug else "close june.csv --json"
    done = run(words, env=environment(PYTHONPATH="broken"))
    assert (done.returncode, json.loads(done.stdout)["error"]["code"]) == (6, "internal_error")
    assert ("Traceback" in done.stderr) == debug


def test_python_m_gives_the_same_code(journal):
    damage(journal)
    done = subprocess.run([sys.executable, "-m", "runtally.tools", "verify"], capture_output=True)
    assert done.returncode == 3
