"""List rates: genai-prices and each vendor's terms, with a reason in place of any guess."""

import re
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from runtally.drivers.prices._data import catalogue_edition, change_days
from runtally.drivers.prices._listed import Model
from runtally.drivers.prices._models import find_model
from runtally.journal.events import Prices, Rate
from runtally.projections import providers
from runtally.projections.costs import FIELDS, MEDIA, RateKey, is_tokens
from runtally.projections.providers import Provider, Terms

# A price for each of our units: a number, or the catalogue's tiers by size of context.
Listed = dict[str, Any]

_UNITS = (
    {f"{unit}_mtok": unit for unit in (*FIELDS, *MEDIA) if is_tokens(unit)}
    | {f"cache_{medium}_read_mtok": f"cache_read_{medium}" for medium in ("audio", "image")}
    | {"web_searches_kcount": "web_searches", "storage_searches_kcount": "file_searches"}
)
# They never cost less than the standard tier.
_DEARER_TIERS = ("priority", "fast", "ultrafast", "optimized")
_FREE = Prices(input=Decimal(0), cache_read=Decimal(0), cache_write=Decimal(0), output=Decimal(0))
_ADVICE = "try `runtally prices update`, or give your own price with --rates"


def list_rate(key: RateKey) -> Rate | str:
    vendor, caveat = _seller(key)
    if vendor is None:
        return (
            f"no prices are listed for the engine {key.provider}; name who bills for "
            f"{key.model}, or give your own price with --rates"
        )
    terms, source = providers.terms_of(vendor), catalogue_edition().source
    rate = Rate(
        provider=key.provider,
        model=key.model,
        tier=key.tier,
        region=key.region,
        first_day=key.day,
        last_day=key.day,
        half_hour=key.half_hour,
        prices=(_FREE,),
        source=f"{source}, list prices on the day of each call",
    )
    if terms.routes and key.model.endswith(":free"):
        return rate
    found, maker = find_model(vendor, key.model), _maker(key)
    in_cloud = (billing := providers.provider_named(key.provider)) and billing.is_cloud
    if not found and in_cloud and maker and (found := find_model(maker.vendor, key.model)):
        caveat.append(
            f"{key.model} is not listed for {vendor}, so these are {maker.vendor}'s prices"
        )
    if found is None and key.model.rpartition("/")[2].lower() == "auto":
        return (
            f"{key.model} is whichever model {vendor} chose, and no charge was stated; import an "
            "export that has the amounts, or give your own price with --rates"
        )
    if found is None:
        return f"{source} does not list {key.model} for {vendor}; {_ADVICE}"
    listing = _Listing(key, terms, *found)
    if isinstance(prices := listing.prices(), str):
        return f"{source} {prices}; {_ADVICE}"
    return replace(
        rate, prices=prices, caveat="; ".join(dict.fromkeys(caveat + listing.caveats)) or None
    )


def _maker(key: RateKey) -> Provider | None:
    """Of a closed model, whose price is much the same wherever it is sold."""
    name = providers.own_name(key.provider, key.model)
    maker = providers.provider_named(providers.engine_serving(name))
    return maker if maker and maker.closed_models else None


def _seller(key: RateKey) -> tuple[str | None, list[str]]:
    """Whose prices apply, and a caveat if they are not those of whoever bills."""
    billing = providers.provider_named(key.provider)
    by_name = providers.provider_named(providers.engine_serving(key.model))
    if billing and not (billing.closed_models and by_name and by_name.is_cloud):
        return billing.vendor, []
    if by_name and (billing or key.provider == providers.UNKNOWN):
        return by_name.vendor, []
    if by_name and (by_name.closed_models or by_name.is_cloud):
        return by_name.vendor, [
            f"no prices are listed for the engine {key.provider}, so these are {by_name.vendor}'s; "
            "name who bills, or give your own price with --rates"
        ]
    return None, []


