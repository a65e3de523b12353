"""An agent's process: lines of JSON out of it, and a receipt so that it cannot outlive its run."""

import asyncio
import os
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil

from runtally.drivers.agents._program import Launch
from runtally.drivers.receipts import holding, process_receipt
from runtally.drivers.usage import Json
from runtally.journal import RuntallyError

_MAX_LINE_BYTES = 32 << 20
_LAST_WORDS_CHARS = 300
_EXIT_S = 10


@dataclass
class Running:
    process: Process
    errors: Path

    async def write(self, data: bytes, *, last: bool = False) -> None:
        """A program that has gone shows in its rows, which then end."""
        assert self.process.stdin
        with suppress(ConnectionError):
            self.process.stdin.write(data)
            await self.process.stdin.drain()
        if last:
            self.process.stdin.close()

    async def rows(self) -> AsyncIterator[Json]:
        assert self.process.stdout
        with suppress(ValueError):  # a line over the limit
            while line := await self.process.stdout.readline():
                with suppress(msgspec.DecodeError, ValueError, RecursionError):
                    yield msgspec.json.decode(line, type=Json)

    def last_words(self) -> str:
        lines = self.errors.read_text("utf-8", "replace").strip().splitlines() or [
            "it said nothing"
        ]
        errors = [line for line in lines if line.lower().startswith("error")]
        return f"it stopped early: {(errors or lines)[-1][:_LAST_WORDS_CHARS]}"


@asynccontextmanager
async def running(
    command: Sequence[str], launch: Launch, environ: Mapping[str, str]
) -> AsyncIterator[Running]:
    """In an empty folder. After an error it is killed at once, before it can spend again."""
    (empty := launch.folder / "empty").mkdir(exist_ok=True)
    errors = launch.folder / "errors.txt"
    try:
        with errors.open("wb") as stderr:
            process = await asyncio.create_subprocess_exec(
                *command,
                stdin=PIPE,
                stdout=PIPE,
                stderr=stderr,
                cwd=empty,
                env={**launch.environ, **environ, "TMPDIR": str(launch.folder)},
                limit=_MAX_LINE_BYTES,
                start_new_session=True,  # Ctrl-C is ours to handle.
            )
    except OSError as error:
        message = f"Cannot start {command[0]}: {error.strerror}."
        raise RuntallyError(message, code="agent_failed") from error
    async with AsyncExitStack() as receipts:
        try:
            with suppress(psutil.Error):
                receipt = process_receipt(psutil.Process(process.pid), f"agent-{process.pid}")
                await receipts.enter_async_context(holding(receipt, launch.append))
            yield (started := Running(process, errors))
            await started.write(b"", last=True)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), _EXIT_S)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.communicate(), _EXIT_S)
