"""A captured run: one stream, and the clients that write to it."""

import atexit
import os
import sys
import threading
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar, cast

from runtally.drivers.capture import _requests as requests
from runtally.drivers.capture._background import BackgroundResponses
from runtally.drivers.capture._exchange import Exchange, safely
from runtally.drivers.capture._transport import Transport, not_retried_by_sdks, watched
from runtally.drivers.system import new_dispatch_id, new_run_id, observe, this_runner
from runtally.journal import RUNS, BadInput, Journal, RuntallyError, WriteFailed
from runtally.journal.events import DispatchEnded, DispatchStarted, RunEnded, RunStarted
from runtally.projections import billing
from runtally.projections.providers import engine_named

if TYPE_CHECKING:
    from httpx import Request

T = TypeVar("T")


def record(
    journal: Journal | str | os.PathLike[str] | None = None, *, stage: str | None = None
) -> "Run":
    """Start a run in a journal: by default `$RUNTALLY_JOURNAL`, else `./.runtally`.

    It ends with its `with` block, with `close()`, or when the program exits.
    """
    if not isinstance(journal, Journal):
        journal = Journal(journal or os.environ.get("RUNTALLY_JOURNAL") or ".runtally")
    return Run(journal, stage)


class Run:
    """Made by `record`. Threads and event loops may share it. Commands take its `id`."""

    def __init__(self, journal: Journal, stage: str | None) -> None:
        self.id = new_run_id()
        self._journal, self._stage, self._pid = journal, stage, os.getpid()
        # An SDK or an HTTP client has the same billing modes whichever provider it calls.
        self._billing = billing.resolve(("api-key", "cloud"), observe(billing.SETTING, os.environ))
        self._open: dict[str, Exchange] = {}
        self._key_hashes: set[int] = set()
        self._keys_lock = threading.Lock()
        self._ended = False
        self._background = BackgroundResponses(journal, RUNS.stream(self.id))
        self._writer = journal.writer(RUNS.stream(self.id))
        program = Path(sys.argv[0]).name if sys.argv and sys.argv[0].strip("-c") else "python"
        self._writer.append(RunStarted(kind="capture", subject=program, runner=this_runner()))
        atexit.register(self._at_exit)

    def wrap(self, client: T, *, stage: str | None = None, engine: str | None = None) -> T:
        """A copy of an Anthropic, OpenAI, httpx or httpx2 client whose calls are journalled.

        `stage` replaces the run's. `engine` says who bills, where the address does not show it.
        """
        return cast(T, watched(client, partial(self._watch, stage, engine)))

    def transport(self, inner: T, *, stage: str | None = None, engine: str | None = None) -> T:
        """As `wrap`, for a transport of httpx or httpx2, sync or async."""
        if not (hasattr(inner, "handle_request") or hasattr(inner, "handle_async_request")):
            raise BadInput("This needs a transport, such as httpx.HTTPTransport().")
        return cast(T, Transport(inner, partial(self._watch, stage, engine)))

    def close(self) -> None:
        """End the run. A call still in flight is ended with the usage seen so far."""
        self._end_run(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._end_run(error)

    def _at_exit(self) -> None:
        interactive = hasattr(sys, "ps1")
        self._end_run(None if interactive else getattr(sys, "last_value", None))

    def _end_run(self, error: BaseException | None) -> None:
        if self._ended or os.getpid() != self._pid:  # A forked child leaves that to its parent.
            return
        self._ended = True
        atexit.unregister(self._at_exit)
        for exchange in self._open.copy().values():
            exchange.end("cancelled")
        safely(partial(self._writer.append, _ending(error)))
        safely(self._background.close)
        safely(self._writer.close)

    def _watch(self, stage: str | None, engine: str | None, request: "Request") -> Exchange | None:
        self._add_secrets(request)
        if requests.is_poll(request):
            settle = self._background.settle
            return Exchange("", "responses", on_start=_ignore, on_metered=_ignore, on_end=settle)
        if (asked := requests.model_request(request)) is None:
            return None
        started = DispatchStarted(
            dispatch_id=new_dispatch_id(),
            engine=engine_named(engine) if engine else asked.engine,
            model=asked.model,
            stage=stage or self._stage,
            billing="cloud" if asked.cloud else self._billing,
            attempt=asked.attempt,
        )
        return Exchange(
            started.dispatch_id,
            asked.api,
            region=asked.region,
            on_start=partial(self._start, started),
            on_metered=self._writer.append,
            on_end=self._end,
        )

    def _add_secrets(self, request: "Request") -> None:
        for key in requests.keys(request):
            if hash(key) not in self._key_hashes:
                with self._keys_lock:
                    self._journal.add_secret(key)
                    self._key_hashes.add(hash(key))

    def _start(self, started: DispatchStarted, exchange: Exchange) -> None:
        self._open[started.dispatch_id] = exchange
        try:
            if self._ended:
                raise WriteFailed(f"Run {self.id} has ended: wrap the client in a new run.")
            self._writer.append(started)
        except RuntallyError as error:
            del self._open[started.dispatch_id]
            raise not_retried_by_sdks(error) from error

    def _end(self, ended: DispatchEnded) -> None:
        try:
            self._writer.append(ended)
        finally:  # Only now, so that closing the run waits for this append.
            del self._open[ended.dispatch_id]


def _ignore(_: object) -> None:
    pass


def _ending(error: BaseException | None) -> RunEnded:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return RunEnded(reason="finished")
    # Only its type, since its message may quote a prompt.
    interrupted = isinstance(error, KeyboardInterrupt)
    return RunEnded(reason="signal" if interrupted else "error", detail=type(error).__name__)
