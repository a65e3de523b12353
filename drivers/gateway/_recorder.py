"""Recording a gateway's calls as a run of its own, within its budgets."""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import NoReturn, Self

from msgspec.structs import replace

from runtally.drivers.capture import BackgroundResponses, RunLog
from runtally.drivers.gateway._bodies import Estimate
from runtally.drivers.gateway._webhook import call_webhook
from runtally.drivers.reading import run_start, sources
from runtally.journal import RUNS, DamagedJournal, Journal, Refused, RuntallyError
from runtally.journal.events import (
    BudgetWarned,
    DispatchEnded,
    DispatchStarted,
    Event,
    NoteAdded,
    RunEnded,
    RunStarted,
)
from runtally.projections.caps import Cap, Caps, period_start, refusal_words, warning_words
from runtally.projections.costs import DispatchStream, Item, PricedDispatch, Rates, priced
from runtally.projections.fold import omission

_NOT_SENT = "The call was not sent:"
_GET_A_PRICE = "Try `runtally prices update`, or give one with --rates"
_log = logging.getLogger("runtally.gateway")


def booked_so_far(journal: Journal, subject: str, caps: Sequence[Cap], rates: Rates) -> Caps:
    """The caps, with what earlier runs of this subject booked in the periods that are open."""
    booked, today = Caps(caps), datetime.now(UTC).date()
    since = min((period_start(cap.per, today) for cap in caps), default=date.max)
    for source in sources(journal, RUNS) if caps else ():
        if datetime.fromtimestamp(source.path.stat().st_mtime, UTC).date() < since:
            continue
        if (started := run_start(source)) and (started.kind, started.subject) != (
            "capture",
            subject,
        ):
            continue
        missing = 0
        for item in priced(source.scan(), rates):
            cause, lines = omission(item) or (None, 0)
            if cause == "damaged":
                raise DamagedJournal(
                    f"{item}. A budget cannot count what that stream spent. Run `runtally salvage`."
                )
            missing += lines
            booked.step(item)
        if missing:
            _log.warning("%s lacks some events, so a budget may count too little.", source.id)
    return booked


class RunRecorder:
    """For `async with`. It decides on one event loop with no wait, so no two calls share a sum."""

    def __init__(self, journal: Journal, started: RunStarted, caps: Caps, rates: Rates) -> None:
        self._journal, self._caps, self._rates = journal, caps, rates
        self._log = RunLog(journal, started)
        self.run_id = self._log.id
        self.ending = RunEnded(reason="finished")
        self.refused, self.last_refusal = 0, ""
        self._background = BackgroundResponses(journal)
        self._disk = ThreadPoolExecutor(1, "runtally-journal")
        self._dispatches = DispatchStream(rates, self._book)
        self._open = 0
        self._capped: set[str] = set()
        self._day = date.min
        self._announcing: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        await asyncio.gather(*self._announcing)
        self._disk.shutdown()
        failed = error and RunEnded(reason="error", detail=type(error).__name__)
        try:
            self._log.close(failed or self.ending)
        except RuntallyError as unwritten:
            _log.warning("The run's end could not be journalled. %s", unwritten)

    async def start(self, started: DispatchStarted, estimate: Estimate | None) -> None:
        if self._caps.caps:
            started = await self._reserve(started, estimate)
        self._open += 1
        try:
            await self._write(started, alone=self._open == 1)
        except RuntallyError:
            self._release(DispatchEnded(dispatch_id=started.dispatch_id, outcome="unsent"))
            raise

    async def append(self, event: Event) -> None:
        alone = self._open == 1
        if isinstance(event, DispatchEnded):
            self._release(event)
        await self._write(event, alone=alone)

    async def settle(self, polled: DispatchEnded) -> None:
        await asyncio.to_thread(self._background.settle, polled)

    async def _write(self, event: Event, *, alone: bool = False) -> None:
        written = self._log.submit(event)
        if alone:  # No other call can be held up, and a thread would cost more than the write.
            self._log.wait(written)
        else:
            await asyncio.get_running_loop().run_in_executor(self._disk, self._log.wait, written)

    async def _reserve(self, given: DispatchStarted, estimate: Estimate | None) -> DispatchStarted:
        # As it will be stored, so that a restart finds the same accounts.
        started = replace(self._journal.scrub_event(given), at=datetime.now(UTC))
        if started.at.date() != self._day:
            self._day = started.at.date()
            self._caps.forget_before(self._day)
        if not self._caps.accounts(started):
            return given
        if not estimate or (usd := estimate.usd(started, self._rates)) is None:
            why = _unpriced(started, estimate)
            await self._refuse(NoteAdded(text=why, source="driver"), why, "unpriced")
        started = replace(started, projected_usd=self._caps.projection(started, usd))
        if reached := self._caps.refusal(started):
            self._warn(started)
            why = f"{refusal_words(reached)}, with up to {estimate.output_tokens:,} output tokens"
            await self._refuse(reached, f"{_NOT_SENT} {why}.", "budget")
        self._capped.add(started.dispatch_id)
        self._dispatches.step(started)
        return started

    async def _refuse(self, event: Event, message: str, code: str) -> NoReturn:
        self.refused, self.last_refusal = self.refused + 1, message
        await self._write(event)
        raise Refused(message, code=code)

    def _release(self, ended: DispatchEnded) -> None:
        self._open -= 1
        if ended.dispatch_id in self._capped:
            self._capped.remove(ended.dispatch_id)
            self._dispatches.step(ended)

    def _book(self, item: Item) -> None:
        self._caps.step(item)
        if isinstance(item, PricedDispatch):
            self._warn(item.started)

    def _warn(self, started: DispatchStarted) -> None:
        for cap, warning in self._caps.warnings(started):
            task = asyncio.create_task(self._announce(warning, cap.webhook))
            self._announcing.add(task)
            task.add_done_callback(self._announcing.discard)

    async def _announce(self, warning: BudgetWarned, webhook: str | None) -> None:
        _log.warning("%s.", warning_words(warning))
        with suppress(RuntallyError):  # People must hear of it even if the disk is full.
            await self._write(warning)
        if webhook and (failure := await call_webhook(webhook, warning)):
            text = f"A budget's webhook failed ({failure}), so its warning was not delivered."
            _log.warning("%s", text)
            with suppress(RuntallyError):
                await self._write(NoteAdded(text=text, source="driver"))


def _unpriced(started: DispatchStarted, estimate: Estimate | None) -> str:
    if estimate and started.model:
        tier = f" on the {estimate.tier} tier" if estimate.tier else ""
        what = f"{started.model} at {started.engine} has no price{tier}. {_GET_A_PRICE}"
    else:
        what = "this call has no price in tokens"
    return f"{_NOT_SENT} a cap holds only for calls that can be priced, and {what}."
