"""Which dispatches a bill is about."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

from runtally.journal.events import Coverage, DispatchStarted, Filter

# The filters that a label of the same name answers to.
_LABELLED = ("key", "workspace", "project")


class Scope(NamedTuple):
    """`label` is the one by which the bill is to be split, if any."""

    covers: Sequence[Coverage]
    filters: Sequence[Filter] = ()
    label: str | None = None

    def other_owner(self, started: DispatchStarted) -> str | None:
        """The filter that its labels fail, such as `key`. One with no such label fails none."""
        for field in _LABELLED if started.labels and self.filters else ():
            value = (started.labels or {}).get(field)
            wanted = [(f.value, *f.aliases) for f in self.filters if f.field == field]
            names = {name.casefold() for names in wanted for name in names}
            if value and names and value.casefold() not in names:
                return field
        return None


def covering(covers: Iterable[Coverage], provider: str, day: date) -> list[Coverage]:
    return [c for c in covers if c.provider == provider and c.first_day <= day <= c.last_day]
