"""Games that need no browser, for tests of what happens around a game."""

from contextlib import contextmanager, nullcontext

from runtally.drivers.games import ActionResult, Control, GameDriver, GameInfo, Screen
from runtally.drivers.play import GAME_DRIVERS
from runtally.drivers.system import require_found


class Counter(GameDriver):
    """Its own driver. The button More counts, and nothing else does anything."""

    info = GameInfo("text puzzle", (80, 24), "")

    def claims(self, target):
        return True

    def resolve(self, target):
        return target, None

    def requirements(self, environ):
        return require_found("counter", True, "")

    def open(self, resolved, context):
        opened = type(self)()
        opened.append, opened.done = context.append, []
        return nullcontext(opened)

    async def observe(self):
        count = str(self.done.count("More"))
        return Screen("", "Counter", count, (Control("e1", "button", "More", (0, 0, 9, 9)),), count)

    async def is_secret(self, action):
        return False

    async def act(self, action):
        self.done.append(getattr(action, "target", None))
        return ActionResult(changed=self.done[-1] == "More")


@contextmanager
def registered(driver):
    GAME_DRIVERS.insert(0, driver)
    try:
        yield
    finally:
        GAME_DRIVERS.remove(driver)
