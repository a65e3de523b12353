import asyncio
import subprocess
import sys

import psutil
import pytest
from msgspec.structs import replace

from runtally.drivers.play import reclaim
from runtally.drivers.receipts import is_gone, process_receipt, release, scratch_folder
from runtally.drivers.system import is_alive, this_runner
from runtally.journal.events import RunStarted

SCRATCH = "/tmp/runtally-0123456789ab"


@pytest.mark.parametrize(
    ("argument", "environ", "drift_ms", "ends"),
    [
        (f"--user-data-dir={SCRATCH}/profile", {}, 0, True),
        (f"--user-data-dir={SCRATCH}/profile", {}, 10, False),
        ("other", {"TMPDIR": SCRATCH}, 0, True),
        ("other", {"TMPDIR": "/tmp"}, 0, False),
        ("other", {}, 0, False),
    ],
)
def test_a_process_is_released_only_if_ours_and_by_exact_identity(
    argument, environ, drift_ms, ends
):
    command = [sys.executable, "-c", "print(flush=True); input()", argument]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environ
    ) as process:
        process.stdout.readline()
        receipt = process_receipt(psutil.Process(process.pid), "game")
        other = replace(receipt, started_ms=receipt.started_ms + drift_ms, started_tick="boot:1")
        release(other if drift_ms else receipt)
        process.communicate(b"\n")
    assert (process.returncode != 0) == ends


@pytest.mark.parametrize(("graceful", "status"), [(True, -15), (False, -9)])
def test_the_receipt_says_whether_a_process_is_asked_to_end_first(graceful, status):
    command = [sys.executable, "-c", "print(flush=True); input()", SCRATCH]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        release(process_receipt(psutil.Process(process.pid), "display-1", graceful=graceful))
    assert process.returncode == status


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux moves a start time with the clock.")
@pytest.mark.parametrize("step_s", [-3600, 3600])
def test_a_step_of_the_clock_changes_no_process_identity(journal, monkeypatch, step_s):
    runner, booted = this_runner(), psutil.boot_time()
    command = [sys.executable, "-c", "print(flush=True); input()", SCRATCH]

    async def step_during_a_run(child):
        async with journal.async_writer("runs/a") as writer:
            await writer.append(RunStarted(kind="play", subject="game", runner=runner))
            async with scratch_folder(writer.append) as folder:
                receipt = process_receipt(child, "game")
                monkeypatch.setattr("psutil._pslinux.boot_time", lambda: booted + step_s)
                assert this_runner().started_ms != runner.started_ms
                assert is_alive(runner) and not is_gone(receipt)
                assert reclaim(journal) == [] and folder.exists()
                release(receipt)

    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        asyncio.run(step_during_a_run(child))
        assert child.poll() == -9
    assert not is_alive(replace(runner, started_tick="an-earlier-boot:1"))


def test_a_folder_is_released_only_if_plainly_ours(journal, tmp_path):
    lookalike, link = tmp_path / "runtally-aaaaaaaaaaaa", tmp_path / "runtally-bbbbbbbbbbbb"
    lookalike.mkdir()
    (lookalike / "work.txt").touch()

    async def hold_and_release():
        async with (
            journal.async_writer("runs/a") as writer,
            scratch_folder(writer.append) as folder,
        ):
            *_, receipt = journal.read("runs/a")
            (folder / "link").symlink_to(lookalike)
            link.symlink_to(folder)

            release(replace(receipt, machine="elsewhere"))
            for path in (tmp_path, lookalike, link):
                release(replace(receipt, path=str(path)))
            assert (folder / "link").exists()

            release(receipt)
            assert not folder.exists()

    asyncio.run(hold_and_release())  # Leaving the block releases it a second time.
    assert (lookalike / "work.txt").exists()
