"""The same answer on one core, on every core, and on a real Dask cluster on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

from fakes.cli import RUNTALLY, runtally
from fakes.cluster import dask_cluster
from fakes.length import slow
from fakes.runs import playtest
from runtally.drivers.prices import load_rates
from runtally.drivers.reading import _workers
from runtally.drivers.reading._sources import sources
from runtally.drivers.reading._summaries import summarize
from runtally.journal import BadInput, Journal, events
from runtally.tools.benchmarks import write_journal

STATEMENT = """\
usage_date_utc,model,workspace,api_key,token_type,cost_usd
2026-06-01,Claude Haiku 4.5,Default,key,output,0.10
2026-06-30,Claude Opus 4.8,Default,key,input_no_cache,1.00
"""


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    journal = Journal(tmp_path_factory.mktemp("cluster") / "journal")
    write_journal(journal.root, 12, 24_000)
    playtest(journal)
    damaged = journal.path("runs/run-00003")
    damaged.write_bytes(damaged.read_bytes().replace(b'"seq":9,', b'"seq":8,'))
    (journal.root.parent / "bill.csv").write_text(STATEMENT)
    return journal


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask")) as client:
        yield client


def answer(*words, **options):
    done = runtally(*words, "--json", **options)
    return done.returncode, done.json


def test_every_core_gives_the_answer_of_one(ledger, monkeypatch):
    monkeypatch.setattr(_workers, "MIN_POOL_BYTES", 1 << 60)
    alone = summarize(sources(ledger), load_rates())
    monkeypatch.setattr(_workers, "MIN_POOL_BYTES", 0)
    assert summarize(sources(ledger), load_rates()) == alone


SIGNED = "--author Ada --reason Why"
MONTH_END = (
    "runs --no-cache",
    "economics --no-cache --by day",
    "export --out rows.csv",
    "verify",
    "anchor --out anchor.json",
    "anchor --out anchor.json",  # The second verifies the journal against the first.
    "verify --against anchor.json",
    "reconcile bill.csv",
    f"correct gap bill.csv --day 2026-06-01 {SIGNED}",
    "close bill.csv",
    "close --show 2026-06",
    "reconcile bill.csv",
)


@pytest.mark.skipif(
    sys.platform != "linux" or _workers.usable_cores() < 2, reason="Needs two cores."
)
def test_each_command_that_uses_the_pool_gives_the_answer_of_one_core(tmp_path):
    journal = Journal(tmp_path / "journal")
    write_journal(journal.root, 3, 600)
    for stream in journal.streams("runs"):  # Size decides, and long notes are quick to read.
        with journal.writer(stream) as writer:
            writer.extend([events.NoteAdded(text="so on " * 600, source="person")] * 800)
    assert sum(f.stat().st_size for f in journal.root.rglob("*.jsonl")) > _workers.MIN_POOL_BYTES
    (tmp_path / "bill.csv").write_text(STATEMENT)
    one_core = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    for command in MONTH_END:
        done = runtally(*command.split(), "--json", journal=journal, cwd=tmp_path)
        assert "error" not in done.json, command
        if command.startswith("close"):
            assert (done.json["reproduced"], done.json["problems"]) == (True, [])
        if not command.startswith(("correct", "close bill")):  # These two add to the journal.
            alone = answer(*command.split(), journal=journal, cwd=tmp_path, **one_core)
            assert alone == (done.returncode, done.json), command


@pytest.mark.parametrize(
    "words",
    [
        ("economics", "--by", "day"),
        pytest.param(("verify",), marks=slow),
        pytest.param(("reconcile", "bill.csv"), marks=slow),
    ],
)
def test_a_cluster_gives_the_answer_of_one_machine_from_a_folder_or_a_url(ledger, cluster, words):
    folder, on_cluster = ledger.root.parent, ("--scheduler", cluster.scheduler.address)
    archive = shutil.make_archive(folder / words[0], "zip", folder, "journal")
    here = answer(*words, journal=ledger, cwd=folder)
    assert here[0] == 3
    assert answer(*words, *on_cluster, journal=ledger, cwd=folder) == here
    assert answer(*words, *on_cluster, "--journal", f"zip://journal::{archive}", cwd=folder) == here


def test_a_worker_killed_in_the_middle_changes_nothing(ledger, cluster):
    expected = runtally("economics", "--no-cache", "--json", journal=ledger).stdout
    victim = cluster.workers[0]
    pids = cluster.run(os.getpid)
    [address] = (address for address, pid in pids.items() if pid == victim.pid)
    victim.send_signal(signal.SIGSTOP)  # So that it surely holds unfinished work when it dies.
    words = [
        "economics",
        "--json",
        "--scheduler",
        cluster.scheduler.address,
        "--journal",
        ledger.root,
    ]
    with subprocess.Popen([RUNTALLY, *words], stdout=subprocess.PIPE, text=True) as asking:
        while not cluster.processing()[address]:
            assert asking.poll() is None
            time.sleep(0.05)
        victim.kill()
        assert asking.stdout.read() == expected


def test_a_scheduler_killed_in_the_middle_is_an_error_of_ours(ledger, cluster):
    """This ends the cluster, so it is the last to use it."""
    for worker in cluster.workers:
        worker.send_signal(signal.SIGSTOP)
    words = ["economics", "--json", "--scheduler", cluster.scheduler.address]
    command = [RUNTALLY, *words, "--journal", ledger.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as asking:
        while not any(cluster.processing().values()):
            assert asking.poll() is None
            time.sleep(0.05)
        cluster.close()
        cluster.scheduler_process.kill()
        assert json.load(asking.stdout)["error"]["code"] == "cluster_failed"


def test_a_command_that_writes_refuses_a_url(tmp_path):
    assert answer("tape", "a note", "--journal", "s3://bucket/journal", cwd=tmp_path)[0] == 2
    assert list(tmp_path.iterdir()) == []


def test_a_scheduler_that_is_not_there(ledger, monkeypatch):
    monkeypatch.setattr(_workers, "_CONNECT_S", 0.2)
    with socket.socket() as unheard, pytest.raises(BadInput, match="No Dask scheduler answers"):
        unheard.bind(("127.0.0.1", 0))
        summarize(sources(ledger), load_rates(), scheduler=f"127.0.0.1:{unheard.getsockname()[1]}")
