"""Whether two records are of one call, and which of them says more.

A response id is not enough to go by: a relay may give every call the same one.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from enum import IntEnum
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from runtally.journal import Entry
from runtally.journal.events import DispatchCorrected, DispatchEnded
from runtally.projections.costs._dispatches import Dispatch
from runtally.projections.costs._units import tokens_in

ROW_PREFIX = "i_"  # of the id of a dispatch that was imported
_PROVIDERS_IDS = ("msg_", "resp_", "chatcmpl-", "gen-")
_UNIQUE_ID_CHARS = 16
_NEAR = timedelta(minutes=10)
_OPENING_TOKENS = 10  # A stream's first event counts no more output than this.
_BUCKETS = 256
_MOST_COMPARED = 50  # of the calls that share a relay's one id


def looks_unique(response_id: str | None) -> bool:
    """An id such as `call-1` is the logger's own, and another log may use it for another call."""
    name = response_id or ""
    return len(name) >= _UNIQUE_ID_CHARS or name.startswith(_PROVIDERS_IDS)


def is_imported(dispatch: Dispatch) -> bool:
    return dispatch.started.dispatch_id.startswith(ROW_PREFIX)


def is_total(dispatch: Dispatch) -> bool:
    """Whether it is the sum of an agent's session."""
    return any(line.summed for line in dispatch.ended.usage)


def shape_of(dispatch: Dispatch) -> str | None:
    """Two records with one shape, made at about the same time, are likely of one call."""
    sent = _prompt(dispatch.ended)
    return f"{sent} {_output(dispatch.ended)}" if sent else None


class Likeness(IntEnum):
    SEPARATE = 0
    LIKELY = 1
    SAME = 2


def likeness(a: Dispatch, b: Dispatch) -> Likeness:
    """Whether two dispatches that have one response id are records of one call."""
    if not (is_imported(a) or is_imported(b)):  # Each was seen to leave.
        return Likeness.SEPARATE
    less, more = sorted((a.ended, b.ended), key=_fullness)
    if is_total(a) and is_total(b):
        # A total's last line is its latest turn. A session that began again has no room for more.
        before = replace(more, usage=more.usage[:-1] or more.usage)
        goes_on = _prompt(less) in (0, _prompt(more)) or _prompt(less) <= _prompt(before)
        return Likeness.SAME if goes_on or not less.usage_final else Likeness.SEPARATE
    # Ollama's ids are chatcmpl- and three digits, so only a long one is taken to be random.
    random = len(less.response_id or "") >= _UNIQUE_ID_CHARS
    captured, near = not (is_imported(a) and is_imported(b)), abs(a.at - b.at) <= _NEAR
    two_answers = less.stop_reason and more.stop_reason and _output(less) != _output(more)
    if _prompt(less) == _prompt(more):
        if random:  # A copy may have a later time, and a snapshot a stop reason, but not both.
            same = captured or near or not two_answers
        else:
            same = captured or (near and not two_answers)
        return Likeness.SAME if same else Likeness.SEPARATE
    if not _prompt(less):  # a record with no counts yet
        likely = random or captured or (near and less.outcome == "completed")
    else:
        # A prompt grows in mid-response only as server tools run, or from its opening counts.
        opening = _output(less) <= _OPENING_TOKENS < _output(more) and not less.stop_reason
        tools = len(more.usage) > 1 or any(line.web_searches or line.details for line in more.usage)
        likely = random and (captured or (near and (opening or tools) and not two_answers))
    return Likeness.LIKELY if likely else Likeness.SEPARATE


def says_more(new: Dispatch, held: Dispatch) -> bool:
    """The fullest snapshot of a response wins, but no log overrules a measured capture."""
    if not is_imported(held):
        return held.kind != "measured" and new.ended.usage_final
    return _fullness(new.ended) > _fullness(held.ended)


def _fullness(ended: DispatchEnded) -> tuple[int, ...]:
    """One order for all records of a response, so that it does not matter which comes first."""
    lines = ended.usage
    return (
        sum(map(tokens_in, lines)),
        sum(line.web_searches + len(line.details or ()) + len(line.caveats) for line in lines),
        sum(line.cache_read + line.cache_write + line.cache_write_1h for line in lines),
        sum(line.unbilled for line in lines),
        ended.usage_final,
        ended.reported_usd is not None,
        bool(ended.tier) + bool(ended.region),
        ended.outcome == "error",
    )


def _output(ended: DispatchEnded) -> int:
    return sum(line.output for line in ended.usage)


def _prompt(ended: DispatchEnded) -> int:
    return sum(map(tokens_in, ended.usage)) - _output(ended)


class Doubled(NamedTuple):
    """Calls in `stream` that `first` holds too."""

    stream: str
    first: str
    dispatch_ids: list[str]

    @property
    def words(self) -> str:
        ids, more = self.dispatch_ids[:3], len(self.dispatch_ids) - 3
        named = ", ".join(ids) + (f" and {more:,} more" if more > 0 else "")
        return f"calls in {self.stream} are also in {self.first}, so they count twice: {named}"


class Fingerprints:
    """A fold that keeps eight bytes for each id by which a call might be found in two streams."""

    def __init__(self) -> None:
        self.found = array("q")

    def step(self, entry: Entry) -> None:
        ended = entry.after if isinstance(entry, DispatchCorrected) else entry
        if isinstance(ended, DispatchEnded):
            self.found.extend(fingerprints_of(ended))

    def join(self, other: "Fingerprints") -> None:
        self.found += other.found


def fingerprint(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), signed=True)


def fingerprints_of(ended: DispatchEnded) -> list[int]:
    names = ended.dispatch_id, ended.response_id
    return [fingerprint(name) for name in names if name and looks_unique(name)]


def repeated(marks: Iterable[tuple[int, int]]) -> set[int]:
    """The fingerprints that have more than one owner. Each comes with the number of its owner."""
    # Bucket by bucket, since a set of them all would take ten times the memory.
    buckets = [(array("q"), array("I")) for _ in range(_BUCKETS)]
    for mark, owner in marks:
        some, owners = buckets[mark % _BUCKETS]
        some.append(mark)
        owners.append(owner)
    found = set[int]()
    for some, owners in buckets:
        if len(set(some)) < len(some):
            first: dict[int, int] = {}
            found.update(
                m for m, o in zip(some, owners, strict=True) if first.setdefault(m, o) != o
            )
    return found


def doubles_among(calls: Iterable[tuple[str, Dispatch]]) -> list[Doubled]:
    """Give it each suspect with its stream. It holds them all."""
    earlier: dict[int, dict[tuple[str, int], Dispatch]] = defaultdict(dict)
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for stream, call in calls:
        name, marks = call.started.dispatch_id, fingerprints_of(call.ended)
        alike = (pair for mark in marks for pair in islice(earlier[mark].items(), _MOST_COMPARED))
        for (first, _), other in alike:
            if first != stream and (
                other.started.dispatch_id == name or likeness(other, call) is Likeness.SAME
            ):
                found[stream, first].append(name)
                break
        for mark in marks:
            earlier[mark][stream, _prompt(call.ended)] = call
    return [Doubled(stream, first, names) for (stream, first), names in found.items()]
