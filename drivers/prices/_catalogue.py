"""List rates from genai-prices, with a reason in place of each answer that it would guess."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from runtally.journal.events import Prices, Rate
from runtally.projections.costs import RateKey
from runtally.projections.providers import undated

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

_UNITS = {
    "input": "input_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "output": "output_mtok",
    "web_searches": "web_searches_kcount",
}
# Charges that fall on every request of such a model, and that our usage classes cannot hold.
_UNHELD_UNITS = ("requests_kcount", "output_reasoning_mtok", "output_image_mtok")


def list_rate(key: RateKey) -> Rate | str:
    from genai_prices import __version__  # slow to import, and many commands never need it

    source = f"genai-prices {__version__}"
    model = _find_model(key.provider, key.model)
    if model is None:
        return f"{source} does not list {key.model} for {key.provider}"
    if key.region:
        return f"{source} has no prices for the region {key.region}"
    conditions = [price.constraint for price in model.prices] if type(model.prices) is list else []
    if any(hasattr(condition, "start_time") for condition in conditions):
        return f"{key.model} is priced by the time of day"
    when = datetime.combine(key.day, time(), UTC)
    context = _tier_context(model, key.tier, when)
    if context is None:
        return f"{source} has no {key.tier} prices for {key.model} on {key.day}"
    listed = model.get_prices(when, context)
    if listed.input_mtok is None:
        return f"{source} lists {key.model} with no token prices"
    if any(getattr(listed, unit) is not None for unit in _UNHELD_UNITS):
        return f"{key.model} has charges other than for text tokens"
    return Rate(
        provider=key.provider,
        model=key.model,
        tier=key.tier,
        first_day=key.day,
        last_day=key.day,
        prices=_bands(listed),
        source=f"{source}, list prices on the day of each call",
    )


@lru_cache(maxsize=1024)
def _find_model(provider_id: str, name: str) -> "ModelInfo | None":
    from genai_prices.data import providers

    name = name.lower()
    named = [provider for provider in providers if provider.id == provider_id]
    by_model = (p for p in providers if p.model_match and p.model_match.is_match(name))
    for provider in named or by_model:
        model = provider.find_model(name)
        # The catalogue also matches by prefix, and so would price a name that was made up.
        if model and (undated(name) == undated(model.id) or any(_exact(model.match, name))):
            return model
    return None


def _exact(clause: Any, name: str) -> Iterator[bool]:
    for kind, value in vars(clause).items():
        if kind in ("or_", "and_"):
            for inner in value:
                yield from _exact(inner, name)
        elif kind == "regex":
            yield any(re.fullmatch(value, form) for form in (name, undated(name)))
        else:
            yield name.startswith(value.lower()) and len(value) >= len(undated(name))


def _tier_context(model: "ModelInfo", tier: str, when: datetime) -> dict[str, str] | None:
    if tier == "standard":
        return {}
    for variant in model.price_variants or ():
        in_force = variant.constraint is None or variant.constraint.active(when)
        if in_force and list(variant.when.values()) == [tier]:
            return variant.when
    return None


def _bands(listed: "ModelPrice") -> tuple[Prices, ...]:
    units = {ours: getattr(listed, theirs) for ours, theirs in _UNITS.items()}
    # A model with no cache prices bills cached tokens as ordinary input.
    for unit in ("cache_read", "cache_write"):
        units[unit] = units["input"] if units[unit] is None else units[unit]
    starts = {tier.start for price in units.values() for tier in getattr(price, "tiers", ())}
    return tuple(
        Prices(above_tokens=start, **{unit: _past(price, start) for unit, price in units.items()})
        for start in sorted({0, *starts})
    )


def _past(price: Any, start: int) -> Decimal | None:
    if price is None or isinstance(price, Decimal):
        return price
    reached: list[Decimal] = [price.base, *(t.price for t in price.tiers if t.start <= start)]
    return reached[-1]
