"""The exported rows for many streams, and what they leave out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date

from runtally.drivers.reading._sources import Source
from runtally.drivers.reading._summaries import summarize
from runtally.projections.costs import ExportRow, Rates, economics, export_rows, merge_tallies


class ExportedRows:
    """Its rows are the dispatches that `economics` counts, so a host's own are not among them."""

    def __init__(self, streams: Sequence[Source], rates: Rates, days: tuple[date, date]) -> None:
        total = merge_tallies(part.tally for part in summarize(streams, rates))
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
