"""Finding the rate for a request, and what usage costs at it. Nothing is rounded here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from runtally.journal.events import Prices, Rate, Usage
from runtally.projections.providers import undated, vendor_of

_UNITS = ("input", "cache_read", "cache_write", "cache_write_1h", "output", "web_searches")
_STANDARD_TIERS = (None, "auto", "default", "standard", "standard_only")


class RateKey(NamedTuple):
    provider: str
    model: str
    tier: str
    region: str | None
    day: date


# Gives a list rate, or the reason that there is none.
Catalogue = Callable[[RateKey], Rate | str]


class Pricing(Struct, frozen=True, cache_hash=True):
    """The prices for one usage line and their source; or no prices, and `source` says why.

    `key` is what was looked up, and `lacking` names the units that `prices` has no price for.
    """

    prices: Prices | None
    source: str
    key: RateKey | None = None
    lacking: tuple[str, ...] = ()

    def usd(self, usage: Usage) -> Decimal | None:
        return sum(charges(usage, self.prices).values(), Decimal(0)) if self.prices else None


NOTHING_USED = Pricing(Prices(), "")


def no_catalogue(key: RateKey) -> str:
    return f"nobody lists {key.model}"


class Rates:
    """The user's own rates first, then those that a stream recorded, then the catalogue's.

    `listed` holds answers that the catalogue gave earlier, and is not asked for again.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        own: Sequence[Rate] = (),
        listed: Mapping[RateKey, Rate | str] | None = None,
    ) -> None:
        self._catalogue, self.own = catalogue, own
        self._listed = dict(listed or {})

    def find(self, key: RateKey, recorded: Sequence[Rate] = ()) -> Rate | str:
        if rate := _covering(key, self.own) or _covering(key, recorded[::-1]):
            return rate
        if key not in self._listed:
            self._listed[key] = self._catalogue(key)
        return self._listed[key]

    def bands(self, key: RateKey, recorded: Sequence[Rate] = ()) -> list[Pricing]:
        """The rate's prices for each size of context, the longest first."""
        rate = self.find(key, recorded)
        if isinstance(rate, str):
            return [Pricing(None, rate, key)]
        return [
            Pricing(band, rate.source, key, tuple(u for u in _UNITS if getattr(band, u) is None))
            for band in sorted(rate.prices, key=lambda band: -band.above_tokens)
        ] or [Pricing(None, f"{rate.source} gives {rate.model} no prices", key)]

    def price(self, key: RateKey, usage: Usage) -> Pricing:
        return band_for(usage, self.bands(key))


def key_for(
    engine: str, model: str, day: date, tier: str | None = None, region: str | None = None
) -> RateKey:
    tier = "standard" if tier is None or tier in _STANDARD_TIERS else tier
    return RateKey(vendor_of(engine) or engine, model, tier, region, day)


def amounts(usage: Usage) -> dict[str, int]:
    """How much was used of each thing that has a price, by that price's name."""
    return {
        "input": usage.input,
        "cache_read": usage.cache_read,
        "cache_write": max(usage.cache_write - usage.cache_write_1h, 0),
        "cache_write_1h": usage.cache_write_1h,
        "output": usage.output,
        "web_searches": usage.web_searches,
    }


def charges(usage: Usage, prices: Prices) -> dict[str, Decimal]:
    """Dollars for each thing that was used."""
    return {
        unit: (amount * getattr(prices, unit)).scaleb(-3 if unit == "web_searches" else -6)
        for unit, amount in amounts(usage).items()
        if amount
    }


def _covering(key: RateKey, rates: Iterable[Rate]) -> Rate | None:
    fitting = [
        rate
        for rate in rates
        if (rate.provider, rate.tier, rate.region) == (key.provider, key.tier, key.region)
        and rate.model.lower() in (key.model.lower(), undated(key.model))
        and (rate.first_day or date.min) <= key.day <= (rate.last_day or date.max)
    ]
    # A rate for the very snapshot beats one for its family.
    return max(fitting, key=lambda rate: len(rate.model), default=None)


def band_for(usage: Usage, bands: list[Pricing]) -> Pricing:
    context = usage.input + usage.cache_read + usage.cache_write
    if not (context or usage.output or usage.web_searches or usage.cache_write_1h):
        return NOTHING_USED
    if usage.audio:
        return Pricing(None, "audio tokens have no rate here", bands[0].key)
    for band in bands:
        if band.prices is None or context > band.prices.above_tokens:
            break
    for unit in band.lacking:
        if getattr(usage, unit) and amounts(usage)[unit] and band.key:
            why = f"{band.source} gives {band.key.model} no price for {unit}"
            return Pricing(None, why, band.key)
    return band
