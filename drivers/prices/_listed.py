"""One model's list prices, in the shape that genai-prices gives them but without importing it."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from types import SimpleNamespace
from typing import Any

from msgspec import Struct, ValidationError, convert


class NewShape(Exception):
    """A later genai-prices has a kind of price or of constraint that is not known here."""


class Tier(Struct):
    start: int
    price: Decimal


class Tiered(Struct):
    base: Decimal
    tiers: list[Tier]


class FromDay(Struct, tag=True):
    start_date: date

    def active(self, when: datetime) -> bool:
        return when.date() >= self.start_date


class Hours(Struct, tag=True):
    """In UTC. They may run past midnight."""

    start_time: time
    end_time: time

    def active(self, when: datetime) -> bool:
        if self.end_time < self.start_time:
            return not self.end_time <= when.time() < self.start_time
        return self.start_time <= when.time() < self.end_time


class Offer(Struct):
    """`prices` has an attribute for each unit. `when` says which requests a variant is for."""

    prices: SimpleNamespace
    constraint: FromDay | Hours | None = None
    when: dict[str, str] = {}


class Model(Struct):
    prices: list[Offer]
    price_variants: list[Offer]

    def get_prices(self, when: datetime) -> SimpleNamespace:
        active = [
            each for each in self.prices if not each.constraint or each.constraint.active(when)
        ]
        return (active or self.prices[:1])[-1].prices


def copied(listed: Any) -> Model:
    try:
        if isinstance(listed.prices, list):
            prices = list(map(_offer, listed.prices))
        else:
            prices = [Offer(units_from(SimpleNamespace, vars(listed.prices)))]
        return Model(prices, list(map(_offer, listed.price_variants or ())))
    except (ValidationError, TypeError) as error:
        raise NewShape from error


def units_from(kind: type, given: object) -> Any:
    return kind(**convert(given, dict[str, Decimal | Tiered | None], from_attributes=True))


def _offer(listed: Any) -> Offer:
    prices = units_from(SimpleNamespace, vars(listed.prices))
    return Offer(prices, _constraint(listed.constraint), getattr(listed, "when", {}))


def _constraint(listed: object) -> FromDay | Hours | None:
    match listed and vars(listed):
        case None:
            return None
        case {"start_date": day, **others} if not others:
            return FromDay(day)
        case {"start_time": start, "end_time": end, **others} if not others:
            return Hours(_in_utc(start), _in_utc(end))
    raise NewShape


def _in_utc(at: time) -> time:
    return datetime.combine(date(2000, 1, 2), at, at.tzinfo or UTC).astimezone(UTC).time()
