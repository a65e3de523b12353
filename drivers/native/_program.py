"""A game's processes: in a pseudo-terminal, with a receipt, no key, and if asked no network."""

import asyncio
import codecs
import os
import re
import signal
import site
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from time import monotonic
from typing import Any

import psutil

from runtally.drivers.games import GameContext
from runtally.drivers.receipts import holding, process_receipt
from runtally.journal import Append, RuntallyError

_KEEPER = (sys.executable, "-I", "-S", str(Path(__file__).with_name("_keeper.py")))
# Only what finds a program and its libraries, so that no key reaches it under any name.
_INHERITED = re.compile(
    r"USER|LOGNAME|LANG|LANGUAGE|LC_[A-Z]+|TZ|TERMINFO(_DIRS)?|FONTCONFIG_(FILE|PATH)|XDG_DATA_DIRS"
    r"|(LD_LIBRARY|NODE|GEM|LUA)_PATH|(PYTHON|CLASS)PATH|VIRTUAL_ENV|JAVA_HOME|DOTNET_ROOT"
)
_GAMES = "/usr/games"  # where Debian puts them, and not on every PATH
_READS_AT_ONCE = 16  # A program that never stops writing must not keep runtally reading.


def environment(context: GameContext, folder: Path) -> dict[str, str]:
    """The home is new, so that a run neither reads nor spoils the user's saved games."""
    (home := folder / "home").mkdir(exist_ok=True)
    environ, seed = context.environ, context.setup.seed
    return {
        "LANG": "C.UTF-8",
        **{name: value for name, value in environ.items() if _INHERITED.fullmatch(name)},
        **({} if seed is None else {"RUNTALLY_SEED": str(seed)}),
        "PATH": environ.get("PATH", os.defpath) + os.pathsep + _GAMES,
        "HOME": str(home),
        "TMPDIR": str(folder),
        "PYTHONUSERBASE": site.getuserbase(),
        "SDL_AUDIODRIVER": "dummy",
        "ALSOFT_DRIVERS": "null",
    }


@cache
def can_go_offline() -> bool:
    """The keeper leaves the network, and then ends, since nobody lets it start."""
    nothing = subprocess.DEVNULL
    tried = subprocess.run((*_KEEPER, "0", "offline"), stdin=nothing, stderr=nothing, env={})
    return tried.returncode == 0


class Program:
    """`terminal` is the program's end of its terminal. `status` is None while it runs."""

    def __init__(self, ours: int, terminal: int, on_output: Callable[[str], None]) -> None:
        self.terminal = terminal
        self.status: int | None = None
        self.spoke_at = monotonic()
        self._ours, self._on_output = ours, on_output
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._pid = 0

    def read(self, times: int = _READS_AT_ONCE) -> None:
        with suppress(OSError):
            for _ in range(times):
                self._on_output(self._decoder.decode(os.read(self._ours, 4096)))
                self.spoke_at = monotonic()

    def write(self, text: str) -> None:
        """What a full terminal cannot take is lost, as a person's keys would be."""
        with suppress(OSError):
            os.write(self._ours, text.encode(errors="replace"))

    def hold(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def heeds_resuming(self) -> bool:
        """Whether it handles SIGCONT. Such a handler may expect that Ctrl-Z came first."""
        for process in self._family():
            with suppress(OSError):
                status = Path(f"/proc/{process.pid}/status").read_bytes()
                for caught in re.findall(rb"^SigCgt:\s*(\w+)", status, re.MULTILINE):
                    if int(caught, 16) >> signal.SIGCONT - 1 & 1:
                        return True
        return False

    def is_busy(self) -> bool:
        """Whether it is computing, or is waiting for a processor or a disk."""
        return any(status in ("running", "disk-sleep") for status in self._each("status"))

    def naps(self) -> int:
        """How often it has waited for something. In an endless loop, this stands still."""
        return sum(switches.voluntary for switches in self._each("num_ctx_switches"))

    async def follow(self, keeper: asyncio.StreamReader) -> None:
        self._pid = int(await keeper.readline() or 0)
        status = int(await keeper.readline() or 1)
        self.read()
        self.status = status

    def _each(self, measure: str) -> list[Any]:
        measured = []
        for process in self._family():
            with suppress(psutil.Error):
                measured.append(getattr(process, measure)())
        return measured

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            game = psutil.Process(self._pid)
            return [game, *game.children(recursive=True)]
        return []

    def _signal(self, number: int) -> None:
        if self._pid and self.status is None:
            with suppress(OSError):
                os.killpg(self._pid, number)


@asynccontextmanager
async def running(
    command: Sequence[str],
    environ: Mapping[str, str],
    context: GameContext,
    on_output: Callable[[str], None],
    size: tuple[int, int] = (200, 50),
) -> AsyncIterator[Program]:
    """`size` is the terminal's, in columns and rows. The game starts once its receipt is kept."""
    import termios  # Windows has none, and must still play web games.

    loop = asyncio.get_running_loop()
    async with AsyncExitStack() as stack:
        ours, terminal = os.openpty()
        stack.callback(os.close, ours)
        stack.callback(os.close, terminal)
        os.set_blocking(ours, False)
        termios.tcsetwinsize(terminal, size[::-1])
        near, far = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=near)
        stack.callback(writer.close)
        with far:
            kept = (*_KEEPER, str(far.fileno()), "offline" if context.offline else "online")
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
            await stack.enter_async_context(
                helper("game", (*kept, *command), environ, context.append, [far.fileno()], streams)
            )
        program = Program(ours, terminal, on_output)
        loop.add_reader(ours, program.read, 1)
        stack.callback(loop.remove_reader, ours)
        writer.write(b"!")
        stack.callback(asyncio.create_task(program.follow(reader)).cancel)
        yield program


@asynccontextmanager
async def helper(
    name: str,
    command: Sequence[str],
    environ: Mapping[str, str],
    append: Append,
    fds: Sequence[int] = (),
    streams: Mapping[str, Any] | None = None,
    *,
    graceful: bool = False,
) -> AsyncIterator[subprocess.Popen[bytes]]:
    """A process with a receipt. It has a session of its own, since Ctrl-C is ours to handle."""
    silent: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    try:
        process = subprocess.Popen(
            command,
            env=environ,
            pass_fds=fds,
            start_new_session=True,
            **silent | {**(streams or {})},
        )
    except OSError as error:
        message = f"Cannot start {command[0]}: {error.strerror}."
        raise RuntallyError(message, code="did_not_start") from error
    try:
        receipt = process_receipt(
            psutil.Process(process.pid), f"{name}-{process.pid}", graceful=graceful
        )
        async with holding(receipt, append):
            yield process
    finally:
        process.kill()
        process.wait()
        if process.stdout:
            process.stdout.close()
