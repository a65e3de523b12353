"""Which spans of a trace are calls. A span often repeats the usage of those below it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from runtally.drivers.imports._rows import LogRow
from runtally.drivers.logs import Link

ALONE = (
    "For {calls}, the span sums a whole task and no call below it is in its file. If another "
    "file holds those calls, they count twice: join the files, and import that in their place."
)
_MORE = "its span counts more tokens than the calls below it, so some of those are missing"


class SpanTree:
    """Holds a file's spans to its end, since a parent may come before its children or after."""

    def __init__(self) -> None:
        self._parents: dict[Hashable, Hashable] = {}
        self._calls: dict[Hashable, tuple[Link, LogRow]] = {}
        self._copies: list[LogRow] = []

    def add(self, link: Link, row: LogRow | None = None) -> None:
        self._parents[link.span] = link.parent
        if row:
            if earlier := self._calls.get(link.span):  # It was exported again, maybe fuller.
                self._copies.append(LogRow(earlier[1].line))
            if not earlier or _output(row) is not None:
                self._calls[link.span] = link, row

    def rows(self) -> Iterator[LogRow]:
        above = {span: self._above(span) for span in self._calls}
        below: dict[Hashable, list[int | None]] = defaultdict(list)
        verdicts: dict[Hashable, LogRow] = {}
        for span in sorted(above, key=lambda span: -len(above[span])):
            row = verdicts[span] = _judged(*self._calls[span], below.pop(span, []))
            for ancestor in above[span] if row.call else ():
                below[ancestor].append(_output(row))
        for span in self._calls:
            row = verdicts[span]
            # A client's span with no counts, inside the span that has them, is the same call.
            bare = row.call and _output(row) is None and row.call.ended.outcome == "completed"
            inside = any(_output(verdicts[each]) is not None for each in above[span][:1])
            yield LogRow(row.line) if bare and inside else row
        yield from self._copies

    def _above(self, span: Hashable) -> list[Hashable]:
        """The spans with a call's fields that it is inside, the nearest first."""
        path = {span: None}
        while (span := self._parents.get(span)) is not None and span not in path:
            path[span] = None
        return [each for each in list(path)[1:] if each in self._calls]


def _judged(link: Link, row: LogRow, below: list[int | None]) -> LogRow:
    """By output, since instruments differ on whether the input holds the cache."""
    own, counted = _output(row), [each for each in below if each is not None]
    if own is None:
        return LogRow(row.line) if below else row
    if not counted:
        return row._replace(doubt=ALONE) if link.sums and not below else row
    if own == sum(counted) or own in counted or (link.sums and own < sum(counted)):
        return LogRow(row.line)
    return LogRow(row.line, row.digest, problem=_MORE) if link.sums else row


def _output(row: LogRow) -> int | None:
    usage = row.call.ended.usage if row.call else ()
    return sum(line.output for line in usage) if usage else None
