"""The uploaded archives: receiving, validating and removing them, and returning their holds.

An archive is one file under a name of the host's making, and is never unpacked.
"""

import asyncio
from collections.abc import AsyncIterator
from datetime import UTC, datetime, timedelta
from functools import partial
from hashlib import sha256
from pathlib import Path

from runtally.drivers.host._store import Store
from runtally.drivers.hosted._archive import rejection
from runtally.journal._durable import make_folders, write_all
from runtally.projections._hosted._decisions import move, return_hold
from runtally.projections._hosted._ledger import Build
from runtally.projections._hosted._policy import ArchiveLimits

SILENCE_S = 60
_UNFINISHED = "the upload did not finish"


class Shelf:
    def __init__(self, store: Store, limits: ArchiveLimits) -> None:
        self._store, self._limits = store, limits
        self._receiving: set[str] = set()
        self._started_at = datetime.now(UTC)

    def path(self, build_id: str) -> Path:
        return self._store.journal.root / "builds" / f"{build_id}.zip"

    def awaits(self, build: Build) -> bool:
        return build.state == "uploading" and build.id not in self._receiving

    async def receive(self, build: Build, pieces: AsyncIterator[bytes]) -> None:
        """However it ends, the build is then awaiting validation or rejected."""
        self._receiving.add(build.id)
        refusal: str | None = _UNFINISHED
        try:
            refusal = await self._write(build, pieces)
        except TimeoutError:
            pass
        except OSError as error:
            refusal = f"the host could not store it ({error.strerror})"
        finally:
            self._receiving.discard(build.id)
            self._move(
                build, "uploading", "rejected" if refusal else "awaiting_validation", refusal
            )

    def abandon(self, build: Build) -> None:
        if self.awaits(build):
            self._move(build, "uploading", "rejected", _UNFINISHED)

    async def tend(self) -> None:
        """Take every build one step on. It is all the recovery that a restart needs."""
        ledger = self._store.read()
        for build in list(ledger.builds.values()):
            now = datetime.now(UTC)
            if build.hold.at < max(self._started_at, now - timedelta(seconds=SILENCE_S)):
                self.abandon(build)
            if build.state == "awaiting_validation":
                refusal = await asyncio.to_thread(rejection, self.path(build.id), self._limits)
                self._move(build, build.state, "rejected" if refusal else "ready", refusal)
            elif build.state == "ready" and build.hold.expires_at <= now:
                if all(c.quote.order.build_id != build.id for c in ledger.active.values()):
                    self._move(build, "ready", "deleting")
            elif build.state == "deleting" or return_hold(build):
                self._clean_up(build)

    def _move(self, build: Build, before: str, to: str, reason: str | None = None) -> None:
        self._store.change(lambda _: move(build, before, to, reason))
        self._clean_up(build)

    def _clean_up(self, build: Build) -> None:
        if build.state in ("rejected", "deleting"):
            self.path(build.id).unlink(missing_ok=True)
        self._store.change(lambda _: [*move(build, "deleting", "deleted"), *return_hold(build)])

    async def _write(self, build: Build, pieces: AsyncIterator[bytes]) -> str | None:
        journal, path = self._store.journal, self.path(build.id)
        disk, digest, size = journal._disk, sha256(), 0
        make_folders(disk, journal.root, path.parent)
        file = disk.open(path)
        try:
            disk.truncate(file, 0)
            next_piece = partial(anext, pieces, None)
            while (piece := await asyncio.wait_for(next_piece(), SILENCE_S)) is not None:
                size += len(piece)
                if size > build.hold.size_bytes:
                    return "it is larger than its upload said"
                digest.update(piece)
                write_all(disk, file, piece)
            await asyncio.to_thread(disk.sync, file)
        finally:
            disk.close(file)
        disk.sync_folder(path.parent)
        return None if digest.hexdigest() == build.hold.sha256 else "its checksum does not match"
