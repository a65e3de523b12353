"""A model's rate, and where it comes from."""

from collections.abc import Iterator
from datetime import date

from rich.console import Group, RenderableType

from runtally.drivers.prices import CatalogueData
from runtally.journal.events import Rate
from runtally.projections.costs import FIELDS, RateKey, is_tokens, price_of
from runtally.projections.wording import counted
from runtally.tools.output import decimal_text
from runtally.tools.views.terminal import Cell, facts, heading, table, text


def rate_view(
    key: RateKey, rate: Rate | str, dated: date | None, age_days: int | None
) -> RenderableType:
    when = f"{key.day} {key.half_hour:%H:%M} UTC" if key.half_hour else str(key.day)
    asked = [key.provider, f"{key.tier} tier", *([f"region {key.region}"] if key.region else ())]
    rows: list[tuple[Cell, Cell]] = [("For", ", ".join([*asked, when]))]
    if isinstance(rate, str):
        rows.append(("Unpriced", text(rate, "warning")))
    else:
        rows.append(("Source", rate.source))
        if rate.caveat:
            rows.append(("At least", text(rate.caveat, "warning")))
    if dated and age_days is not None:
        age = f"{counted(age_days, 'day')} (as of {dated}); `runtally prices update` renews it"
        rows.append(("Age", age))
    prices = [] if isinstance(rate, str) else [heading("In US dollars"), _prices(rate)]
    return Group(text(key.model, "bold"), facts(rows), *prices)


def _prices(rate: Rate) -> RenderableType:
    bands = sorted(rate.prices, key=lambda band: band.above_tokens)

    def rows() -> Iterator[list[str]]:
        for unit in dict.fromkeys((*FIELDS, *(u for band in bands for u in band.details or ()))):
            prices = [price_of(unit, band) for band in bands]
            if any(price is not None for price in prices):
                figures = ("none" if p is None else decimal_text(p.normalize()) for p in prices)
                yield [unit, "million tokens" if is_tokens(unit) else "thousand", *figures]

    sizes = (f">above {b.above_tokens:,} tokens" if b.above_tokens else ">price" for b in bands)
    return table(("unit", "=for each", *sizes), rows())


def updated_view(data: CatalogueData, models: int) -> str:
    return f"Fetched prices for {counted(models, 'model')}. Commands now use the {data.source}."
