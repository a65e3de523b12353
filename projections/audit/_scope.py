"""Which dispatches a bill is about."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from runtally.journal.events import Coverage, Filter
from runtally.projections.costs import DAY, ByRequest, TallyRow

# The filters that a label of the same name answers to.
FILTERED_LABELS = ("key", "workspace", "project")


class Scope(NamedTuple):
    """`label` is the one by which the bill is to be split, if any."""

    covers: Sequence[Coverage]
    filters: Sequence[Filter] = ()
    label: str | None = None

    @property
    def by_request(self) -> ByRequest | None:
        if not (covers := [cover for cover in self.covers if cover.by_request]):
            return None
        first, last = min(c.first_day for c in covers), max(c.last_day for c in covers)
        return ByRequest(tuple(sorted({c.provider for c in covers})), first - DAY, last + DAY)

    def other_owner(self, labels: Mapping[str, str]) -> str | None:
        """The filter that a call's labels fail, such as `key`. With no such label it fails none."""
        for field in FILTERED_LABELS if labels and self.filters else ():
            if _is_anothers(labels.get(field), tuple(f for f in self.filters if f.field == field)):
                return field
        return None

    def own_labels(self, rows: Iterable[TallyRow]) -> list[str]:
        """Where some calls are other owners', the rest's NAME=VALUE, and NAME= for having none."""
        found = {pair for row in rows for pair in row.labels}
        theirs = {pair for pair in found if self.other_owner(dict([pair]))}
        names = {name for name, _ in theirs}
        ours = (pair for pair in found - theirs if pair[0] in names)
        return sorted({*map("=".join, ours), *(f"{name}=" for name in names)})


@lru_cache(maxsize=4096)
def _is_anothers(value: str | None, filters: tuple[Filter, ...]) -> bool:
    """A log's `project` may be a folder and its `key` a proxy's, so the bill's names decide."""
    ours = {name.casefold() for each in filters for name in (each.value, *each.aliases)}
    theirs = {name.casefold() for each in filters for name in each.others} - ours
    if not value or not ours or value.casefold() in ours:
        return False
    return value.casefold() in theirs or not theirs


def covering(covers: Iterable[Coverage], provider: str, day: date) -> list[Coverage]:
    return [c for c in covers if c.provider == provider and c.first_day <= day <= c.last_day]
