"""Receipts for the folders and processes that would outlive a killed run, and releasing them.

A process counts as runtally's own if its command line or its TMPDIR names a scratch folder.
"""

import asyncio
import os
import re
import secrets
import shutil
import socket
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from runtally.drivers.system import is_same, started_ms, started_tick
from runtally.journal import Append
from runtally.journal.events import ResourceAcquired, ResourceReleased

_FOLDER = r"runtally-[0-9a-f]{12}"
_MARKER = ".made-by-runtally"
# Chromium keeps a socket in its temporary folder, and a socket's path has about 100 bytes.
_LONGEST_TEMP = 36


@asynccontextmanager
async def scratch_folder(append: Append) -> AsyncIterator[Path]:
    """A folder for everything temporary of a run. Its receipt is on disk before it exists."""
    name = f"runtally-{secrets.token_hex(6)}"
    temp = tempfile.gettempdir()
    if len(os.fsencode(temp)) > _LONGEST_TEMP and os.access("/tmp", os.W_OK):
        temp = "/tmp"
    folder = Path(temp, name)
    receipt = ResourceAcquired(
        resource_id=name, kind="folder", machine=socket.gethostname(), path=str(folder)
    )
    async with holding(receipt, append):
        folder.mkdir(mode=0o700)
        (folder / _MARKER).touch()
        yield folder


def process_receipt(
    process: psutil.Process, resource_id: str, *, graceful: bool = False
) -> ResourceAcquired:
    return ResourceAcquired(
        resource_id=resource_id,
        kind="process",
        machine=socket.gethostname(),
        pid=process.pid,
        started_ms=started_ms(process),
        started_tick=started_tick(process.pid),
        graceful=graceful,
    )


@asynccontextmanager
async def holding(receipt: ResourceAcquired, append: Append) -> AsyncIterator[None]:
    """Journal the receipt, and afterwards release what it names."""
    try:
        await append(receipt)
        yield
    finally:
        await asyncio.to_thread(release, receipt)
        if is_gone(receipt):
            await append(ResourceReleased(resource_id=receipt.resource_id))


def release(receipt: ResourceAcquired) -> None:
    """End the process or remove the folder. Release a run's process before its folder.

    A journal may come from anyone, so whatever is not plainly runtally's own is left alone.
    """
    if receipt.machine != socket.gethostname():
        return
    if receipt.kind == "process" and receipt.pid:
        with suppress(psutil.Error, OverflowError):
            _end(psutil.Process(receipt.pid), receipt)
    elif receipt.kind == "folder" and receipt.path:
        with suppress(OSError, ValueError):
            _remove(Path(receipt.path))


def is_gone(receipt: ResourceAcquired) -> bool:
    if receipt.kind == "folder":
        return not os.path.lexists(receipt.path or "")
    with suppress(psutil.Error, OverflowError):
        process = psutil.Process(receipt.pid or 0)
        return not (is_same(process, receipt) and _is_alive(process))
    return True


def _is_ours(process: psutil.Process) -> bool:
    in_scratch = re.compile(rf"[/\\]{_FOLDER}\b").search
    command = " ".join(process.cmdline())
    return bool(in_scratch(command) or in_scratch(process.environ().get("TMPDIR", "")))


def _end(parent: psutil.Process, receipt: ResourceAcquired) -> None:
    # With none of the tolerance that a runner gets, since a match is killed.
    if is_same(parent, receipt) and _is_ours(parent):
        if receipt.graceful:
            parent.terminate()
            _wait_for([parent])
        kill_family(parent)


def kill_family(parent: psutil.Process) -> None:
    """Kill a process and its descendants, and wait for them to go."""
    family = [parent, *parent.children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    _wait_for(family)


def _wait_for(family: list[psutil.Process]) -> None:
    deadline = time.monotonic() + 5
    while any(map(_is_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _remove(folder: Path) -> None:
    if not folder.is_absolute() or not re.fullmatch(_FOLDER, folder.name) or folder.is_symlink():
        return
    if (folder / _MARKER).is_file():
        # The marker goes last, so that a removal cut short can be done again.
        for entry in folder.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            elif entry.name != _MARKER:
                entry.unlink()
        (folder / _MARKER).unlink()
    folder.rmdir()
