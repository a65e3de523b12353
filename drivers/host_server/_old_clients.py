"""A run's stream in the terms of release 0.1, for a client that does not ask for it as written.

One event that such a client cannot read would leave every total in its journal incomplete.
"""

from typing import NamedTuple

from msgspec.structs import replace

from runtally.journal import GENESIS, Journal, Scrubber, draft, events, seal
from runtally.projections.play import action_words

_SOURCES = ("person", "controller", "console", "exception", "network", "refusal", "page", "driver")


class Copy(NamedTuple):
    head: events.StreamHead
    data: bytes


def old_copy(journal: Journal, stream: str) -> Copy:
    """The same events at the same `seq`, with a hash chain of their own."""
    lines, seq, digest, scrubber = [], 0, GENESIS, Scrubber()
    for event in journal.read(stream):
        seq = event.seq
        line, digest = seal(draft(_old_event(event), scrubber), seq, event.at, digest)
        lines.append(line)
    return Copy(events.StreamHead(stream=stream, seq=seq, hash=digest.decode()), b"".join(lines))


def _old_event(event: events.Event) -> events.Event:
    match event:
        case events.ActionStarted():
            return replace(event, action=_old_action(event.action))
        case events.ActionEnded(again=again, fault=fault):
            fault = None if fault == "unmet" else fault
            return replace(event, again=again and _old_action(again), fault=fault)
        case events.NoteAdded() if event.source not in _SOURCES:
            return replace(event, source="page")
    return event


def _old_action(action: events.Action) -> events.Action:
    match action:
        case events.Key() | events.Type() | events.Navigate() | events.Wait():
            return action
        case events.Click(button="left", count=1, ms=None, touch=False):
            return action
    # No keyboard has this key, so a script with it fails where a likeness would mislead.
    return events.Key(key=f"[{action_words(action)}]")
