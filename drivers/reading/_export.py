"""The exported rows for many streams, and what they leave out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date

from runtally.drivers.reading._sources import Source
from runtally.drivers.reading._survey import survey
from runtally.projections._economics import economics
from runtally.projections._export import ExportRow, export_rows
from runtally.projections._prices import Rates
from runtally.projections._tally import merge


class Export:
    """Its rows are the dispatches that `economics` counts, so a host's own are not among them."""

    def __init__(self, streams: Sequence[Source], rates: Rates, days: tuple[date, date]) -> None:
        total = merge(part.tally for part in survey(streams, rates))
        self.left_out = Counter(economics(total).left_out)
        self.rows = 0
        hosts = total.hosts_streams
        self._streams = [source for source in streams if source.stream not in hosts]
        self._rates, self._days = rates, days

    def __iter__(self) -> Iterator[ExportRow]:
        first_day, last_day = self._days
        for source in self._streams:
            for row in export_rows(source.stream, source.scan, self._rates):
                if first_day <= row.at.date() <= last_day:
                    self.rows += 1
                    yield row
