"""Dates and times as they are written in different countries. No zone means UTC."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from typing import Literal

DateOrder = Literal["dmy", "mdy"]
_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy")
_YEARS = range(2000, 2100)

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/. ]+(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+"
    r"(\d{1,4})\.?"
    r"(?:(?:t|,? +(?:at )?)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? *([ap]m)?)?"
    r" *(?:z|utc|gmt)?(?:([-+])(\d\d):?(\d\d)?)?(?: utc)?",
    re.ASCII,
)
_COUNTED = re.compile(r"\d{5,19}(?:[.,]\d+)?", re.ASCII)
_GROUPED = re.compile(r"\d([,. '’])\d{3}(?:\1\d{3}){2,3}", re.ASCII)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def date_readings(text: str) -> dict[DateOrder, datetime]:
    """What the text means under each order of day and month that it can be read with."""
    text = " ".join(text.split())
    if moment := _counted(text) or _iso(text):
        return dict.fromkeys(_ORDERS, moment) if moment.year in _YEARS else {}
    readings: dict[DateOrder, datetime] = {}
    if found := _WRITTEN.fullmatch(text.lower()):
        for order in _ORDERS:
            with suppress(ValueError, OverflowError):
                if (moment := _written(found, order)).year in _YEARS:
                    readings[order] = moment
    return readings


def usual_order(text: str) -> DateOrder | None:
    """Wherever dates are written with dots, the day comes first."""
    return "dmy" if re.match(r"\d+\.", text) else None


def _iso(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def _counted(text: str) -> datetime | None:
    """A spreadsheet's day number, or Unix time in seconds or a thousandth part of them."""
    if _GROUPED.fullmatch(text):
        text = re.sub(r"\D", "", text)
    if not _COUNTED.fullmatch(text):
        return None
    count = Decimal(text.replace(",", "."))
    digits = count.adjusted() + 1
    if digits == 5:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(count * 86400))
    if digits in (10, 13, 16, 19):
        return _EPOCH + timedelta(microseconds=int(count.scaleb(16 - digits)))
    return None


def _written(found: re.Match[str], order: DateOrder) -> datetime:
    first, second, third, hour, minute, seconds, fraction, half, sign, hours, minutes = (
        found.groups("")
    )
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif second.isalpha() or (first.isdigit() and order == "dmy"):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    if len(year) not in (2, 4) or (half and not 1 <= int(hour) <= 12):
        raise ValueError(found[0])
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    return datetime(
        int(year) + (2000 if len(year) == 2 else 0),
        _month(month),
        int(day),
        int(hour) % 12 + (12 if half == "pm" else 0) if half else int(hour or 0),
        int(minute or 0),
        int(seconds or 0),
        int(fraction.ljust(6, "0")[:6]),
        timezone(-offset if sign == "-" else offset),
    ).astimezone(UTC)


def _month(text: str) -> int:
    named = (number for number, name in enumerate(_MONTHS, 1) if name.startswith(text))
    return next(named, None) or int(text)
