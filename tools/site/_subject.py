"""What the site shows, and what all its views share."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from datetime import date
from urllib.parse import quote, urlencode

from runtally.drivers.reading import Look, Source, look_at, sources, summarize
from runtally.journal import BadInput, Journal
from runtally.projections.audit import Bill
from runtally.projections.costs import Rates
from runtally.projections.listing import CallsBehind, Query
from runtally.projections.summary import StreamSummary
from runtally.tools.pages import Site

_KEPT_PAGES = 8


@dataclass
class Subject:
    journal: Journal
    rates: Rates
    bill: Bill | None = None
    _pages: dict[Hashable, tuple[object, str]] = field(default_factory=dict)

    def site(
        self,
        section: str,
        live: str | None = None,
        notes: Sequence[tuple[str, str]] = (),
        calls: CallsBehind | None = None,
    ) -> Site:
        to_calls = (lambda line: calls_address(calls(line))) if calls else None
        return Site(str(self.journal.root), section, to_calls, live, notes)

    def summaries(self) -> list[StreamSummary]:
        return summarize(sources(self.journal), self.rates, cache_in=self.journal)

    def kept(self, name: Hashable, streams: Sequence[Source], make: Callable[[], str]) -> str:
        """A page that is slow to make, for as long as its streams hash the same."""
        seen = [each for each, _ in look_at([Look(source.path, None) for source in streams])]
        held, page = self._pages.pop(name, (None, ""))
        self._pages[name] = seen, page if held == seen else make()
        if len(self._pages) > _KEPT_PAGES:
            del self._pages[next(iter(self._pages))]
        return self._pages[name][1]


def address(path: str, flags: Sequence[tuple[str, object]] = ()) -> str:
    return quote(path) + (f"?{urlencode(flags)}" if flags else "")


def calls_address(query: Query, page: int = 1) -> str:
    return address("/dispatches", [*query.flags(), *([("page", page)] if page > 1 else [])])


def day_in(text: str | None, default: date) -> date:
    try:
        return date.fromisoformat(text) if text else default
    except ValueError:
        raise BadInput(f"{text!r} is not a day. Write it as 2026-06-21.") from None


def page_in(text: str | None) -> int:
    if text and not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text)):
        raise BadInput(f"{text!r} is not the number of a page.")
    return int(text or 1)
