"""Money and its certainty. Dollars are `Decimal`, cents are `int`, and unknown is None."""

from decimal import ROUND_HALF_UP, Decimal
from typing import Literal

from msgspec import Struct

Basis = Literal["complete", "lower_bound", "unknown"]


class Cost(Struct, frozen=True):
    usd: Decimal | None
    basis: Basis


def checked_usd(usd: Decimal, name: str) -> Decimal:
    """An amount that a person gave as a limit. Raises ValueError."""
    if not (usd.is_finite() and 0 <= usd < 10**9):
        raise ValueError(f"{name} must be zero or more dollars, and under a billion")
    return usd


def cost_words(cost: Cost) -> str:
    if cost.usd is None:
        return "unknown"
    return dollars(cost.usd) if cost.basis == "complete" else f"at least {dollars(cost.usd)}"


def dollars(usd: Decimal) -> str:
    """Rounded for display: to the cent from a dollar up, and finer below that."""
    size = abs(usd)
    places = 2
    if 0 < size < 1:
        places = 4 if size >= Decimal("0.0001") else 6
    text = f"{size.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP):,f}"
    return f"{'-' if usd < 0 else ''}${text.removesuffix('00') if places == 4 else text}"


def cents_text(cents: int | None) -> str:
    if cents is None:
        return "unknown"
    whole, part = divmod(abs(cents), 100)
    return f"{'-' if cents < 0 else ''}${whole:,}.{part:02}"
