"""A captured run: one stream, and the clients that write to it."""

import atexit
import os
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Self, TypeVar, cast

from runtally.drivers.capture._background import BackgroundResponses
from runtally.drivers.capture._exchange import Exchange, safely
from runtally.drivers.capture._log import RunLog
from runtally.drivers.capture._requests import Outgoing, default_billing, model_request, poll_reader
from runtally.drivers.capture._transport import Transport, Watch, not_retried_by_sdks, watched
from runtally.drivers.system import this_runner
from runtally.journal import BadInput, Journal, RuntallyError, WriteFailed
from runtally.journal.events import DispatchEnded, DispatchStarted, RunEnded, RunStarted
from runtally.projections.labels import checked_labels
from runtally.projections.providers import engine_named

Labels = Mapping[str, str]
T = TypeVar("T")


def record(
    journal: Journal | str | os.PathLike[str] | None = None,
    *,
    stage: str | None = None,
    labels: Labels | None = None,
) -> "Run":
    """Start a run in a journal: by default `$RUNTALLY_JOURNAL`, else `./.runtally`.

    `labels` go on each of its calls, as in {"team": "search"}.
    It ends with its `with` block, with `close()`, or when the program exits.
    """
    if not isinstance(journal, Journal):
        journal = Journal(journal or os.environ.get("RUNTALLY_JOURNAL") or ".runtally")
    return Run(journal, stage, labels)


class Run:
    """Made by `record`. Threads and event loops may share it. Commands take its `id`."""

    def __init__(self, journal: Journal, stage: str | None, labels: Labels | None = None) -> None:
        self._stage, self._labels, self._pid = stage, _joined({}, labels), os.getpid()
        self._billing = default_billing(os.environ)
        self._open: dict[str, Exchange] = {}
        self._ended = False
        self._background = BackgroundResponses(journal)
        program = Path(sys.argv[0]).name if sys.argv and sys.argv[0].strip("-c") else "python"
        started = RunStarted(kind="capture", subject=program, runner=this_runner())
        self._log = RunLog(journal, started)
        self.id = self._log.id
        atexit.register(self._at_exit)

    def wrap(
        self,
        client: T,
        *,
        stage: str | None = None,
        engine: str | None = None,
        labels: Labels | None = None,
    ) -> T:
        """A copy of an Anthropic, OpenAI, httpx or httpx2 client whose calls are journalled.

        `stage` replaces the run's, and `labels` add to the run's. `engine` says who bills, where
        the address does not show it.
        """
        return cast(T, watched(client, self._watcher(stage, engine, labels)))

    def transport(
        self,
        inner: T,
        *,
        stage: str | None = None,
        engine: str | None = None,
        labels: Labels | None = None,
    ) -> T:
        """As `wrap`, for a transport of httpx or httpx2, sync or async."""
        if not (hasattr(inner, "handle_request") or hasattr(inner, "handle_async_request")):
            raise BadInput("This needs a transport, such as httpx.HTTPTransport().")
        return cast(T, Transport(inner, self._watcher(stage, engine, labels)))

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
        safely(partial(self._log.close, _ending(error)))

    def _watcher(self, stage: str | None, engine: str | None, labels: Labels | None) -> Watch:
        engine = engine and engine_named(engine)
        return partial(self._watch, stage or self._stage, engine, _joined(self._labels, labels))

    def _watch(
        self, stage: str | None, engine: str | None, labels: Labels, request: Outgoing
    ) -> Exchange | None:
        if reader := poll_reader(request):
            settle = self._background.settle
            return Exchange(reader, on_start=_ignore, on_metered=_ignore, on_end=settle)
        if (asked := model_request(request)) is None:
            return None
        asked = asked._replace(engine=engine) if engine else asked
        started = asked.started(stage, labels, self._billing)
        return Exchange(
            asked.reader(started.dispatch_id),
            on_start=partial(self._start, started),
            on_metered=self._log.append,
            on_end=self._end,
        )

    def _start(self, started: DispatchStarted, exchange: Exchange) -> None:
        self._open[started.dispatch_id] = exchange
        try:
            if self._ended:
                raise WriteFailed(f"Run {self.id} has ended: wrap the client in a new run.")
            self._log.append(started)
        except RuntallyError as error:
            del self._open[started.dispatch_id]
            raise not_retried_by_sdks(error) from error

    def _end(self, ended: DispatchEnded) -> None:
        try:
            self._log.append(ended)
        finally:  # Only now, so that closing the run waits for this append.
            del self._open[ended.dispatch_id]


def _joined(labels: Labels, more: Labels | None) -> Labels:
    try:
        return checked_labels({**labels, **checked_labels({} if more is None else more)})
    except ValueError as error:
        raise BadInput(str(error)) from None


def _ignore(_: object) -> None:
    pass


def _ending(error: BaseException | None) -> RunEnded:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return RunEnded(reason="finished")
    # Only its type, since its message may quote a prompt.
    interrupted = isinstance(error, KeyboardInterrupt)
    return RunEnded(reason="signal" if interrupted else "error", detail=type(error).__name__)
