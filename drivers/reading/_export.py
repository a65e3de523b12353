"""The dispatches to export from many streams, and what they leave out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date

from runtally.drivers.reading._sources import Source
from runtally.drivers.reading._workers import each_stream
from runtally.projections.costs import (
    Corrections,
    Exported,
    Rates,
    StreamSums,
    exported,
    priced,
)
from runtally.projections.fold import fold


class Export:
    """The dispatches that `economics` counts.

    It reads twice: a correction can follow its dispatch at any distance, and a row that has been
    written cannot be taken back.
    """

    def __init__(self, streams: Sequence[Source], rates: Rates, days: tuple[date, date]) -> None:
        total = StreamSums()
        self._parts = total.absorb(each_stream(_corrections, streams))
        self._sources = {source.stream: source for source in streams}
        self._rates, self._days = rates, days
        self.left_out = Counter(total.left_out)
        self.unknown = 0  # of the dispatches so far, those whose cost is unknown

    def __iter__(self) -> Iterator[Exported]:
        first_day, last_day = self._days
        for part in self._parts:
            items = priced(self._sources[part.stream].scan(), self._rates)
            for each in exported(part, items):
                if first_day <= each.dispatch.day <= last_day:
                    self.unknown += each.dispatch.cost.usd is None
                    yield each


def _corrections(source: Source) -> Corrections:
    return fold(source.scan(), Corrections(stream=source.stream))
