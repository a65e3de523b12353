"""Calls that more than one stream holds, as when one journal's files were copied into another."""

from collections import Counter
from collections.abc import Iterable, Mapping

from runtally.drivers.reading._sources import Source
from runtally.projections.costs import Doubled, doubles_among, fingerprints_of, standing


def doubled_calls(fingerprints: Mapping[Source, Iterable[int]]) -> list[Doubled]:
    """Only streams that share a fingerprint are read again, to see whether they share a call."""
    if len(fingerprints) < 2:
        return []
    streams = Counter(mark for marks in fingerprints.values() for mark in set(marks))
    shared = {mark for mark, count in streams.items() if count > 1}
    return doubles_among(
        (source.stream, call)
        for source, marks in fingerprints.items()
        if not shared.isdisjoint(marks)
        for call in standing(source.scan)
        if not shared.isdisjoint(fingerprints_of(call.ended))
    )
