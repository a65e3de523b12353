"""Finding the rate for a request, and what usage costs at it. Nothing is rounded here."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from runtally.journal.events import Prices, Rate, RateRecorded, Usage
from runtally.projections.costs._dispatches import Dispatch
from runtally.projections.providers import undated, vendor_of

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
    """The prices for one usage line and their source; or no prices, and `source` says why."""

    prices: Prices | None
    source: str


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


class Pricer:
    """Prices one stream's dispatches. It looks a rate up once for each model, day and tier."""

    def __init__(self, rates: Rates) -> None:
        self._rates = rates
        self._recorded: list[Rate] = []
        self._recorded_seqs: list[int] = []
        self._bands: dict[tuple[RateKey, int], list[Pricing]] = {}
        self._thresholds = [-1]

    def record(self, event: RateRecorded) -> None:
        self._recorded.append(event.rate)
        self._recorded_seqs.append(event.seq)

    def rates_version(self, dispatch: Dispatch) -> int:
        """How many rates had been recorded when it ended, or with no end, when it started.

        So a later rate changes neither its cost nor what a correction takes back.
        """
        if not self._recorded:
            return 0
        seq = dispatch.ended.seq or dispatch.started.seq
        return bisect_left(self._recorded_seqs, seq) if seq else len(self._recorded)

    def price(self, dispatch: Dispatch, usage: Usage) -> Pricing:
        return self.price_at(rate_key(dispatch, usage), usage, self.rates_version(dispatch))

    def price_at(self, key: RateKey, usage: Usage, rates_version: int = 0) -> Pricing:
        used = [unit for unit, amount in amounts(usage).items() if amount]
        if not used:
            return NOTHING_USED
        if usage.audio:
            return Pricing(None, "audio tokens have no rate here")
        if (bands := self._bands.get((key, rates_version))) is None:
            bands = self._bands[key, rates_version] = _bands(
                self._rates.find(key, self._recorded[:rates_version])
            )
            starts = (band.prices.above_tokens for band in bands if band.prices)
            self._thresholds = sorted({*self._thresholds, *starts})
        context = usage.input + usage.cache_read + usage.cache_write
        for band in bands:
            if band.prices is None or context > band.prices.above_tokens:
                break
        for unit in used if band.prices else ():
            if getattr(band.prices, unit) is None:
                return Pricing(None, f"{band.source} gives {key.model} no price for {unit}")
        return band

    def shape(self, usage: Usage) -> tuple[object, ...]:
        """Once a key has been priced, its usage lines of one shape all get the same pricing."""
        context, thresholds = usage.input + usage.cache_read + usage.cache_write, self._thresholds
        return (
            thresholds[bisect_left(thresholds, context) - 1],
            not usage.input,
            not usage.cache_read,
            usage.cache_write > usage.cache_write_1h,
            not usage.cache_write_1h,
            not usage.output,
            not usage.web_searches,
            not usage.audio,
        )

    def usd(self, dispatch: Dispatch) -> Decimal | None:
        """What the usage seen costs, or None if none was seen or some of it has no price."""
        total = Decimal(0)
        for usage in dispatch.ended.usage:
            prices = self.price(dispatch, usage).prices
            if prices is None:
                return None
            total += sum(charges(usage, prices).values())
        return None if dispatch.kind == "unmeasured" else total


def rate_key(dispatch: Dispatch, usage: Usage) -> RateKey:
    ended = dispatch.ended
    return key_for(
        dispatch.started.engine, dispatch.model(usage), dispatch.day, ended.tier, ended.region
    )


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


def _bands(rate: Rate | str) -> list[Pricing]:
    if isinstance(rate, str):
        return [Pricing(None, rate)]
    longest_first = sorted(rate.prices, key=lambda prices: -prices.above_tokens)
    return [Pricing(prices, rate.source) for prices in longest_first] or [
        Pricing(None, f"{rate.source} gives {rate.model} no prices")
    ]
