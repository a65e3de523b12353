"""Choosing dispatches for a list, and the choice that gives the calls behind a bill's line."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal.events import Coverage
from runtally.projections.audit import DayTotals, ReconciledLine, Reconciliation
from runtally.projections.costs import DispatchClass, PricedDispatch, Rules
from runtally.projections.labels import split_label
from runtally.projections.providers import vendor_of

Order = Literal["time", "cost"]
EXACTLY, NO_ID = "=", "none"
# Whose lines a call in a cloud belongs on depends on which bills are at hand.
_BILLS = [
    (),
    *(
        [Coverage(provider=name, first_day=date.min, last_day=date.max)]
        for name in ("cloud", "google")
    ),
]


class Query(Struct, frozen=True, kw_only=True):
    """A dispatch must fit all that is given, as docs/economics.md says of the flags."""

    first_day: date = date.min
    last_day: date = date.max
    model: str | None = None
    provider: str | None = None
    billed_by: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    kind: DispatchClass | None = None
    run: str | None = None
    id: str | None = None
    sort: Order = "time"

    def fits(self, terms: Sequence[str]) -> bool:
        """By a dispatch's `terms_of`. Days, runs and ids are not among them."""
        return all(not wanted.isdisjoint(terms) for wanted in self._choices(terms))

    def _choices(self, terms: Sequence[str]) -> Iterator[set[str]]:
        named = {"model": self.model, "provider": self.provider, "class": self.kind}
        for name, value in named.items():
            if value:
                yield {f"{name} {value if value.startswith(EXACTLY) else value.lower()}"}
        if self.billed_by:
            yield {f"biller {name.lower()}" for name in self.billed_by}
        values = defaultdict(set)
        for label in self.labels:
            values[f"label {label.partition('=')[0]}="].add(f"label {label}")
        for unset, wanted in values.items():
            if unset not in wanted or any(term.startswith(unset) for term in terms):
                yield wanted

    def flags(self) -> list[tuple[str, str]]:
        """As `runtally dispatches` and the site's addresses spell it."""
        given = [
            ("from", self.first_day != date.min and self.first_day),
            ("to", self.last_day != date.max and self.last_day),
            ("provider", self.provider),
            *(("billed-by", name) for name in self.billed_by),
            ("model", self.model),
            *(("label", label) for label in self.labels),
            ("class", self.kind),
            ("run", self.run),
            ("id", self.id),
            ("sort", self.sort != "time" and self.sort),
        ]
        return [(name, str(value)) for name, value in given if value]


def label_filter(pair: str) -> str:
    """NAME=VALUE, or NAME= for having none. Raises ValueError."""
    return "=".join(split_label(pair))


def terms_of(dispatch: PricedDispatch, rules: Rules) -> list[str]:
    """A model goes by the journal's name and by that of a bill's lines."""
    started, engine = dispatch.started, dispatch.started.engine
    served = [dispatch.model(usage) for usage in dispatch.ended.usage] or [dispatch.model(None)]
    models = (*served, *(rules.billed_name(engine, model) for model in served))
    return sorted(
        {
            *(f"model {model.lower()}" for model in models),
            *(f"model {EXACTLY}{model}" for model in served),
            *(f"provider {name.lower()}" for name in (engine, vendor_of(engine)) if name),
            *(f"biller {rules.biller(engine, started.billing, each).lower()}" for each in _BILLS),
            *(f"label {name}={value}" for name, value in (started.labels or {}).items()),
            f"class {dispatch.kind}",
        }
    )


class CallsBehind:
    """The query for a line or a day of a reconciliation. `labels` keep other owners' calls out."""

    def __init__(self, view: Reconciliation, labels: Sequence[str] = ()) -> None:
        self._labels = tuple(labels)
        self._providers = tuple(sorted({line.provider for line in view.lines}))
        self._by_request = {(line.provider, line.day) for line in view.lines if line.request_id}

    def __call__(self, line: ReconciledLine | DayTotals) -> Query:
        day = Query(first_day=line.day, last_day=line.day, labels=self._labels, sort="cost")
        if isinstance(line, DayTotals):
            return replace(day, billed_by=self._providers)
        if line.request_id:  # It may be billed on another day than it was made.
            return Query(id=line.request_id)
        rest = NO_ID if (line.provider, line.day) in self._by_request else None
        return replace(day, billed_by=(line.provider,), model=line.model, id=rest)
