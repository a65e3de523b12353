"""`runtally record`: one program, run as it would be otherwise, behind a gateway of its own."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import PurePath
from typing import NamedTuple

from runtally.drivers.gateway._app import Settings
from runtally.drivers.gateway._pointing import pointed_command, pointed_environment
from runtally.drivers.gateway._recorder import RunRecorder
from runtally.drivers.gateway._routes import Route
from runtally.drivers.gateway._server import allow_many_connections, private_gateway
from runtally.drivers.system import this_runner
from runtally.journal import BadInput, Journal
from runtally.journal.events import RunEnded, RunStarted
from runtally.projections.caps import Cap, Caps
from runtally.projections.costs import Rates

_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_FROM_PROGRAMS = (signal.SIGTERM, signal.SIGHUP, signal.SIGALRM, signal.SIGUSR1, signal.SIGUSR2)


class Recorded(NamedTuple):
    """`status` is the program's exit status, or minus the signal that killed it."""

    run_id: str
    status: int
    refused: int
    last_refusal: str


def record_program(
    journal: Journal,
    command: Sequence[str],
    routes: Sequence[Route],
    settings: Settings,
    *,
    max_usd: Decimal | None,
    rates: Rates,
    environ: Mapping[str, str],
) -> Recorded:
    # Only its name, since its arguments may be a prompt.
    subject = PurePath(command[0]).name
    started = RunStarted(kind="capture", subject=subject, max_usd=max_usd, runner=this_runner())
    caps = Caps([] if max_usd is None else [Cap(max_usd=max_usd, per="run")])

    async def recorded() -> Recorded:
        async with (
            RunRecorder(journal, started, caps, rates) as recorder,
            private_gateway(routes, recorder, settings) as url,
        ):
            pointed = pointed_environment(url, routes, environ)
            status = await _run(pointed_command(url, command), pointed)
            recorder.ending = _ending(status)
        return Recorded(recorder.run_id, status, recorder.refused, recorder.last_refusal)

    return asyncio.run(recorded())


async def _run(command: list[str], environ: Mapping[str, str]) -> int:
    def pass_on(number: int) -> None:
        # A terminal signals its whole foreground group, so the program has had these already.
        if not (number in _FROM_KEYBOARD and _in_foreground()):
            program.send_signal(number)

    loop = asyncio.get_running_loop()
    for number in (*_FROM_KEYBOARD, *_FROM_PROGRAMS):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup, which it must inherit
            loop.add_signal_handler(number, pass_on, number)
    try:
        # Python opens nothing that a child inherits, so it gets only what our caller passed.
        program = subprocess.Popen(command, env=environ, close_fds=False)
    except OSError as error:
        raise BadInput(f"Cannot run {command[0]}: {error.strerror}.", code="no_program") from error
    allow_many_connections()  # Only now, so that the program keeps the limit that it was given.
    return await asyncio.to_thread(program.wait)


def _in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _ending(status: int) -> RunEnded:
    if -status in (*_FROM_KEYBOARD, *_FROM_PROGRAMS):
        return RunEnded(reason="signal", detail=signal.strsignal(-status))
    if status < 0:  # A crash, or the kernel's answer to a lack of memory.
        return RunEnded(reason="error", detail=f"signal {-status} ({signal.strsignal(-status)})")
    if status:
        return RunEnded(reason="error", detail=f"exit status {status}")
    return RunEnded(reason="finished")