class _Listing:
    """One model's prices for one request. `caveats` says why they may be too low."""

    def __init__(self, key: RateKey, terms: Terms, model: Model, is_own: bool) -> None:
        self._key, self._terms, self._model = key, terms, model
        # Another vendor's tiers do not hold where its models are resold.
        variants = model.price_variants or () if is_own else ()
        self._variants = [each for each in variants if list(each.when.values()) == [key.tier]]
        self._when = datetime.combine(key.day, key.half_hour or time(), UTC)
        self._name = providers.own_name(key.provider, key.model)
        self.caveats: list[str] = []
        if not (is_own or _maker(key) or "@" in key.model):
            self.caveats.append(f"{key.model} is listed only at another host's prices")
        if key.provider != providers.vendor_of(key.provider):  # its vendor's cloud
            name = providers.model_name(self._name)
            days = [day for models, day in terms.cloud_keeps_prices if re.match(models, name)]
            self._when = min([self._when, *(datetime.combine(day, time(), UTC) for day in days)])

    def prices(self) -> tuple[Prices, ...] | str:
        """Or what the catalogue lacks."""
        key, terms = self._key, self._terms
        listed = self._standard()
        if "input" not in listed:
            return f"lists {key.model} with no token prices"
        halved = False
        if key.tier != "standard":
            if variant := self._variant(self._when):
                listed |= variant
            elif key.tier in terms.half_price_tiers and not key.model.startswith("ft:"):
                halved = True
            elif key.tier in _DEARER_TIERS:
                self.caveats.append(f"no {key.tier} prices are listed for {key.model} on {key.day}")
            else:
                return f"has no {key.tier} prices for {key.model} on {key.day}"
        if terms.routes and not _maker(key):
            self.caveats.append(f"the response stated no charge, and {key.model}'s price varies")
        dearer = (why for models, why in terms.dearer_models if re.match(models, self._name))
        self.caveats += [f"{key.model} {why}" for why in dearer]
        factor, half = self._premium(), self._halved_units(listed) if halved else []
        starts = {tier.start for price in listed.values() for tier in getattr(price, "tiers", ())}
        return tuple(self._band(listed, start, factor, half) for start in sorted({0, *starts}))

    def _standard(self) -> Listed:
        key, model = self._key, self._model
        if not isinstance(model.prices, list):
            return self._ours(model.prices)
        active = [p for p in model.prices if not p.constraint or p.constraint.active(self._when)]
        all_day = [p for p in active if not hasattr(p.constraint, "start_time")]
        changes = change_days(model)
        if key.half_hour is None and any(hasattr(p.constraint, "start_time") for p in model.prices):
            self.caveats.append(f"{key.model} is priced by the time of day")
            active = all_day
        elif key.day.weekday() >= 5 and key.day >= self._terms.weekends_off_peak_from:
            active = all_day
        elif len(active) > len(all_day) and changes and key.day < max(changes):
            # The catalogue holds only today's peak prices. There were none before the first change.
            active = all_day
            if key.day >= min(changes):
                self.caveats.append(f"no peak prices are listed for {key.model} on {key.day}")
        return self._ours((active or model.prices[:1])[-1].prices)

    def _ours(self, prices: object) -> Listed:
        given = {name: price for name, price in vars(prices).items() if price is not None}
        # Only these can fall on a request whose usage shows nothing but text.
        if others := [name for name in given if name.startswith(("requests", "output_reason"))]:
            self.caveats.append(f"{self._key.model} has other charges ({', '.join(others)})")
        return {_UNITS[name]: price for name, price in given.items() if name in _UNITS}

    def _variant(self, when: datetime) -> Listed:
        listed: Listed = {}
        for variant in reversed(self._variants):
            if variant.constraint is None or variant.constraint.active(when):
                listed |= self._ours(variant.prices)
        return listed

    def _halved_units(self, listed: Listed) -> list[str]:
        """The catalogue has these tiers only from a late date, which shows what is halved."""
        days = [getattr(variant.constraint, "start_date", date.max) for variant in self._variants]
        first = datetime.combine(min(days, default=date.max), time(), UTC)
        then, later = self._ours(self._model.get_prices(first)), self._variant(first)
        changed = [unit for unit in later if _past(later[unit], 0) != _past(then.get(unit), 0)]
        return [unit for unit in changed or listed if is_tokens(unit)]

    def _premium(self) -> Decimal | None:
        key, name = self._key, providers.model_name(self._name)
        if key.region is None:
            return None
        for premium in self._terms.premiums:
            if re.fullmatch(premium.regions, key.region) and re.match(premium.models, name):
                return premium.factor
        self.caveats.append(f"no prices are listed for {key.model} in the region {key.region}")
        return None

    def _band(self, listed: Listed, start: int, factor: Decimal | None, half: list[str]) -> Prices:
        terms, prices = self._terms, {}
        for unit, tiers in listed.items():
            price = _past(tiers, start) or Decimal(0)
            price = price / 2 if unit in half else price
            prices[unit] = price * factor if factor and is_tokens(unit) else price
        if terms.cache_write_12h and "cache_write" in prices:
            prices["cache_write_12h"] = prices["input"] * terms.cache_write_12h
        for unit in terms.priced_as_input:
            prices.setdefault(unit, prices["input"])
        for unit in terms.priced_as_cache_read if "cache_read" in prices else ():
            prices.setdefault(unit, prices["cache_read"])
        fields = {unit: prices.pop(unit) for unit in FIELDS if unit in prices}
        return Prices(above_tokens=start, details=prices or None, **fields)


def _past(price: Any, start: int) -> Decimal | None:
    if price is None or isinstance(price, Decimal):
        return price
    reached: list[Decimal] = [price.base, *(t.price for t in price.tiers if t.start <= start)]
    return reached[-1]
