"""The types of flags' values. click turns a function's ValueError into a usage error."""

import re
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)
COUNT = click.IntRange(min=0)


def day(text: str) -> date:
    """click.DateTime would need a format for each of the forms that ISO 8601 allows."""
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a date written as YYYY-MM-DD.") from None


def time(text: str) -> datetime:
    try:
        at = datetime.fromisoformat(text)
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time such as 2026-01-31T09:30:00.") from None


def seq_or_time(text: str) -> int | datetime:
    return int(text) if text.isdecimal() else time(text)


def cents(text: str) -> int:
    found = re.fullmatch(r"\$?([0-9]{1,9}(\.[0-9]{1,2})?)", text)
    if not found or not Decimal(found[1]):
        raise ValueError(f"{text!r} is not an amount above zero, written like 20.00.")
    return int(Decimal(found[1]) * 100)
