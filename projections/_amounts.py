"""Amounts and counts as a person reads them, and the tones that a description can have."""

from decimal import ROUND_HALF_UP, Decimal
from typing import Literal

# A `quiet` moment is bookkeeping, shown only when asked for.
Tone = Literal["quiet", "plain", "warning", "bad"]
Description = tuple[str, str, Tone]


def dollars(usd: Decimal) -> str:
    """Rounded for display: to the cent from a dollar up, and finer below that."""
    places = 2 if not usd or abs(usd) >= 1 else 4 if abs(usd) >= Decimal("0.0001") else 6
    rounded = abs(usd).quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)
    text = f"{rounded:,f}"
    return f"{'-' if usd < 0 else ''}${text.removesuffix('00') if places == 4 else text}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
