"""Who does what, and after whom, when players share a world: from a script, or from a journal."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from difflib import SequenceMatcher
from heapq import merge
from itertools import repeat, takewhile
from typing import NamedTuple

from msgspec import Struct

from runtally.journal import Entry, events
from runtally.journal.events import Action
from runtally.projections.play._steps import steps

WORD = re.compile(r"[^\W_]+(?:[-_][^\W_]+)*")
# A role, a ref or a box in a screen's outline.
_MARKUP = re.compile(r"^\s*- '?[\w/]+| \[[^]\n]*]", re.MULTILINE)


class Say(Struct, frozen=True):
    """Pass the others this `text`, or the word that comes `after` these words on the screen."""

    text: str | None = None
    after: str | None = None


class Cue(Struct, frozen=True):
    """A player's next move. Its first is None, for opening the game.

    It is due `pause_s` after each player has got through as many cues as `waits_for` gives.
    `seen` has the screens, by step, on which the player last saw the words that it says.
    """

    move: Action | Say | None
    waits_for: Mapping[int, int]
    pause_s: float = 0
    seen: Mapping[int, str] = {}


Part = tuple[Cue, ...]


def scripted_parts(
    lines: Iterable[tuple[Sequence[int], Action | Say]], openings: Sequence[Cue]
) -> list[Part]:
    """A line is its players and their move. They make it together, once the line above is done."""
    parts = [[opening] for opening in openings]
    above: Sequence[int] = ()
    for players, move in lines:
        cue = Cue(move, {player: len(parts[player]) for player in (*above, *players)})
        for player in players:
            parts[player].append(cue)
        above = players
    return [tuple(part) for part in parts]


class _Done(NamedTuple):
    move: Action | Say | None
    began: datetime
    ended: datetime
    seen: Mapping[int, str] = {}


def recorded_parts(runs: Sequence[Sequence[Entry]], until: datetime) -> list[Part]:
    """The moves begun by then, in their order and at their pace. Those that overlapped still do."""
    parts: list[list[Cue]] = [[] for _ in runs]
    ends: list[list[datetime]] = [[] for _ in runs]
    moves = (zip(repeat(player), _moves(entries, until)) for player, entries in enumerate(runs))
    # Each waits only for moves that are ahead of it here, so no two can wait for each other.
    for player, move in merge(*moves, key=lambda each: each[1].began):
        done = {other: n for other, own in enumerate(ends) if (n := bisect(own, move.began))}
        latest = max((ends[other][n - 1] for other, n in done.items()), default=move.began)
        parts[player].append(Cue(move.move, done, (move.began - latest).total_seconds(), move.seen))
        ends[player].append(move.ended)
    return list(map(tuple, parts))


def quiet_s(runs: Sequence[Sequence[Entry]], until: datetime) -> float:
    """For how long nobody had made a move by then."""
    ends = (move.ended for entries in runs for move in _moves(entries, until))
    return max((until - max(ends, default=until)).total_seconds(), 0)


def _moves(entries: Sequence[Entry], until: datetime) -> Iterator[_Done]:
    return takewhile(lambda move: move.began <= until, _every_move(entries))


def _every_move(entries: Sequence[Entry]) -> Iterator[_Done]:
    played = {step.number: step for step in steps(entries)}
    began, number = None, 0
    last_seen: dict[str, tuple[int, str]] = {}
    for entry in entries:
        match entry:
            case events.RunStarted():
                began = entry.at
            case events.ScreenObserved():
                if began:
                    yield _Done(None, began, entry.at)
                began, text = None, screen_words(entry.text, entry.url)
                last_seen |= dict.fromkeys(WORD.findall(text), (number, text))
            case events.MessageSent():
                places = (last_seen[w] for w in WORD.findall(entry.text) if w in last_seen)
                yield _Done(Say(entry.text), entry.at, entry.at, dict(places))
            case events.ActionStarted() if action := (step := played[entry.step]).again:
                number += 1
                yield _Done(action, entry.at, (step.ended or entry).at)


def screen_words(outline: str, url: str) -> str:
    """What a player can read."""
    return f"{_MARKUP.sub('', outline)}\n{url}"


def word_after(label: str, screen: str) -> str | None:
    words = r"\W+".join(map(re.escape, WORD.findall(label)))
    # A field's hint may mention the label too, so one that is followed by a code comes first.
    following = re.findall(rf"(?<!\w){words}\W+(?=({WORD.pattern}))", screen)
    return max(following, key=is_code, default=None)


def is_code(word: str) -> bool:
    """Like 4821, KXPQ or a3f9c, and unlike a word of prose."""
    return len(word) >= 3 and (word.isupper() or any(map(str.isdigit, word)))


def counterparts(line: str, then: str, now: str) -> dict[str, str]:
    """For each word of the line that has left the screen, the word that is now in its place."""
    old, new = WORD.findall(then), WORD.findall(now)
    lost, found = set(WORD.findall(line)) - set(new), {}
    for _, start, end, first, last in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        fresh = [word for word in new[first:last] if word not in old]
        for place, word in enumerate(old[start:end]):
            if word in lost and end - start == last - first and new[first + place] in fresh:
                found[word] = new[first + place]
            elif word in lost and len(alike := [w for w in fresh if len(w) == len(word)]) == 1:
                found.setdefault(word, alike[0])
    return found


def reworded(text: str, words: Mapping[str, str]) -> str:
    return WORD.sub(lambda word: words.get(word[0], word[0]), text)
