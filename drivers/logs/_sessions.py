"""An agent's output sums a session's calls, and does not list them."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from runtally.drivers.logs._reader import Logged
from runtally.drivers.usage import Reading
from runtally.journal.events import Usage

NOTHING = Usage(input=0, cache_read=0, cache_write=0, output=0)
_CLASSES = ("input", "cache_read", "cache_write", "output")
_PARTS = ("cache_write_1h", "web_searches")


def session_total(session: str | None, time: object, reading: Reading) -> Logged:
    """All of a session's totals have one id, so that a later one replaces an earlier one."""
    reading.response_id = session and total_id(session)
    reading.usage = tuple(
        replace(line, model=line.model or reading.model, summed=True) for line in reading.usage
    )
    return Logged(time, reading, session=session)


def total_id(session: str) -> str:
    return f"total-of-session-{session}"


def plus(lines: Iterable[Usage]) -> Usage:
    some = list(lines)
    sums: dict[str, Any] = {n: sum(getattr(u, n) for u in some) for n in (*_CLASSES, *_PARTS)}
    return replace(some[0], **sums, reasoning=None)


def minus(whole: Usage, part: Usage) -> Usage | None:
    """None if the part does not fit in the whole."""
    left: dict[str, Any] = {n: getattr(whole, n) - getattr(part, n) for n in (*_CLASSES, *_PARTS)}
    if any(left[name] < 0 for name in _CLASSES):
        return None
    return replace(whole, **{name: max(n, 0) for name, n in left.items()}, reasoning=None)
