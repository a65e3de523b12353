"""Numbers and money as they are written in different countries."""

import re
from decimal import Decimal
from typing import Literal

from runtally.drivers.tables._cells import Figure

DecimalMark = Literal["point", "comma"]
MAX_DIGITS = 15  # before the decimal mark
MAX_PLACES = 40

_CURRENCY = re.compile(r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫฿]|(?<![A-Z])[A-Z]{3}(?![A-Z])", re.IGNORECASE)
_DOLLARS = {"$", "US$", "USD"}
_PLAIN = re.compile(r"-?(?:0\.[0-9]{1,40}|[0-9]{1,15})")
_SPACES = " \u00a0\u202f\u2009'’"


def _shape(mark: str, group: str) -> re.Pattern[str]:
    grouped = (
        rf"[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    )
    return re.compile(rf"({grouped}|\d*)(?:[{mark}](\d*))?([eE][-+]?\d{{1,5}})?", re.ASCII)


_SHAPES: dict[DecimalMark, re.Pattern[str]] = {"point": _shape(".", ","), "comma": _shape(",", ".")}


def other_currency(text: str) -> str | None:
    """The sign or code in an amount that is not in US dollars."""
    signs = (sign for sign in _CURRENCY.findall(text) if sign.upper() not in _DOLLARS)
    return next(signs, None) if number_readings(text) else None


def number_readings(text: str) -> dict[DecimalMark, Decimal]:
    """What the text means under each decimal mark that it can be read with."""
    if isinstance(text, Figure):
        value = Decimal(text)
        return dict.fromkeys(_SHAPES, value) if _in_range(value) else {}
    if _PLAIN.fullmatch(text):
        return {"point": Decimal(text)} if "." in text else dict.fromkeys(_SHAPES, Decimal(text))
    bare = _CURRENCY.sub("", text).replace("\u2212", "-").strip()
    if bare == "-" and text.strip() != "-":  # an accountant's zero, "$ -"
        bare = "0"
    sign, digits = _signed(bare)
    readings: dict[DecimalMark, Decimal] = {}
    for mark, shape in _SHAPES.items():
        if (found := shape.fullmatch(digits)) and (found[1] or found[2]):
            whole = re.sub(r"\D", "", found[1])
            value = Decimal(f"{sign}{whole or 0}.{found[2] or ''}{found[3] or ''}")
            if _in_range(value):
                readings[mark] = value
    return readings


def _signed(text: str) -> tuple[str, str]:
    if text.startswith("(") and text.endswith(")"):
        return "-", text[1:-1].strip()
    if text.startswith("-"):
        return "-", text[1:].strip()
    if text.endswith("-"):
        return "-", text[:-1].strip()
    return "", text.removeprefix("+").strip()


def _in_range(value: Decimal) -> bool:
    return value.is_finite() and (not value or -MAX_PLACES <= value.adjusted() < MAX_DIGITS)
