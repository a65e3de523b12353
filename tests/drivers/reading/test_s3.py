"""Journals in a real S3 server on loopback, read with and without a Dask cluster.

It runs only when RUNTALLY_TEST_SEAWEEDFS names the folder that holds SeaweedFS's `weed`, and needs
s3fs. The credentials are made up.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from fakes.cli import RUNTALLY, environment, runtally
from fakes.cluster import dask_cluster
from fakes.runs import playtest
from runtally.journal.events import DispatchStarted
from runtally.tools.benchmarks import write_journal

FOLDER = os.environ.get("RUNTALLY_TEST_SEAWEEDFS")
pytestmark = pytest.mark.skipif(not FOLDER, reason="Set RUNTALLY_TEST_SEAWEEDFS.")

KEY, SECRET = "made-up-key", "made-up-secret"
STATEMENT = """\
usage_date_utc,model,workspace,api_key,token_type,cost_usd
2026-06-01,Claude Haiku 4.5,Default,key,output,0.10
"""
ON_CLUSTER = ("economics --by day", "verify", "reconcile bill.csv")
EXPORT = "export --format jsonl --out rows.jsonl"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


@contextmanager
def seaweedfs(folder):
    """`.fs` is a client of it, and `.env` points a command at it and at nothing else."""
    from botocore.exceptions import BotoCoreError
    from s3fs import S3FileSystem

    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{p}.port{g}" for p in ("master", "volume", "filer", "s3") for g in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    words = [
        *("server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=256"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-volume.max=64"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    env = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "HOME": str(folder),
        "FSSPEC_CONFIG_DIR": str(folder / "none"),
    }
    with ExitStack() as stack:
        log = stack.enter_context(open(folder / "log", "wb"))
        command, home = [Path(FOLDER, "weed"), *words], {"HOME": str(folder)}
        server = subprocess.Popen(command, cwd=folder, env=home, stdout=log, stderr=log)
        stack.enter_context(server)
        stack.callback(server.kill)
        with pytest.MonkeyPatch.context() as patch:
            for name, value in env.items():
                patch.setenv(name, value)
            fs = S3FileSystem(key=KEY, secret=SECRET, endpoint_url=endpoint)
            for _ in range(300):  # It answers some time before it can store anything.
                assert server.poll() is None, (folder / "log").read_text()
                with suppress(OSError, BotoCoreError):
                    fs.makedirs("books", exist_ok=True)
                    fs.pipe("books/ready", b"yes")
                    break
                time.sleep(0.2)
        yield SimpleNamespace(fs=fs, env=env, server=server)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with seaweedfs(tmp_path_factory.mktemp("s3")) as store:
        yield store


@pytest.fixture(scope="module")
def scheduler(s3, tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("dask"), environment(**s3.env)) as client:
        yield "--scheduler", client.scheduler.address


@pytest.fixture
def ledger(journal, tmp_path):
    write_journal(journal.root, 4, 4000)
    playtest(journal)
    (tmp_path / "bill.csv").write_text(STATEMENT)
    return journal


def upload(store, journal, place):
    # One at a time, since a SeaweedFS that has just started fails uploads that come together.
    store.fs.put(f"{journal.root}/", f"{place}/", recursive=True, batch_size=1)
    return f"s3://{place}"


def answer(command, *words, journal, at=None, env=None):
    """The exit code, the JSON, and the rows that were exported."""
    folder = journal.root.parent
    (rows := folder / "rows.jsonl").unlink(missing_ok=True)
    words = *command.split(), *words, "--journal", at or journal.root, "--json"
    done = runtally(*words, cwd=folder, env=env, timeout=300)
    return done.returncode, done.json, rows.read_bytes() if rows.exists() else None


def test_s3_gives_the_local_answers_as_a_journal_changes(s3, scheduler, ledger):
    """The URL and the workers stay the same, so that anything stale would show."""

    def verdict_of_all(commands=(*ON_CLUSTER, EXPORT)):
        url = upload(s3, ledger, "books/2026/journal")
        for command in commands:
            here = answer(command, journal=ledger)
            assert "error" not in here[1], command
            for words in ((), scheduler) if command != EXPORT else ((),):
                assert answer(command, *words, journal=ledger, at=url, env=s3.env) == here, command
        return answer("verify", journal=ledger)[1]

    assert verdict_of_all()["ok"]

    with ledger.writer("runs/run-00000") as writer:
        writer.append(DispatchStarted(dispatch_id="later", engine="anthropic"))
    path = ledger.path("runs/run-00002")
    path.write_bytes(path.read_bytes().replace(b'"seq":9,', b'"seq":8,'))
    with ledger.path("runs/run-00003").open("ab") as file:
        file.write(b'{"torn')
    assert not verdict_of_all()["ok"]

    runtally("salvage", journal=ledger)
    assert verdict_of_all()["salvaged"] == ["runs/run-00002"]

    frame = next((ledger.root / "evidence").iterdir())
    frame.unlink()
    s3.fs.rm_file(f"books/2026/journal/evidence/{frame.name}")
    problems = verdict_of_all(["verify"])["problems"]
    assert "evidence_missing" in [problem["code"] for problem in problems]


def test_a_long_stream_at_the_top_of_a_bucket_and_runs_by_name(s3, scheduler, journal):
    write_journal(journal.root, 1, 30_000)
    playtest(journal)
    assert journal.path("runs/run-00000").stat().st_size > 8 << 20
    runtally("anchor", "--out", journal.root.parent / "anchor.json", journal=journal)
    s3.fs.mkdir("whole")
    url = upload(s3, journal, "whole")
    for command in ("verify --against anchor.json", "economics run-00000", "economics latest"):
        here = answer(command, journal=journal)
        assert here[0] == 0
        assert answer(command, journal=journal, at=url, env=s3.env) == here
        assert answer(command, *scheduler, journal=journal, at=f"{url}/", env=s3.env) == here


@pytest.mark.parametrize("url", ["s3://absent/journal", "s3://absent", "s3://books/absent"])
def test_a_missing_bucket_or_journal_is_named(s3, ledger, url):
    status, document, _ = answer("economics", journal=ledger, at=url, env=s3.env)
    assert (status, document["error"]["code"]) == (2, "no_journal")
    assert url in document["error"]["message"]


def assert_store_failed(status, document, rows=None):
    assert (status, document["error"]["code"], rows) == (6, "store_failed", None), document
    assert "s3://books/" in document["error"]["message"]
    assert SECRET not in document["error"]["message"]


@pytest.mark.parametrize(
    "wrong",
    [{"AWS_SECRET_ACCESS_KEY": "wrong"}, {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}],
)
def test_wrong_or_no_credentials_are_an_error(s3, ledger, wrong):
    url = upload(s3, ledger, "books/locked")
    for command in (*ON_CLUSTER, EXPORT):
        assert_store_failed(*answer(command, journal=ledger, at=url, env=s3.env | wrong))


def test_wrong_credentials_on_the_workers_are_not_taken_for_damage(s3, ledger, tmp_path):
    url, wrong = upload(s3, ledger, "books/locked"), s3.env | {"AWS_SECRET_ACCESS_KEY": "wrong"}
    with dask_cluster(tmp_path, environment(**wrong)) as client:
        words = "--scheduler", client.scheduler.address
        for command in ON_CLUSTER:
            assert_store_failed(*answer(command, *words, journal=ledger, at=url, env=s3.env))


def test_a_server_that_stops_is_an_error_and_not_damage(ledger, tmp_path):
    (tmp_path / "s3").mkdir()
    with seaweedfs(tmp_path / "s3") as s3, dask_cluster(tmp_path, environment(**s3.env)) as client:
        url = upload(s3, ledger, "books/journal")
        shutil.rmtree(ledger.root)
        for worker in client.workers:  # So that it stops between the listing and the reading.
            worker.send_signal(signal.SIGSTOP)
        words = "verify", "--json", "--journal", url, "--scheduler", client.scheduler.address
        options = {"env": environment(**s3.env), "stdout": subprocess.PIPE}
        with subprocess.Popen([RUNTALLY, *words], **options) as asking:
            while not any(client.processing().values()):
                assert asking.poll() is None
                time.sleep(0.05)
            s3.server.kill()
            for worker in client.workers:
                worker.send_signal(signal.SIGCONT)
            document = json.load(asking.stdout)
        assert_store_failed(asking.returncode, document)
        assert_store_failed(*answer(EXPORT, journal=ledger, at=url, env=s3.env))
