"""The uploaded archives: receiving, validating and removing them, and returning their holds.

An archive is one file under a name that the host chooses, and is never unpacked.
"""

import asyncio
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryFile
from time import monotonic

from runtally.drivers.builds import rejection
from runtally.drivers.host_server._connection import SILENCE_S
from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.host_server._strays import remove_strays
from runtally.journal import WriteFailed
from runtally.projections.wallet import (
    ArchiveLimits,
    UploadedBuild,
    due_for_removal,
    move,
    return_hold,
)

_UNFINISHED = "the upload did not finish"


class BuildStore:
    def __init__(self, store: LedgerStore, limits: ArchiveLimits) -> None:
        self._store, self._limits = store, limits
        self._folder = store.journal.root / "builds"
        self._receiving: set[str] = set()
        stored = store.read().stored
        # By when each upload must begin, on a clock that is never set. A restart ends them all.
        self._deadlines = dict.fromkeys(stored, monotonic())
        remove_strays(self._folder, "hb_*.zip", map(self.path, stored))

    def path(self, build_id: str) -> Path:
        return self._folder / f"{build_id}.zip"

    def expects_upload(self, build: UploadedBuild) -> bool:
        return build.state == "uploading" and build.id not in self._receiving

    async def receive(self, build: UploadedBuild, pieces: AsyncIterator[bytes]) -> None:
        """However it ends, the build is then awaiting validation or rejected."""
        self._receiving.add(build.id)
        reason: str | None = _UNFINISHED
        try:
            reason = await self._write(build, pieces)
        except (OSError, WriteFailed):
            reason = "the host could not write it to its disk"
        finally:
            self._receiving.discard(build.id)
            state = "rejected" if reason else "awaiting_validation"
            self._move(build, "uploading", state, reason)

    def abandon(self, build: UploadedBuild) -> None:
        if self.expects_upload(build):
            self._move(build, "uploading", "rejected", _UNFINISHED)

    async def advance(self) -> None:
        """Move every build to its next state. It is all the recovery that a restart needs."""
        ledger, latest = self._store.read(), monotonic() + SILENCE_S
        self._deadlines = {each: self._deadlines.get(each, latest) for each in ledger.stored}
        for build in list(ledger.stored.values()):
            if self._deadlines[build.id] <= monotonic():
                self.abandon(build)
            if build.state == "awaiting_validation":
                reason = await asyncio.to_thread(rejection, self.path(build.id), self._limits)
                self._move(build, build.state, "rejected" if reason else "ready", reason)
            elif build.state == "deleting" or return_hold(build):
                self._clean_up(build)
        for build in due_for_removal(ledger, datetime.now(UTC)):
            self._move(build, "ready", "deleting")

    def _move(self, build: UploadedBuild, before: str, to: str, reason: str | None = None) -> None:
        self._store.change(lambda _: move(build, before, to, reason))
        self._clean_up(build)

    def _clean_up(self, build: UploadedBuild) -> None:
        if build.state in ("rejected", "deleting"):
            self.path(build.id).unlink(missing_ok=True)
        self._store.change(lambda _: [*move(build, "deleting", "deleted"), *return_hold(build)])

    async def _write(self, build: UploadedBuild, pieces: AsyncIterator[bytes]) -> str | None:
        journal, digest = self._store.journal, sha256()
        with TemporaryFile(dir=journal.root) as received:
            async for piece in pieces:
                if received.tell() + len(piece) > build.hold.size_bytes:
                    return "it is larger than its upload said"
                digest.update(piece)
                received.write(piece)
            if digest.hexdigest() != build.hold.sha256:
                return "its checksum does not match"
            received.seek(0)
            blocks = iter(partial(received.read, 1 << 20), b"")
            await asyncio.to_thread(journal.store_file, self.path(build.id), blocks)
        return None
