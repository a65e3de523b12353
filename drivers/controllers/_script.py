"""The script controller: it plays given actions, to reproduce a finding."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from runtally.drivers.controllers._actions import parse_action
from runtally.drivers.controllers._controller import Decision, Stop, Turn
from runtally.drivers.files import read_text
from runtally.journal import BadInput
from runtally.journal.events import Action

_EXAMPLE = 'Write one action a line, such as {"kind":"key","key":"ArrowUp"}.'


class Script:
    def __init__(self, actions: Iterable[Action]) -> None:
        self._actions = iter(actions)

    async def decide(self, turn: Turn) -> Decision:
        return Decision(next(self._actions, Stop("finished", "the script played to its end")))


def read_script(path: Path) -> tuple[Action, ...]:
    """The whole file is checked before anything is played. An empty one only loads the game."""
    actions = []
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if line.strip():
                actions.append(parse_action(msgspec.json.decode(line.strip())))
        except (msgspec.DecodeError, RecursionError) as error:
            raise BadInput(f"{path}, line {number} is not one JSON object. {_EXAMPLE}") from error
        except ValueError as error:
            raise BadInput(f"{path}, line {number}: {error}. {_EXAMPLE}") from error
    return tuple(actions)
