"""An agent's model calls as dispatches: from the gateway, or else from its own account."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from decimal import Decimal
from time import monotonic
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from runtally.drivers.agents import AgentReply
from runtally.drivers.models import (
    CallLog,
    Endpoint,
    EndpointRates,
    ProviderFailed,
    cause_of,
    failure,
)
from runtally.drivers.system import new_dispatch_id
from runtally.drivers.usage import short
from runtally.journal import Append, Refused, RuntallyError
from runtally.journal.events import DispatchEnded, DispatchStarted, Event, NoteAdded, Outcome
from runtally.projections.costs import Dispatch, Rates
from runtally.projections.play import Budget, early_stop

if TYPE_CHECKING:
    from runtally.drivers.gateway import Estimate

# Calls for one answer, apart from those that a busy provider turns away.
MAX_CALLS = 8
TURN_DEADLINE_S = 1200
# The most output tokens that a model is taken to give when the agent sets no ceiling.
LONGEST_REPLY = 128_000
_LAST_EVENT_S = 5
_REGION_UNKNOWN = "the agent does not say which of its cloud's regions served it"


class AgentCalls:
    """The gateway's recorder.

    An agent retries by itself, so a call that must not be made again stops its whole turn.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        append: Append,
        budget: Budget,
        rates: Rates,
        *,
        through_gateway: bool,
        capped: bool,
        has_ceiling: bool,
    ) -> None:
        self._endpoint, self._append, self._rates = endpoint, append, rates
        self._through_gateway, self._capped = through_gateway, capped
        self._has_ceiling = has_ceiling
        self._log = CallLog(append, budget, EndpointRates(endpoint, rates))
        self._open: dict[str, DispatchStarted] = {}
        self._idle = asyncio.Event()
        self._idle.set()
        self.begin("play")

    def begin(self, stage: str) -> None:
        """The calls that follow are for one answer."""
        self._stage, self._calls, self._billable, self._denied = stage, 0, 0, False
        self._halt: asyncio.Future[RuntallyError] = asyncio.get_running_loop().create_future()

    async def turn(self, ask: Callable[[], Awaitable[AgentReply]]) -> AgentReply:
        """One message to the agent, with all that it spends on disk."""
        if not self._through_gateway:
            return await self._by_own_account(ask)
        calls = self._calls
        reply = await self._until_halted(ask)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._idle.wait(), _LAST_EVENT_S)
        if self._calls == calls and reply.usage:
            await self._went_round(reply)
        if self._halt.done():
            raise self._halt.result()
        return reply

    async def start(self, started: DispatchStarted, estimate: "Estimate | None", /) -> None:
        started = self._stamped(started)
        if estimate and not self._has_ceiling:
            estimate = estimate._replace(output_tokens=LONGEST_REPLY)
        usd = estimate.usd(started, self._rates) if estimate else None
        try:
            if self._halt.done():
                raise self._halt.result()
            if self._billable >= MAX_CALLS:
                words = f"The agent made {MAX_CALLS} calls and gave no answer; try another model."
                raise ProviderFailed(words)
            if usd is None and self._capped:
                words = (
                    f"The agent turned to {started.model}, which has no price to hold the cap by"
                )
                raise ProviderFailed(f"{words}; give it one with --rates.")
            await self._start(started, usd)
        except RuntallyError as error:
            self._stop(error)
            raise Refused(str(error), code=error.code) from error

    async def append(self, event: Event, /) -> None:
        if not isinstance(event, DispatchEnded):
            await self._append(event)
            return
        dispatch = Dispatch(self._open[event.dispatch_id], event)
        try:
            self._judge(dispatch)
            await self._end(event)
        except RuntallyError as error:
            self._stop(error)

    async def settle(self, polled: DispatchEnded, /) -> None:
        """No agent leaves a response to finish in the background."""

    def _judge(self, dispatch: Dispatch) -> None:
        ended = dispatch.ended
        if ended.outcome != "completed" or early_stop(ended.stop_reason):
            cause = cause_of(dispatch, ended.error, {})
            self._billable -= cause == "busy"
            # After one 401 it may renew its sign-in.
            if cause in ("refusal", "ceiling", "no_credit") or (
                cause == "bad_key" and self._denied
            ):
                self._stop(failure(self._endpoint, dispatch, cause))
            self._denied |= cause == "bad_key"

    def _stop(self, error: RuntallyError) -> None:
        if not self._halt.done():
            self._halt.set_result(error)

    async def _until_halted(self, ask: Callable[[], Awaitable[AgentReply]]) -> AgentReply:
        asking = asyncio.ensure_future(ask())
        either: list[asyncio.Future[Any]] = [asking, self._halt]
        try:
            await asyncio.wait(either, timeout=TURN_DEADLINE_S, return_when=asyncio.FIRST_COMPLETED)
        finally:
            asking.cancel()
            await asyncio.wait([asking])
        if not asking.cancelled():
            return asking.result()
        late = ProviderFailed(f"The agent gave no answer in {TURN_DEADLINE_S // 60} minutes.")
        raise self._halt.result() if self._halt.done() else late

    async def _by_own_account(self, ask: Callable[[], Awaitable[AgentReply]]) -> AgentReply:
        started, began = await self._start(self._intent(), None), monotonic()
        try:
            reply = await self._until_halted(ask)
        except BaseException:
            await self._end(DispatchEnded(dispatch_id=started.dispatch_id, outcome="cancelled"))
            raise
        ended = replace(_ended(started, reply), elapsed_ms=round((monotonic() - began) * 1000))
        await self._end(ended)
        if stop := early_stop(ended.stop_reason):
            raise failure(self._endpoint, Dispatch(started, ended), stop)
        return reply

    async def _went_round(self, reply: AgentReply) -> None:
        """An administrator's settings can send its calls elsewhere, whatever we tell it."""
        self._through_gateway, started = False, self._intent()
        await self._append(started)
        await self._end(_ended(started, reply))
        words = "The agent's calls did not come through runtally"
        if self._capped:
            raise ProviderFailed(f"{words}, so a cap cannot be held. Play without one.")
        text = f"{words}, so they are recorded from its own account."
        await self._append(NoteAdded(text=text, source="driver"))

    def _intent(self) -> DispatchStarted:
        model = self._endpoint.model
        return self._stamped(DispatchStarted(dispatch_id=new_dispatch_id(), engine="", model=model))

    def _stamped(self, started: DispatchStarted) -> DispatchStarted:
        engine, billing = self._endpoint.engine, self._endpoint.billing
        self._calls += 1
        return replace(
            started, engine=engine, billing=billing, stage=self._stage, attempt=self._calls
        )

    async def _start(self, started: DispatchStarted, usd: Decimal | None) -> DispatchStarted:
        started = replace(started, projected_usd=usd)
        await self._log.start(started)
        self._open[started.dispatch_id], self._billable = started, self._billable + 1
        self._idle.clear()
        return started

    async def _end(self, ended: DispatchEnded) -> None:
        await self._log.end(ended)
        self._open.pop(ended.dispatch_id, None)
        if not self._open:
            self._idle.set()


def _ended(started: DispatchStarted, reply: AgentReply) -> DispatchEnded:
    """After an error, its account may lack the call that failed."""
    caveats = (_REGION_UNKNOWN,) if started.billing == "cloud" else ()
    outcome: Outcome = "error" if reply.error else "completed"
    return DispatchEnded(
        dispatch_id=started.dispatch_id,
        outcome="discarded" if early_stop(reply.stop_reason) else outcome,
        usage=tuple(replace(line, caveats=caveats) for line in reply.usage),
        usage_final=bool(reply.usage) and not reply.error,
        stop_reason=short(reply.stop_reason),
        error=short(reply.error),
    )
