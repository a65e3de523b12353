"""Calls that more than one stream holds, as when one journal's files were copied into another."""

from collections.abc import Iterable, Mapping

from runtally.drivers.reading._sources import Source
from runtally.projections.costs import Doubled, doubles_among, fingerprints_of, repeated, standing


def doubled_calls(fingerprints: Mapping[Source, Iterable[int]]) -> list[Doubled]:
    """Only streams that share a fingerprint are read again, to see whether they share a call."""
    if len(fingerprints) < 2:
        return []
    shared = repeated((m, n) for n, marks in enumerate(fingerprints.values()) for m in marks)
    return doubles_among(
        (source.stream, call)
        for source, marks in fingerprints.items()
        if shared and not shared.isdisjoint(marks)
        for call in standing(source.scan)
        if not shared.isdisjoint(fingerprints_of(call.ended))
    )
