"""What every kind of game offers to the play loop."""

from runtally.drivers.games._game import (
    FIELD_ROLES,
    HEIGHT,
    WIDTH,
    ActionResult,
    Box,
    Control,
    Game,
    GameContext,
    GameDriver,
    GameInfo,
    Screen,
)
