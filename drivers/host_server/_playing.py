"""One admission while it plays: a process of its own, and a thread that holds it to its limits.

So a game can neither hold up the ledger nor teach it a secret, and a slow ledger delays no limit.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from time import monotonic, sleep
from typing import IO, NamedTuple

import msgspec
import psutil

from runtally.drivers.host_server import _player
from runtally.drivers.host_server._footprint import DiskUse, memory_bytes
from runtally.drivers.play import reclaim
from runtally.drivers.receipts import kill_family
from runtally.journal import RUNS, Journal, events
from runtally.projections.wallet import PlayLimits, ending_for

_LOOK_EVERY_S = 0.2
_STOP_S = 30


class _Overrun(NamedTuple):
    code: str
    words: str


class Playing(threading.Thread):
    """`assigned` grows as runs start. `fault` is what went wrong in the host outside any run."""

    def __init__(
        self, journal: Journal, prepare: Callable[[], tuple[_player.Work, PlayLimits]]
    ) -> None:
        super().__init__(daemon=True)
        self.assigned: list[events.WorkAssigned] = []
        self.fault: str | None = None
        self._journal, self._prepare, self._disk = journal, prepare, DiskUse(journal)
        self._stop_asked = threading.Event()

    def stop(self) -> None:
        self._stop_asked.set()

    def run(self) -> None:
        try:
            self._play(*self._prepare())
        except Exception as error:
            self.fault = str(error) or repr(error)

    def _play(self, work: _player.Work, limits: PlayLimits) -> None:
        with subprocess.Popen(
            [sys.executable, "-P", "-m", _player.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the host, which then stops its plays.
        ) as child:
            assert child.stdin and child.stdout
            process = psutil.Process(child.pid)
            try:
                os.set_blocking(child.stdout.fileno(), False)
                pickle.dump(work, child.stdin)
                child.stdin.flush()
                overrun = self._watch(child, process, limits)
            finally:
                with suppress(psutil.Error):
                    kill_family(process)
                self._listen(child.stdout)
        if child.returncode:
            reclaim(self._journal, self._streams)
        if overrun:
            self._end_runs(overrun)
        elif child.returncode and not self._stop_asked.is_set():
            self.fault = self.fault or f"its player ended with status {child.returncode}"

    def _watch(
        self, child: "subprocess.Popen[bytes]", process: psutil.Process, limits: PlayLimits
    ) -> _Overrun | None:
        assert child.stdout
        began, stop_by = monotonic(), None
        while child.poll() is None and (stop_by is None or monotonic() < stop_by):
            self._listen(child.stdout)
            if stop_by is None and self._stop_asked.is_set():
                stop_by = monotonic() + _STOP_S
                child.terminate()
            if memory_bytes(process) > limits.memory_mib << 20:
                return _Overrun("memory_limit", f"{limits.memory_mib:,} MiB of memory")
            if self._disk.bytes_of(self._streams) > limits.disk_mib << 20:
                return _Overrun("disk_limit", f"{limits.disk_mib:,} MiB of disk")
            if monotonic() - began > limits.seconds:
                return _Overrun("time_limit", f"{limits.seconds:,} seconds")
            sleep(_LOOK_EVERY_S)
        return None

    def _listen(self, said: IO[bytes]) -> None:
        for line in (said.read() or b"").splitlines():  # A pipe never splits so short a write.
            message = msgspec.json.decode(line, type=_player.Message)
            if isinstance(message, str):
                self.fault = message
            else:
                self.assigned.append(message)

    def _end_runs(self, overrun: _Overrun) -> None:
        if not self.assigned:
            self.fault = f"its player passed the limit of {overrun.words} before it began"
        for stream in self._streams:
            with self._journal.writer(stream) as writer:
                writer.extend(ending_for(list(self._journal.scan(stream)), *overrun))

    @property
    def _streams(self) -> list[str]:
        return [RUNS.stream(each.run_id) for each in self.assigned]
