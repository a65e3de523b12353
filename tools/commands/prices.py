from datetime import UTC, date, datetime

import click

from runtally.drivers.prices import catalogue_edition, update_catalogue
from runtally.projections.costs import Rates
from runtally.projections.providers import UNKNOWN, engine_named, engine_serving
from runtally.tools import options
from runtally.tools.output import Result, exit_if
from runtally.tools.views.prices import rate_view, updated_view


@click.command("prices")
@click.argument("model", metavar="MODEL|update")
@click.option("--engine", metavar="NAME", help="Who bills. Default: as the model's name shows.")
@click.option("--tier", metavar="TIER", help="A service tier, such as batch.")
@click.option("--region", metavar="NAME", help="A region that has its own prices, such as eu.")
@click.option("--day", type=options.time, metavar="YYYY-MM-DD", help="A day or time. Default: now.")
@options.rates
@click.option("--url", metavar="URL", help="With `update`: a mirror of the catalogue's data.")
@options.only_json
def command(
    model: str,
    engine: str | None,
    tier: str | None,
    region: str | None,
    day: datetime | None,
    rates: Rates,
    url: str | None,
) -> Result:
    """Show a model's rate, or fetch newer list prices.

    `runtally prices MODEL` shows the rate, its source and its age, and exits 1 if there is none.
    `runtally prices update` fetches the catalogue's current data, for all your later commands.
    Nothing else ever fetches prices.
    """
    now = datetime.now(UTC)
    if model == "update":
        data = update_catalogue(url)
        models = sum(len(provider.models) for provider in data.providers)
        return Result({"source": data.source, "models": models}, lambda: updated_view(data, models))
    if url:
        raise click.UsageError("--url is for `runtally prices update`.")
    engine = engine_named(engine) if engine else engine_serving(model) or UNKNOWN
    key = rates.rules.key(engine, model, day or now, tier, region)
    rate = rates.find(key)
    dated: date | None = None if rate in rates.own else catalogue_edition().dated
    age_days = (now.date() - dated).days if dated else None
    unpriced = isinstance(rate, str)
    document = {
        "rate": None if unpriced else rate,
        "reason": rate if unpriced else None,
        "as_of": dated,
        "age_days": age_days,
    }
    return Result(document, lambda: rate_view(key, rate, dated, age_days), exit_if(no=unpriced))
