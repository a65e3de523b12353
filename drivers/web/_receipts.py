"""Receipts for what would outlive a killed run, and releasing it by exact identity."""

import os
import re
import secrets
import shutil
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from runtally.drivers.system import started_ms
from runtally.journal.events import ResourceAcquired

_FOLDER = r"runtally-[0-9a-f]{12}"
_MARKER = ".made-by-runtally"
_OUR_BROWSER = re.compile(rf"--user-data-dir=.*{_FOLDER}[/\\]profile")
# Chromium keeps a socket in its temporary folder, and a socket's path has about 100 bytes.
_LONGEST_TEMP = 36


def folder_receipt() -> ResourceAcquired:
    """Names a folder that does not exist yet."""
    name = f"runtally-{secrets.token_hex(6)}"
    temp = tempfile.gettempdir()
    if len(os.fsencode(temp)) > _LONGEST_TEMP and os.access("/tmp", os.W_OK):
        temp = "/tmp"
    path = os.path.join(temp, name)
    return ResourceAcquired(
        resource_id=name, kind="folder", machine=socket.gethostname(), path=path
    )


def make_folder(receipt: ResourceAcquired) -> Path:
    folder = Path(str(receipt.path))
    folder.mkdir(mode=0o700)
    (folder / _MARKER).touch()
    return folder


def browser_receipt(folder: Path) -> ResourceAcquired | None:
    """For the browser that this process started in `folder`, if it is still there."""
    for process in psutil.Process().children(recursive=True):  # parents come first
        with suppress(psutil.Error):
            if folder.name in " ".join(process.cmdline()):
                return ResourceAcquired(
                    resource_id=f"{folder.name}-browser",
                    kind="process",
                    machine=socket.gethostname(),
                    pid=process.pid,
                    started_ms=started_ms(process),
                )
    return None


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
        return not (_is_same(process, receipt) and _is_alive(process))
    return True


def _is_same(process: psutil.Process, receipt: ResourceAcquired) -> bool:
    """Exactly, with none of the tolerance that a runner gets, since a match is killed."""
    return started_ms(process) == receipt.started_ms


def _end(browser: psutil.Process, receipt: ResourceAcquired) -> None:
    if not _is_same(browser, receipt) or not _OUR_BROWSER.search(" ".join(browser.cmdline())):
        return
    family = [browser, *browser.children(recursive=True)]
    for process in family:
        with suppress(psutil.Error):
            process.kill()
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
