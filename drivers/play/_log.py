"""A live run's stream. Each event is made durable, and then shown to whoever follows the run."""

import asyncio
import warnings
from collections.abc import Callable
from time import monotonic

from runtally.journal import Append, Journal
from runtally.journal.events import Event, HeartbeatSent
from runtally.projections.play import Budget

OnEvent = Callable[[str, Event], object]

HEARTBEAT_EVERY_S = 10
# Long enough that a busy machine does not make a live run look dead.
HEARTBEAT_WITHIN_S = 30


class RunLog:
    def __init__(
        self,
        run_id: str,
        journal: Journal,
        append: Append,
        budget: Budget,
        on_event: OnEvent | None,
    ) -> None:
        self.events: list[Event] = []
        self._run_id, self.journal, self._append = run_id, journal, append
        self.budget, self._on_event = budget, on_event
        self._written = monotonic()

    async def append(self, event: Event) -> Event:
        stored = await self._append(event)
        self._written = monotonic()
        self.events.append(stored)
        self.budget.step(stored)
        try:
            if self._on_event:
                self._on_event(self._run_id, stored)
        except Exception as error:
            self._warn(f"on_event raised {type(error).__name__}: {error}")
        return stored

    async def beat(self) -> None:
        """Until cancelled, write whenever nothing else has been written for a while."""
        while True:
            await asyncio.sleep(self._written + HEARTBEAT_EVERY_S - monotonic())
            if monotonic() - self._written >= HEARTBEAT_EVERY_S:
                await self.append(HeartbeatSent(within_s=HEARTBEAT_WITHIN_S))

    def _warn(self, text: str) -> None:
        try:
            warnings.warn(self.journal.scrub(text), RuntimeWarning, stacklevel=1)
        except RuntimeWarning:  # Warnings are set to raise, and even so the run must go on.
            self._on_event = None
