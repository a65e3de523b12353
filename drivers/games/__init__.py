"""What the drivers of all kinds of game share with the play loop and with each other."""

from runtally.drivers.games._actions import (
    DIRECTIONS,
    DRAG_MS,
    KEY_MS,
    MODIFIERS,
    NAMED_KEYS,
    PATIENCE_MS,
    RETRY_MS,
    SWIPE_MS,
    SWIPE_PX,
    Point,
    Pointed,
    drag_path,
    inputs_until,
    key_names,
    not_a_key,
    replayable,
    why_unmet,
)
from runtally.drivers.games._game import (
    FIELD_ROLES,
    HEIGHT,
    WIDTH,
    ActionResult,
    Box,
    Control,
    Fault,
    Game,
    GameContext,
    GameDriver,
    GameInfo,
    InputKind,
    Screen,
    middle,
)
from runtally.drivers.games._notes import MAX_NOTES, Quota
