"""Whether a stream's events make sense together. Each may verify and the whole still be wrong."""

from functools import cache

from msgspec.structs import fields

from runtally.journal import Entry, Problem, events

Flaw = tuple[str, str]  # a problem's code and its message


class ConsistencyFold:
    """It remembers every id in the stream, so it finds a double at any distance."""

    def __init__(self) -> None:
        self._started: dict[str, int] = {}
        self._ended: dict[str, int] = {}
        self._has_gaps = False

    def step(self, entry: Entry) -> Flaw | None:
        match entry:
            case events.DispatchStarted():
                return _once(self._started, f"dispatch {entry.dispatch_id}", entry.seq, "started")
            case events.DispatchMetered():
                return self._needs_start(f"dispatch {entry.dispatch_id}")
            case events.DispatchEnded():
                what = f"dispatch {entry.dispatch_id}"
                return _once(self._ended, what, entry.seq, "ended") or self._needs_start(what)
            case events.ActionStarted():
                return _once(self._started, f"step {entry.step}", entry.seq, "started")
            case events.ActionEnded():
                what = f"step {entry.step}"
                return _once(self._ended, what, entry.seq, "ended") or self._needs_start(what)
            case events.LossRecorded() | events.UnknownEvent() | Problem():
                self._has_gaps = True  # A start may be in what cannot be read, which is reported.
        return None

    def _needs_start(self, what: str) -> Flaw | None:
        if what in self._started or self._has_gaps:
            return None
        return "end_without_start", f"{what} has no start before this line"


def _once(seen: dict[str, int], what: str, seq: int, verb: str) -> Flaw | None:
    if what in seen:
        return "doubled_id", f"{what} already {verb} at event {seen[what]}"
    seen[what] = seq
    return None


def cited_evidence(event: events.Event) -> list[str]:
    """The files in evidence/ that this event cites."""
    return [name for field in _evidence_fields(type(event)) if (name := getattr(event, field))]


@cache
def _evidence_fields(kind: type[events.Event]) -> list[str]:
    return [
        field.name
        for field in fields(kind)
        if field.type in (events.Evidence, events.Evidence | None)
    ]
