"""What the play loop asks of whoever chooses the actions."""

from dataclasses import dataclass
from typing import Protocol

from runtally.drivers.games import Screen
from runtally.journal.events import Action, ActionEnded, EndReason, NoteAdded


@dataclass(frozen=True)
class Turn:
    """`last` is how the previous action ended. `news` is what else happened, in plain words."""

    screen: Screen
    last: ActionEnded | None = None
    news: tuple[str, ...] = ()


@dataclass(frozen=True)
class Stop:
    reason: EndReason
    detail: str | None = None


@dataclass(frozen=True)
class Decision:
    move: Action | Stop
    why: str | None = None
    notes: tuple[NoteAdded, ...] = ()


class Controller(Protocol):
    async def decide(self, turn: Turn) -> Decision: ...
