"""What every sum over one stream carries: the lines that it lacks, and who paid for what."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from msgspec import Struct, field

from runtally.journal import ADMISSIONS
from runtally.journal.events import DownloadStarted
from runtally.projections.fold import CAUSES, omission


class Omission(NamedTuple):
    """Lines of a stream that no total includes: `damaged`, `unknown` or `lost`."""

    stream: str
    cause: str


class StreamSums(Struct, kw_only=True):
    """`hosts_streams` are the runs that this stream says were played, and paid for, by a host."""

    stream: str = ""
    omissions: dict[Omission, int] = field(default_factory=dict)
    hosts_streams: tuple[str, ...] = ()

    def note(self, entry: object) -> None:
        if omitted := omission(entry):
            key = Omission(self.stream, omitted[0])
            self.omissions[key] = self.omissions.get(key, 0) + omitted[1]
        elif isinstance(entry, DownloadStarted) and ADMISSIONS.holds(self.stream):
            self.hosts_streams = tuple(head.stream for head in entry.heads)

    def absorb(self, parts: Iterable["S"]) -> list["S"]:
        """Add what the parts have in common, and give those whose dispatches count."""
        parts = list(parts)
        for part in parts:
            self.omissions |= part.omissions
        return ours(parts)

    @property
    def left_out(self) -> dict[str, int]:
        lines = Counter(dict.fromkeys(CAUSES, 0))
        for (_, cause), count in self.omissions.items():
            lines[cause] += max(count, 0)
        return dict(lines)

    @property
    def partial(self) -> set[str]:
        """The streams that lack lines, and so may lack dispatches."""
        return {stream for (stream, _), lines in self.omissions.items() if lines > 0}


S = TypeVar("S", bound=StreamSums)


def ours(parts: Sequence[S]) -> list[S]:
    """Without the runs that a host played: its charge stands for the calls that it paid for."""
    hosts = {stream for part in parts for stream in part.hosts_streams}
    return [part for part in parts if part.stream not in hosts]
