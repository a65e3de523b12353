"""The things that have a price, and what usage costs at given prices. Nothing is rounded here."""

from decimal import Decimal

from runtally.journal.events import Prices, Usage

TOKEN_CLASSES = ("input", "cache_read", "cache_write", "output")
# The units that usage and prices have a field for. Any other is in their `details`.
FIELDS = ("input", "cache_read", "cache_write", "cache_write_1h", "output", "web_searches")
MEDIA = {
    f"{whole}_{medium}": whole
    for whole in ("input", "cache_read", "output")
    for medium in ("audio", "image", "video")
}
# Details that are a part of a token class. The others count uses, priced by the thousand.
PART_OF = MEDIA | {"cache_write_12h": "cache_write"}
# Most models count a picture that is sent as so many ordinary tokens.
_OTHERWISE_INPUT = ("input_image", "input_video")
MISCOUNTED = "its token counts do not add up to its own total"


def tokens_in(usage: Usage) -> int:
    return usage.input + usage.cache_read + usage.cache_write + usage.output


def amounts(usage: Usage) -> dict[str, int]:
    """How much was used of each thing that has a price, by that price's name."""
    used = {
        "input": usage.input,
        "cache_read": usage.cache_read,
        "cache_write": max(usage.cache_write - usage.cache_write_1h, 0),
        "cache_write_1h": usage.cache_write_1h,
        "output": usage.output,
        "web_searches": usage.web_searches,
    }
    for unit, amount in (usage.details or {}).items():
        if whole := PART_OF.get(unit):
            amount = min(amount, used[whole])  # A correction may have lowered the whole.
            used[whole] -= amount
        used[unit] = used.get(unit, 0) + amount
    return used


def price_of(unit: str, prices: Prices) -> Decimal | None:
    if unit in FIELDS:
        price: Decimal | None = getattr(prices, unit)
        return price
    return (prices.details or {}).get(unit, prices.input if unit in _OTHERWISE_INPUT else None)


def is_tokens(unit: str) -> bool:
    return unit in PART_OF or (unit in FIELDS and unit != "web_searches")


def charges(usage: Usage, prices: Prices) -> dict[str, Decimal]:
    """Dollars for each thing that was used and has a price."""
    return {
        unit: (amount * price).scaleb(-6 if is_tokens(unit) else -3)
        for unit, amount in amounts(usage).items()
        if amount and (price := price_of(unit, prices)) is not None
    }
