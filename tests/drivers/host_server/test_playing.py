"""A stranger's build, while it plays: its limits, its secrets, and the driver that gets it."""

import os
from dataclasses import replace

import pytest

from fakes.hosts import COUNTER, Client, Served, pack, until
from runtally.drivers.host_server._player import Work, plan_for
from runtally.drivers.host_server._playing import Playing
from runtally.drivers.play import GAME_DRIVERS, Options
from runtally.drivers.web import WebDriver
from runtally.journal import Refused, events
from runtally.projections.wallet import PlayLimits, ending_for

# Each click takes more, and the count keeps the explorer clicking.
EATS_MEMORY = "for (const _ of 'ab') (window.kept ??= []).push(new Uint8Array(1 << 26).fill(1))"
EATS_DISK = """
    const folder = await navigator.storage.getDirectory();
    const file = await (await folder.getFileHandle(clicks, {create: true})).createWritable();
    await file.write(new Uint8Array(1 << 25).fill(1));
    await file.close()
"""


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
    limits = ("--workers", 1, "--max-memory-mib", 800, "--max-disk-mib", 50)
    with Served(tmp_path / "host", *limits) as host:
        for game, script, words in [
            ("memory", EATS_MEMORY, "800 MiB of memory"),
            ("disk", EATS_DISK, "50 MiB of disk"),
        ]:
            client = Client(tmp_path / game, host, game)
            host.fund(game, 1000)
            eat = f"async function eat() {{ count.textContent = ++clicks; {script} }}"
            page = f"<button onclick=eat()>Go</button><p id=count></p><script>clicks = 0; {eat}"
            password = f"<input type=password hidden value={victim}>"
            client.upload({"index.html": f"{page}</script>{password}"})
            ended = client("hosted", "run", "--steps", 40, "--yes", "--wait")
            said = f"The game passed the host's limit of {words}, and was ended."
            assert (ended.code, ended.json["failure"]) == (1, f"The build failed: {said}")
            assert ended.json["charged_cents"] - ended.json["refunded_cents"] > 100
            assert words in (client.journal.root / ended.json["report"]).read_text()
        host.fund(victim, 49)
        Client(tmp_path / victim, host, victim).upload({"index.html": COUNTER})
        assert host.wallet(victim).balance_cents == 49
    assert left_behind(host.journal) == []


def test_a_play_that_outlasts_its_time_is_ended(journal, tmp_path, monkeypatch):
    playing = Playing(journal, lambda: (work(journal, tmp_path), PlayLimits(9999, 9999, 600)))
    playing.start()
    until(lambda: playing.assigned)
    monkeypatch.setattr("runtally.drivers.host_server._playing.monotonic", lambda: float("inf"))
    playing.join()
    *_, note, end = journal.read(journal.streams("runs")[0])
    assert (note.severity, end.code, playing.fault) == ("blocker", "time_limit", None)
    assert left_behind(journal) == []


def test_time_spent_waiting_for_the_model_is_not_the_games_fault():
    calling = [events.DispatchStarted(dispatch_id="d", engine="openai")]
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
    GAME_DRIVERS.insert(0, RunsAnything())
    try:
        plans = [plan_for(each, journal) for each in (asked, named)]
    finally:
        del GAME_DRIVERS[0]
    assert [type(plan.driver) for plan in plans] == [WebDriver, WebDriver]


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="Elsewhere there is always a sandbox.")
def test_a_host_that_started_with_the_sandbox_never_plays_without(journal, tmp_path, monkeypatch):
    (browser := tmp_path / "browser").write_text("#!/bin/sh\necho No usable sandbox! >&2")
    browser.chmod(0o755)
    monkeypatch.setenv("RUNTALLY_BROWSER", str(browser))
    with pytest.raises(Refused, match="now it does not"):
        plan_for(work(journal, tmp_path, needs_sandbox=True), journal)
