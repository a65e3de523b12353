"""What every driver of a program does alike: its target, its requirements, and opening it."""

import os
import shlex
import shutil
from abc import abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from runtally.drivers.games import Game, GameContext, GameDriver
from runtally.drivers.native._game import NativeGame
from runtally.drivers.native._program import can_go_offline
from runtally.drivers.native._video import recording
from runtally.drivers.receipts import scratch_folder
from runtally.drivers.system import require_found
from runtally.journal import BadInput
from runtally.journal.events import RequirementsChecked

_NO_NAMESPACE = (
    "--offline needs Linux, and the right to make a network namespace: allow unprivileged user "
    "namespaces, or play without --offline in a container that has no network"
)
_NO_FFMPEG = "--record-video needs ffmpeg on PATH: install the package ffmpeg"


class NativeDriver(GameDriver):
    """Its target is a command line, so it claims none: the user must name the driver."""

    def claims(self, target: str) -> bool:
        return False

    def resolve(self, target: str) -> tuple[str, Any]:
        if not target.strip() or "\0" in target:
            raise BadInput(f"--driver {self.name} needs the command that starts the game.")
        line = shlex.quote(os.path.abspath(target)) if os.path.isfile(target) else target
        return target, ("/bin/sh", "-c", line)

    @abstractmethod
    def requirements(self, environ: Mapping[str, str]) -> RequirementsChecked: ...

    def run_requirements(
        self, resolved: Any, environ: Mapping[str, str], *, offline: bool, video: bool
    ) -> list[RequirementsChecked]:
        needs = []
        if offline:
            needs.append(require_found("offline", can_go_offline(), _NO_NAMESPACE, at="start"))
        if video:
            found = bool(find_program(environ, "ffmpeg"))
            needs.append(require_found("ffmpeg", found, _NO_FFMPEG, at="start"))
        return needs

    @abstractmethod
    def make(
        self, resolved: Any, context: GameContext, folder: Path
    ) -> AbstractAsyncContextManager[NativeGame]:
        """The game, not yet started. `folder` is for whatever is temporary."""

    @asynccontextmanager
    async def open(self, resolved: Any, context: GameContext) -> AsyncIterator[Game]:
        async with AsyncExitStack() as stack:
            folder = await stack.enter_async_context(scratch_folder(context.append))
            game = await stack.enter_async_context(self.make(resolved, context, folder))
            stack.push_async_callback(game.close)
            await game.start()
            await game.hold()
            if context.record_video:
                await stack.enter_async_context(recording(game))
            yield game


def find_program(environ: Mapping[str, str], name: str) -> str | None:
    found = shutil.which(os.path.expanduser(name), path=environ.get("PATH", os.defpath))
    return found and os.path.abspath(found)
