import asyncio
import subprocess
import sys

import psutil
import pytest
from msgspec.structs import replace

from runtally.drivers.receipts import process_receipt, release, scratch_folder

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
        release(replace(receipt, started_ms=receipt.started_ms + drift_ms))
        process.communicate(b"\n")
    assert (process.returncode != 0) == ends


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
