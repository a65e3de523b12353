"""Choosing dispatches for a list: by day, model, provider, label, class, run or id."""

from collections.abc import Iterator
from datetime import date
from typing import Literal

from msgspec import Struct

from runtally.projections.costs import DispatchClass, PricedDispatch, Rules
from runtally.projections.providers import vendor_of
from runtally.projections.runs import split_part

Order = Literal["time", "cost"]


class Query(Struct, frozen=True, kw_only=True):
    """A dispatch must fit all that is given. A label is NAME=VALUE.

    `id` is a dispatch's, its request's or its response's.
    """

    first_day: date = date.min
    last_day: date = date.max
    model: str | None = None
    provider: str | None = None
    labels: tuple[str, ...] = ()
    kind: DispatchClass | None = None
    run: str | None = None
    id: str | None = None
    sort: Order = "time"

    def terms(self) -> Iterator[str]:
        """Those that a fitting dispatch has among its `terms_of`."""
        named = {"model": self.model, "provider": self.provider, "class": self.kind}
        yield from (f"{name} {value.lower()}" for name, value in named.items() if value)
        yield from (f"label {label}" for label in self.labels)
        if self.run:
            yield f"run {split_part(self.run)[0]}"

    def flags(self) -> list[tuple[str, str]]:
        """As `runtally dispatches` and the site's addresses spell it."""
        given = [
            ("from", self.first_day != date.min and self.first_day),
            ("to", self.last_day != date.max and self.last_day),
            ("provider", self.provider),
            ("model", self.model),
            *(("label", label) for label in self.labels),
            ("class", self.kind),
            ("run", self.run),
            ("id", self.id),
            ("sort", self.sort != "time" and self.sort),
        ]
        return [(name, str(value)) for name, value in given if value]


def calls_behind(day: date, provider: str | None, model: str | None, request: str | None) -> Query:
    """Those of a bill's line, the dearest first."""
    if request:  # It may be billed on another day than it was made.
        return Query(id=request)
    return Query(first_day=day, last_day=day, provider=provider, model=model, sort="cost")


def terms_of(run: str, dispatch: PricedDispatch, rules: Rules) -> list[str]:
    """A model and a provider go by the journal's names and by those of a bill's lines."""
    started, engine = dispatch.started, dispatch.started.engine
    served = [dispatch.model(usage) for usage in dispatch.ended.usage] or [dispatch.model(None)]
    models = (*served, *(rules.billed_name(engine, model) for model in served))
    providers = engine, vendor_of(engine), rules.biller(engine, started.billing, ())
    return sorted(
        {
            *(f"model {model.lower()}" for model in models),
            *(f"provider {name.lower()}" for name in providers if name),
            *(f"label {name}={value}" for name, value in (started.labels or {}).items()),
            f"class {dispatch.kind}",
            f"run {split_part(run)[0]}",
        }
    )
