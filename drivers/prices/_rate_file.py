"""The user's own rates: contract prices, and models that the catalogue lacks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from difflib import get_close_matches
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field

from runtally.drivers.files import read_toml
from runtally.drivers.prices._catalogue import list_rate
from runtally.journal import BadInput
from runtally.journal.events import Count, Prices, Rate
from runtally.projections.costs import FIELDS, Rates
from runtally.projections.providers import PROVIDERS, engine_named, seller_of, tier_name, vendor_of

# Below any real price for a million tokens, and above any for one.
_CHEAPEST_INPUT_USD = Decimal("0.001")
# Any other name may be the user's own engine.
_OFTEN_MISTYPED = ("anthropic", "openai", "google", "gemini", "openrouter")
_Word = Annotated[str, Meta(pattern=r"^[!-~]+$")]


class _Band(Struct, kw_only=True, forbid_unknown_fields=True):
    input: Decimal
    output: Decimal
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    cache_write_1h: Decimal | None = None
    web_searches: Decimal | None = None
    details: dict[_Word, Decimal] | None = None

    def __post_init__(self) -> None:
        fields = {unit: getattr(self, unit) for unit in FIELDS}
        for unit, price in (fields | (self.details or {})).items():
            if price is not None and not (price.is_finite() and 0 <= price < 10**9):
                raise ValueError(f"{unit} must be a price of zero or more")

    def units(self) -> dict[str, Any]:
        return {unit: getattr(self, unit) for unit in _Band.__struct_fields__}


class _LongContext(_Band, kw_only=True):
    above_tokens: Count


class _Entry(_Band, kw_only=True):
    provider: _Word
    model: _Word
    tier: _Word = "standard"
    region: _Word | None = None
    first_day: date = field(default=date.min, name="from")
    last_day: date = field(default=date.max, name="until")
    long_context: list[_LongContext] = []


class _RateFile(Struct, forbid_unknown_fields=True):
    rate: list[_Entry]


def load_rates(path: Path | None = None) -> Rates:
    """The rates in a file, if one is given, ahead of the catalogue's."""
    return Rates(list_rate, read_rate_file(path) if path else ())


def read_rate_file(path: Path) -> list[Rate]:
    alike = defaultdict(list)
    entries = read_toml(path, _RateFile).rate
    for entry in entries:
        meant = get_close_matches(entry.provider.lower(), _OFTEN_MISTYPED, 1, cutoff=0.8)
        if meant and not vendor_of(entry.provider):
            raise BadInput(f"{path}: write the provider {entry.provider} as {vendor_of(meant[0])}.")
        entry.provider = _provider(entry.provider)
        entry.tier, entry.region = tier_name(entry.tier), entry.region and entry.region.lower()
        if entry.first_day > entry.last_day:
            raise BadInput(f"{path}: the rate for {entry.model} ends before it starts.")
        alike[entry.provider, entry.model.lower(), entry.tier, entry.region].append(entry)
    for a, b in (pair for group in alike.values() for pair in combinations(group, 2)):
        if a.first_day <= b.last_day and b.first_day <= a.last_day:
            raise BadInput(
                f"{path}: two rates for {a.model} cover the same day. "
                "Give the older one an `until` date and the newer one a `from` date."
            )
    return [_rate(entry, path.name) for entry in entries]


def likely_per_token(rates: Iterable[Rate]) -> Iterator[str]:
    """A warning for each rate that seems copied from a table of prices for a single token."""
    for rate in rates:
        dearest = max(band.input or 0 for band in rate.prices)
        if 0 < dearest < _CHEAPEST_INPUT_USD:
            yield (
                f"Your rate for {rate.model} ({rate.source}) has input = {dearest:f}. "
                "Prices are in dollars for a million tokens, and not for one."
            )


def _provider(name: str) -> str:
    """An engine stands for its vendor, unless that also sells through a cloud at other prices."""
    vendor = vendor_of(name)
    apart = any(p.vendor == vendor != seller_of(p.name) for p in PROVIDERS)
    return engine_named(name) if apart and name.lower() != vendor else vendor or name.lower()


def _rate(entry: _Entry, file_name: str) -> Rate:
    first_day = None if entry.first_day == date.min else entry.first_day
    last_day = None if entry.last_day == date.max else entry.last_day
    dates = [f"{word} {day}" for word, day in (("from", first_day), ("until", last_day)) if day]
    return Rate(
        provider=entry.provider,
        model=entry.model,
        tier=entry.tier,
        region=entry.region,
        first_day=first_day,
        last_day=last_day,
        prices=tuple(
            Prices(above_tokens=getattr(band, "above_tokens", 0), **band.units())
            for band in (entry, *entry.long_context)
        ),
        source=f"{file_name}, {' '.join(dates) or 'undated'}",
    )
