"""Telling what an input did from what the page does by itself.

Input arrives while the game's clock stands still, so what changes at once is its doing. What
changes later counts only if the input ran some of the game's code.
"""

from runtally.drivers.web._coverage import Code
from runtally.drivers.web._locate import Spot
from runtally.drivers.web._outline import contains
from runtally.drivers.web._page_state import PageState, read_state
from runtally.drivers.web._tab import Tab

# Game time after an input: to a first look, which catches a flash, and to the end of the action.
_GLANCE_MS, _SETTLE_MS = 50, 400


class Effect:
    def __init__(self, tab: Tab) -> None:
        self._tab = tab
        self._ran = Code()
        self._before = PageState()
        self._changed = self._own_motion = False
        self._responses = 0

    async def begin(self, *, own_motion: bool = False) -> None:
        """With `own_motion` any change counts, as it must in a wait or between a burst's inputs."""
        self._own_motion = own_motion or self._tab.setup.seed is None
        self._before = await read_state(self._tab.page)
        self._responses = self._tab.recorder.responses
        await self._tab.coverage.take()

    async def pause(self, ms: float) -> None:
        """Let game time pass, having first seen what the input so far did."""
        tab = self._tab
        if self._own_motion or self._changed or self.ran_code:
            await tab.run(ms)
            return
        await tab.run(0)
        self._ran.add(await tab.coverage.take())
        if not self._heard.ran:
            await tab.paint()
            await self._look()
        await tab.run(ms)
        await tab.coverage.take()
        if not (self._heard.ran or self._changed):
            self._before = await read_state(tab.page)

    async def settle(self) -> None:
        await self.pause(_GLANCE_MS)
        if self._own_motion or self._heard.ran:
            await self._look()
        await self._tab.run(_SETTLE_MS - _GLANCE_MS)

    async def changed(self) -> bool:
        if not self._changed and (self._own_motion or self._heard.ran):
            await self._tab.answers()
            await self._look()
        return self._changed or self._tab.recorder.responses != self._responses

    @property
    def ran_code(self) -> bool:
        """Whether the input ran enough to have decided that nothing should happen."""
        return not self._heard.is_trivial

    def take_as_background(self, spot: Spot, *, changed: bool) -> None:
        """A click on nothing is the yardstick for later clicks. A board is not nothing."""
        seen = self._before
        boards = [box for box in seen.surfaces if changed and box[2:] != seen.size]
        if not any(contains(area, (spot.x, spot.y, 0, 0)) for area in (*seen.canvases, *boards)):
            self._tab.coverage.background = self._ran

    @property
    def _heard(self) -> Code:
        return self._ran.beyond(self._tab.coverage.background)

    async def _look(self) -> None:
        if not self._changed:
            await self._tab.settle()
            self._changed = (await read_state(self._tab.page)).digest != self._before.digest
