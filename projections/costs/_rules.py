"""The rules that take a dispatch to its rate, its prices and its line on a bill.

A close records their version and is always reproduced under it. So a change here that moves any
figure needs a new version, and the old behaviour must be kept in `projections/audit/_old_rules.py`.
"""

from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal.events import Coverage, DispatchStarted, Prices, Rate, Usage
from runtally.projections import providers
from runtally.projections.costs._units import amounts, charges, price_of


class RateKey(NamedTuple):
    """`half_hour` is set only for a vendor that prices by the time of day."""

    provider: str
    model: str
    tier: str
    region: str | None
    day: date
    half_hour: time | None = None


class Pricing(Struct, frozen=True, eq=False):
    """The prices for one usage line and their source; or no prices, and `source` says why.

    `key` is what was looked up, and `lacking` names the fields that `prices` has no price for.
    A `caveat` says why the cost is only a floor.
    """

    prices: Prices | None
    source: str
    key: RateKey | None = None
    lacking: tuple[str, ...] = ()
    caveat: str | None = None

    def usd(self, usage: Usage) -> Decimal | None:
        return sum(charges(usage, self.prices).values(), Decimal(0)) if self.prices else None


NOTHING_USED = Pricing(Prices(), "")
SUMMED = "it sums several calls, and any with a long prompt cost more"
STATED = Pricing(Prices(), "the charge stated in each response")


class Rules:
    version = 2

    def key(
        self, engine: str, model: str, at: datetime, tier: str | None, region: str | None
    ) -> RateKey:
        vendor, half_hour = providers.seller_of(engine), None
        if providers.terms_of(engine).by_time_of_day:
            half_hour = time(at.hour, at.minute // 30 * 30)
        region = region.lower() if region else None
        return RateKey(vendor, model, providers.tier_name(tier), region, at.date(), half_hour)

    def priced_model(self, started: DispatchStarted, served: str) -> str:
        asked = started.model
        if asked and providers.terms_of(started.engine).bills_model_asked_for:
            same = providers.model_name(asked) == providers.model_name(served)
            return asked if same or "application-inference-profile" in asked else served
        return served

    def covers(self, rate: Rate, key: RateKey) -> bool:
        """Apart from its days. At an unknown host, a rate is known by its model alone."""
        vendor = providers.vendor_of(key.provider)
        sold = rate.provider == vendor or providers.seller_of(rate.provider) == key.provider
        own = providers.bare_name(providers.own_name(key.provider, key.model))
        names = (key.model.lower(), providers.undated(key.model), own, providers.undated(own))
        return (
            (key.provider == providers.UNKNOWN_HOST or sold)
            and (rate.tier, rate.region) == (key.tier, key.region)
            and rate.half_hour in (None, key.half_hour)
            and rate.model.lower() in (*names, providers.model_name(own))
        )

    def states_charge(self, engine: str) -> bool:
        return providers.terms_of(engine).charge_field is not None

    def pricing(self, usage: Usage, bands: list[Pricing]) -> Pricing:
        """`bands` is a rate's prices for each size of context, the longest first."""
        context = usage.input + usage.cache_read + usage.cache_write
        rare = usage.details or usage.caveats or usage.audio
        used = context or usage.output or usage.web_searches or usage.cache_write_1h or rare
        if usage.unbilled or not used:
            return with_caveats(NOTHING_USED, usage)
        if usage.summed:  # Any of its calls may have been long, or none.
            steps = (band.prices.above_tokens for band in bands[:-1] if band.prices)
            doubt = [SUMMED] if any(context > step for step in steps) else []
            return _in_detail(replace(usage, caveats=(*usage.caveats, *doubt)), bands[-1])
        for band in bands:
            if band.prices is None or context > band.prices.above_tokens:
                break
        if rare:
            return _in_detail(usage, band)
        for unit in band.lacking:
            if getattr(usage, unit):
                return _in_detail(usage, band)
        return band

    def biller(self, engine: str, billing: str | None, covers: Sequence[Coverage]) -> str:
        """Whose lines a dispatch belongs on. All clouds but Google's share those of `cloud`."""
        provider = providers.provider_named(engine)
        vendor = provider.vendor if provider else f"engine {engine}"
        in_cloud = bool(provider and provider.is_cloud)
        if provider is providers.SIMULATED:
            return vendor
        if billing == "subscription":
            return billing
        if vendor == "google":
            # Its bill has a service for Vertex and another for Gemini's own API.
            service = "vertex" if in_cloud or billing == "cloud" else "gemini"
            named = [cover.clouds for cover in covers if cover.provider == vendor]
            return (
                service if named and all(each and service not in each for each in named) else vendor
            )
        if not (in_cloud or billing == "cloud"):
            return vendor
        clouds = [cover.clouds for cover in covers if cover.provider == "cloud"]
        if in_cloud:
            return "cloud" if any(vendor in named or not named for named in clouds) else vendor
        # The journal does not say which cloud, and Google's serves Claude too.
        in_google = vendor == "anthropic" and any(cover.provider == "google" for cover in covers)
        return "google" if in_google and not clouds else "cloud"

    def billed_name(self, engine: str, model: str) -> str:
        return providers.model_name(providers.own_name(engine, model))

    def explained_name(self, provider: str, model: str) -> str:
        """An explanation holds a line's name as the rules of its day spelled it."""
        return self.billed_name(provider, model)


RULES = Rules()


def with_caveats(pricing: Pricing, usage: Usage, *more: str) -> Pricing:
    caveats = (*usage.caveats, *more)
    return _variant(pricing, "; ".join(caveats)) if caveats else pricing


def _in_detail(usage: Usage, band: Pricing) -> Pricing:
    if band.prices is None or band.key is None:
        return band
    used = [unit for unit, amount in amounts(usage).items() if amount]
    lacking = [unit for unit in used if price_of(unit, band.prices) is None]
    if usage.audio and not any(unit.endswith("audio") for unit in used):
        return _unpriced(band, "its usage does not say which tokens were audio")
    why = f"the rate for {band.key.model} has no price for {', '.join(lacking)}"
    if used and lacking == used:
        return _unpriced(band, why)
    return with_caveats(band, usage, why) if lacking else with_caveats(band, usage)


# Sums are kept for each `Pricing`, so the same reason must give the same object.
@lru_cache(maxsize=4096)
def _variant(pricing: Pricing, caveat: str) -> Pricing:
    return replace(pricing, caveat=f"{caveat}; {pricing.caveat}" if pricing.caveat else caveat)


@lru_cache(maxsize=4096)
def _unpriced(band: Pricing, why: str) -> Pricing:
    return Pricing(None, why, band.key)
