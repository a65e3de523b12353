"""What the explorer types into a game that reads whole lines."""

import random
import re
from collections.abc import Iterator

from runtally.journal.events import Input, Key

_ANSWERS = ("y", "n", "yes", "no", "", "help", "look", *"0123456789")
_MOVES = ("north", "south", "east", "west", "up", "down", "inventory")
_VERBS = ("take", "open", "use", "go", "look")
_WORD = re.compile(r"[A-Za-z0-9]{1,12}")
_ENDS_PLAY = ("q", "quit", "exit")


def typed_lines(chance: random.Random, screen: str, late: bool) -> Iterator[Input]:
    """Mostly the game's own words, since a prompt tends to name what it takes."""
    shown = dict.fromkeys(_WORD.findall(screen.lower()))
    words = [word for word in shown if late or word not in _ENDS_PLAY]
    pools = [pool for pool in (words, words, _ANSWERS, _MOVES) if pool]
    while True:
        line = chance.choice(chance.choice(pools))
        if words and chance.random() < 0.25:
            line = f"{chance.choice(chance.choice((_VERBS, words)))} {chance.choice(words)}"
        yield from (Key(key="Space" if letter == " " else letter) for letter in line)
        yield Key(key="Enter")
