"""A stranger's build, while it plays: its limits, its secrets, and the driver that gets it."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from msgspec.structs import force_setattr

from fakes.games import registered
from fakes.hosts import COUNTER, Client, Served, pack, until
from runtally.drivers.host_server._footprint import memory_bytes
from runtally.drivers.host_server._player import Work, plan_for
from runtally.drivers.host_server._playing import Playing
from runtally.drivers.play import Options
from runtally.drivers.web import WebDriver
from runtally.journal import Refused, events
from runtally.projections.wallet import PlayLimits, ending_for

# The count keeps the explorer clicking.
EATS_DISK = """<button onclick="this.nextSibling.data++; eat()">Go</button>0<script>
async function eat() {
    const folder = await navigator.storage.getDirectory();
    const file = await (await folder.getFileHandle("big", {create: true})).createWritable();
    await file.write(new Uint8Array(1 << 25).fill(1));
    await file.close();
}
</script>"""
BROWSER = events.ResourceAcquired(resource_id="b", kind="process", machine="elsewhere")


def work(journal, tmp_path, **changes):
    options = Options(config=os.devnull, offline=True, steps=500, confirm_seconds=0)
    fields = {"admission_id": "ha_1", "name": "game.zip", "needs_sandbox": False} | changes
    return Work(journal=journal.root, archive=pack(tmp_path / "a.zip"), options=options, **fields)


def left_behind(journal):
    entries = [entry for stream in journal.streams("runs") for entry in journal.read(stream)]
    folders = [each.path for each in entries if getattr(each, "kind", None) == "folder"]
    return list(filter(os.path.exists, folders))


def test_a_game_past_a_limit_is_ended_and_reported_and_harms_no_other_game(tmp_path):
    victim = "another-long-name"
    with Served(tmp_path / "host", "--max-disk-mib", 30) as host:
        client = Client(tmp_path / "client", host, "g")
        host.fund("g", 1000)
        client.upload({"index.html": f"{EATS_DISK}<input type=password hidden value={victim}>"})
        ended = client("hosted", "run", "--steps", 40, "--yes", "--wait")
        said = "The game passed the host's limit of 30 MiB of disk, and was ended."
        assert (ended.code, ended.json["failure"]) == (1, f"The build failed: {said}")
        assert ended.json["charged_cents"] - ended.json["refunded_cents"] > 100
        assert "30 MiB of disk" in Path(ended.json["report"]).read_text()
        [run] = host.journal.streams("runs")
        assert "action.started" in {event.type for event in host.journal.read(run)}  # by its click
        host.fund(victim, 49)
        Client(tmp_path / victim, host, victim).upload({"index.html": COUNTER})
        assert host.wallet(victim).balance_cents == 49
    assert left_behind(host.journal) == []


@pytest.mark.parametrize(
    ("limit", "code"), [("memory_mib", "memory_limit"), ("seconds", "time_limit")]
)
def test_a_play_past_its_memory_or_its_time_is_ended(journal, tmp_path, limit, code):
    limits = PlayLimits(9999, 9999, 600)
    playing = Playing(journal, lambda: (work(journal, tmp_path), limits))
    playing.start()
    until(lambda: playing.assigned)
    [run] = journal.streams("runs")
    with journal.writer(run) as writer:
        writer.append(BROWSER)  # so that the real one need not be waited for
    force_setattr(limits, limit, 0)
    playing.join()
    *_, note, end = journal.read(run)
    assert (note.severity, end.code, playing.fault) == ("blocker", code, None)
    assert left_behind(journal) == []


def test_the_memory_of_a_grandchild_counts_as_a_renderers_must():
    eat = "kept = b'x' * (64 << 20); print(flush=True); input()"
    command = ["sh", "-c", '("$0" -Sc "$1"; :); :', sys.executable, eat]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        used_mib = memory_bytes(psutil.Process(parent.pid)) >> 20
        parent.communicate(b"\n")
    assert 64 <= used_mib < 128


def test_starting_the_browser_and_waiting_for_the_model_are_not_the_games_fault():
    assert [end.code for end in ending_for([], "memory_limit", "")] == ["limit_too_low"]
    calling = [BROWSER, events.DispatchStarted(dispatch_id="d", engine="openai")]
    assert [end.code for end in ending_for(calling, "time_limit", "")] == ["model_too_slow"]
    assert ending_for(calling, "memory_limit", "")[-1].code == "memory_limit"
    assert ending_for([events.RunEnded(reason="finished")], "disk_limit", "") == []


def test_no_other_driver_is_asked_about_an_upload(journal, tmp_path):
    class RunsAnything:
        def claims(self, target):
            return True

    asked = work(journal, tmp_path)
    pack(asked.archive, {"index.html": COUNTER, "project.godot": "config_version=5"})
    named = replace(asked, options=replace(asked.options, driver="terminal"))
    with registered(RunsAnything()):
        plans = [plan_for(each, journal) for each in (asked, named)]
    assert [type(plan.driver) for plan in plans] == [WebDriver, WebDriver]


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="Elsewhere there is always a sandbox.")
def test_a_host_that_started_with_the_sandbox_never_plays_without(journal, tmp_path, monkeypatch):
    (browser := tmp_path / "browser").write_text("#!/bin/sh\necho No usable sandbox! >&2")
    browser.chmod(0o755)
    monkeypatch.setenv("RUNTALLY_BROWSER", str(browser))
    with pytest.raises(Refused, match="now it does not"):
        plan_for(work(journal, tmp_path, needs_sandbox=True), journal)
