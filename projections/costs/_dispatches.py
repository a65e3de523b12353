"""What counts as a dispatch, and which of the five classes it is in. No other module decides."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from typing import Literal, get_args

from msgspec import Struct, field
from msgspec.structs import replace

from runtally.journal import Entry
from runtally.journal.events import (
    DispatchCorrected,
    DispatchEnded,
    DispatchMetered,
    DispatchStarted,
    DispatchWithdrawn,
    Usage,
)

DispatchClass = Literal["measured", "streamed", "unmeasured", "rejected", "code_side"]
CLASSES: tuple[DispatchClass, ...] = get_args(DispatchClass)
FREE: tuple[DispatchClass, ...] = ("rejected", "code_side")
NO_MODEL = "/no-model-reported"
AMENDMENTS = (DispatchCorrected, DispatchWithdrawn)

# A line can be stored twice when its writer did not learn that the first append had worked. The
# copies are close together, so a window keeps memory flat. `verify` finds doubles at any distance.
RECENT_IDS = 20_000


_WHY_UNKNOWN = {
    "completed": "the answer held no usage",
    "discarded": "the answer was not used",
    "error": "the provider reported an error",
    "cut": "the connection closed early",
    "timeout": "it timed out",
    "cancelled": "it was cancelled",
    "unsent": "the connection never opened",
    "unfinished": "it started and never ended",
}


class Dispatch(Struct, frozen=True, gc=False):
    """One attempt at one model call. A `sign` of -1 takes back what was given before."""

    started: DispatchStarted
    ended: DispatchEnded
    sign: int = 1

    @property
    def kind(self) -> DispatchClass:
        ended = self.ended
        if self.started.code_side:
            return "code_side"
        if ended.usage:
            return "measured" if ended.usage_final else "streamed"
        status = ended.status or 0
        if ended.outcome == "unsent" or status == 529 or (400 <= status < 500 and status != 408):
            return "rejected"
        return "unmeasured"

    @property
    def at(self) -> datetime:
        return (self.started.called_at or self.started.at).astimezone(UTC)

    @property
    def day(self) -> date:
        at = self.started.called_at or self.started.at
        return (at if at.tzinfo is UTC else at.astimezone(UTC)).date()

    @property
    def wasted(self) -> bool:
        """Whether it is known to have failed, or to have been replaced by a later attempt."""
        return self.ended.outcome not in ("completed", "unfinished")

    @property
    def trouble(self) -> str:
        """Why it is not measured, in words."""
        ended = self.ended
        why = _WHY_UNKNOWN[ended.outcome]
        if ended.outcome == "completed" and self.kind == "streamed":
            why = "its final counts were not recorded"
        if ended.status and ended.status >= 400:
            why = f"HTTP {ended.status}"
        return f"{why}: {ended.error.rstrip('.')}" if ended.error else why

    def model(self, usage: Usage | None = None) -> str:
        """The model that served a usage line, else the one asked for."""
        started = self.started
        return (usage and usage.model) or started.model or started.engine + NO_MODEL


class Pairing(Struct):
    """Joins one stream's starts to their ends, by id and not by line."""

    open: dict[str, DispatchStarted] = field(default_factory=dict)
    metered: dict[str, DispatchMetered] = field(default_factory=dict)
    recent: set[str] = field(default_factory=set)
    older: set[str] = field(default_factory=set)

    def step(self, entry: Entry) -> tuple[Dispatch, ...]:
        """The dispatches that this entry closes or takes back."""
        if type(entry) is DispatchStarted:
            key = entry.dispatch_id
            if key not in self.recent and key not in self.older:
                self.open.setdefault(key, entry)
        elif type(entry) is DispatchEnded:
            key = entry.dispatch_id
            if key in self.open or (key not in self.recent and key not in self.older):
                return (self._close(entry),)
        elif isinstance(entry, DispatchMetered):
            if entry.dispatch_id in self.open:
                self.metered[entry.dispatch_id] = entry
        elif isinstance(entry, DispatchCorrected):
            if entry.started.dispatch_id in self.open:
                return (self._close(entry.after),)
            return Dispatch(entry.started, entry.before, -1), Dispatch(entry.started, entry.after)
        elif isinstance(entry, DispatchWithdrawn):
            counted = not self.open.pop(entry.started.dispatch_id, None)
            return (Dispatch(entry.started, entry.ended, -1),) if counted else ()
        return ()

    def unfinished(self) -> list[Dispatch]:
        """Those with no end so far. They count all the same: the request may have left."""
        return [
            Dispatch(started, self._with_seen(DispatchEnded(dispatch_id=key, outcome="unfinished")))
            for key, started in self.open.items()
        ]

    def knows_any(self, ids: Sequence[str]) -> bool:
        held = self.open.keys(), self.recent, self.older
        return not all(known.isdisjoint(ids) for known in filter(None, held))

    def remember(self, ids: Sequence[str]) -> None:
        """Note dispatches that were paired elsewhere."""
        done = 0
        while done < len(ids):
            if len(self.recent) >= RECENT_IDS:
                self.older, self.recent = self.recent, set()
            room = RECENT_IDS - len(self.recent)
            self.recent.update(ids[done : done + room])
            done += room

    def _close(self, ended: DispatchEnded) -> Dispatch:
        key = ended.dispatch_id
        if len(self.recent) >= RECENT_IDS:
            self.older, self.recent = self.recent, set()
        self.recent.add(key)
        started = self.open.pop(key, None)
        if started is None:  # Its start was lost to damage, but what it used is still known.
            started = DispatchStarted(at=ended.at, dispatch_id=key, engine="unknown")
        if self.metered:
            ended = ended if ended.usage else self._with_seen(ended)
            self.metered.pop(key, None)
        return Dispatch(started, ended)

    def _with_seen(self, ended: DispatchEnded) -> DispatchEnded:
        seen = self.metered.get(ended.dispatch_id)
        if seen is None:
            return ended
        return replace(
            ended,
            usage=seen.usage,
            usage_final=False,
            response_id=seen.response_id,
            tier=seen.tier,
            region=seen.region,
        )


def dispatches(entries: Iterable[Entry]) -> list[Dispatch]:
    """Each dispatch of one stream as it now stands, corrections applied. This holds them all."""
    pairing = Pairing()
    closed = [dispatch for entry in entries for dispatch in pairing.step(entry)]
    return latest(closed + pairing.unfinished())


def latest(versions: Iterable[Dispatch]) -> list[Dispatch]:
    """The last version of each, in the order in which they started. Withdrawn ones go."""
    by_id = {dispatch.started.dispatch_id: dispatch for dispatch in versions}
    standing = (dispatch for dispatch in by_id.values() if dispatch.sign > 0)
    return sorted(standing, key=lambda dispatch: dispatch.started.seq)


def dispatch_id_in(entry: Entry) -> str | None:
    about = entry.started if isinstance(entry, AMENDMENTS) else entry
    return getattr(about, "dispatch_id", None)


def standing(scan: Callable[[], Iterable[Entry]]) -> Iterator[Dispatch]:
    """As `dispatches`, in no order. It reads twice, and holds only those that were amended."""
    amended = {dispatch_id_in(entry) for entry in scan() if isinstance(entry, AMENDMENTS)}
    pairing, versions = Pairing(), []
    for dispatch in (dispatch for entry in scan() for dispatch in pairing.step(entry)):
        if dispatch.started.dispatch_id in amended:
            versions.append(dispatch)
        elif dispatch.sign > 0:  # The caller may be withdrawing them meanwhile.
            yield dispatch
    yield from latest(versions + pairing.unfinished())
