"""Journalling a player's model calls, each within its budget and at a recorded rate."""

from runtally.drivers.models._endpoint import EndpointRates
from runtally.journal import Append, RuntallyError
from runtally.journal.events import DispatchEnded, DispatchStarted
from runtally.projections.play import Budget


class OverBudget(RuntallyError):
    code = "budget"


class CallLog:
    """`append` must show each stored event to `budget`."""

    def __init__(self, append: Append, budget: Budget, rates: EndpointRates) -> None:
        self._append, self._budget, self._rates = append, budget, rates

    def affords(self, started: DispatchStarted) -> bool:
        return not self._budget.refusal(started)

    async def start(self, started: DispatchStarted) -> None:
        """Once this returns, the intent is on disk and the call may be sent."""
        if reached := self._budget.reserve(started):
            await self._append(reached)
            raise OverBudget(f"another call would not fit the {reached.scope}'s cap")
        for event in (*self._rates.unrecorded(), started):
            await self._append(event)

    async def end(self, ended: DispatchEnded) -> None:
        for event in (*self._rates.unrecorded(ended), ended):
            await self._append(event)
