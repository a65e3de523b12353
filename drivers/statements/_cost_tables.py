"""Bills with one amount a row, whose columns' names vary: the clouds', and any under `--map`."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Any

from runtally.drivers.statements._currencies import currency_named
from runtally.drivers.statements._formats import (
    Biller,
    BillItem,
    Format,
    biller_named,
    charge,
    required,
)
from runtally.drivers.tables import Header, Row, column_key
from runtally.journal import BadInput
from runtally.projections.providers import PROVIDERS

# What `--map` can name. The first two are needed.
MAPPED_FIELDS = (
    *("time", "cost", "model", "token_type", "currency"),
    *("provider", "service", "key", "workspace", "project"),
)
# Patterns for the clouds' kinds of charge. Any other is usage, so the journal must explain it.
_NOT_USAGE = {
    "tax": "tax",
    "credit": "credit|refund|.*discount|savingsplannegation",
    "purchase": "purchase|.*fee|unusedreservation|unusedsavingsplan",
    "adjustment": "adjustment|rounding(error|adjustment)",
}
_GOOGLES_DOLLAR = (
    "has amounts in $, taken as US dollars. Google writes $ for other dollars too: "
    "for those, change each ($) in its header to the code, such as (AUD)."
)
_PACIFIC = "has Google's days, which are Pacific time, so a call may be a day apart from its line."


def cloud_format(header: Header) -> Format | None:
    return _aws(header) or _azure(header) or _google(header)


def mapped_format(
    columns: Mapping[str, str], provider: str | None, header: Header
) -> Format | None:
    """`provider` is who sent the bill, if no column says."""
    if provider and not biller_named(provider, None):
        raise BadInput(f"--provider: {_unknown(provider)}.")
    if not all(column in header for column in columns.values()):
        return None
    amount = header.names[header.places[column_key(columns["cost"])][0]]

    def cell(row: Row, field: str) -> str | None:
        return row.text(columns[field]) if field in columns else None

    def items(row: Row) -> Iterator[BillItem]:
        yield charge(cell(row, "model"), cell(row, "token_type"), required(row, row.number, amount))

    def biller(row: Row) -> Biller:
        name = provider or required(row, row.text, columns["provider"])
        if found := biller_named(name, cell(row, "service")):
            return found
        raise row.error(_unknown(name))

    form = _cost_table("Mapped table", columns["time"], None, amount, items, biller, columns)
    stated = form.currency
    return form._replace(currency=lambda row: cell(row, "currency") or stated(row))


def _unknown(provider: str) -> str:
    vendors = ", ".join(sorted({each.vendor for each in PROVIDERS}))
    return f"runtally knows no provider {provider[:60]!r}. It knows {vendors}"


def _aws(header: Header) -> Format | None:
    """Both the legacy report and CUR 2.0, whose names differ only in their punctuation."""
    start, end = "lineItem/UsageStartDate", "lineItem/UsageEndDate"
    amount = _first(header, "lineItem/UnblendedCost")
    if not (amount and start in header):
        return None
    owners = {
        "service": ("lineItem/ProductCode", "product/ProductName"),
        "project": ("lineItem/UsageAccountId", "lineItem/UsageAccountName"),
    }
    items = partial(_by_kind, amount, "lineItem/LineItemType")
    form = _cost_table("AWS CUR", start, end, amount, items, lambda _: ("cloud", "aws"), owners)
    what = ("UsageAccountId", "UsageType", "Operation", "ResourceId", "LineItemDescription")
    return form._replace(identity=(start, *(f"lineItem/{name}" for name in what)))


def _azure(header: Header) -> Format | None:
    if "MeterId" in header:
        name, start = "Azure cost details", _first(header, "Date", "UsageDateTime", "UsageDate")
        # Not CostInUsd, which may be zero on rows that were billed.
        amount = _first(header, "CostInBillingCurrency", "Cost", "PreTaxCost")
    else:
        name, start = "Azure cost analysis", _first(header, "UsageDate")
        amounts = "CostUSD", "PreTaxCostUSD", "PreTaxCost"
        amount = _first(header, *amounts) if "Currency" in header else None
    if not (start and amount):
        return None
    owners = {
        "service": ("MeterCategory", "MeterSubCategory", "ServiceTier", "ServiceFamily"),
        "project": ("SubscriptionId", "SubscriptionName", "ResourceGroup", "ResourceGroupName"),
    }
    items = partial(_by_kind, amount, "ChargeType")
    form = _cost_table(name, start, None, amount, items, lambda _: ("cloud", "azure"), owners)
    forecast = _first(header, "ForecastCost", "ForecastCostUSD")
    return form._replace(skips=lambda r: bool(forecast and r.text(forecast) and not r.text(amount)))


def _google(header: Header) -> Format | None:
    if "Service description" not in header:
        return None
    if "usage_start_time" in header:
        name, start, end = "Google Cloud billing export", "usage_start_time", "usage_end_time"
        amount = _first(header, "cost")
    elif "Usage start date" in header:
        name, start, end = "Google Cloud cost table", "Usage start date", "Usage end date"
        amount = _first(header, "Unrounded cost", "Cost")
    else:
        name, start, end = "Google Cloud report", "Date", None
        amount = _first(header, "Unrounded subtotal", "Subtotal")
    if not (amount and start in header):
        return None

    def items(row: Row) -> Iterator[BillItem]:
        if row.text(start):
            yield from _by_kind(amount, "cost_type", row)
        else:  # below the rows, with its label in whichever column comes before the amounts
            kind = next(filter(None, map(_kind, row.cells)), None)
            yield BillItem(None, kind, required(row, row.number, amount))
        if credits := _credits(row):
            yield BillItem(None, "credit", credits)

    def biller(row: Row) -> Biller:
        return biller_named("google", row.text("Service description")) or ("google", None)

    owners = {"service": "Service description", "project": "Project number"}
    form = _cost_table(name, start, end, amount, items, biller, owners)
    notes = [_PACIFIC] if start != "usage_start_time" else []
    # Google puts nothing but the currency in brackets, so one that we do not know is refused.
    currency = currency_named(amount) or "".join(re.findall(r"\(([^$]+)\)$", amount))
    return form._replace(
        currency=lambda _: currency or None,
        notes=(*notes, _GOOGLES_DOLLAR) if amount.endswith("($)") else tuple(notes),
        has_undated=True,
        includes_end=end == "Usage end date",
    )


def _cost_table(
    name: str,
    start: str,
    end: str | None,
    amount: str,
    items: Callable[[Row], Iterator[BillItem]],
    biller: Callable[[Row], Biller],
    owners: Mapping[str, str | tuple[str, ...]],
) -> Format:
    columns = tuple(
        (owner, column)
        for owner, its in owners.items()
        for column in ((its,) if isinstance(its, str) else its)
    )
    currency = currency_named(amount)
    form = Format(name, None, start, end, (amount,), items, places=2)
    return form._replace(biller=biller, owners=columns, currency=lambda _: currency)


def _first(header: Header, *names: str) -> str | None:
    """As the header spells it, which may be with a currency in brackets."""
    found = {column_key(re.sub(r"\(.{1,3}\)$", "", name)): name for name in header.names}
    return next((found[key] for key in map(column_key, names) if key in found), None)


def _by_kind(amount: str, kind: str, row: Row) -> Iterator[BillItem]:
    usd, not_usage = required(row, row.number, amount), _kind(row.text(kind) or "")
    yield BillItem(None, not_usage, usd) if not_usage else charge(None, None, usd)


def _kind(words: str) -> str | None:
    key = column_key(words)
    return next((kind for kind, its in _NOT_USAGE.items() if re.fullmatch(its, key)), None)


def _credits(row: Row) -> Decimal | None:
    """BigQuery's list of them, as JSON, or their sum where a query has flattened it."""
    if not (text := row.text("credits") or "").startswith(("[", "{")):
        return row.number("credits")
    try:
        found: Any = json.loads(text, parse_float=Decimal)
        listed = found["credits"] if isinstance(found, dict) else found
        total = sum((Decimal(credit["amount"]) for credit in listed), Decimal(0))
        if abs(total) < 10**15:
            return total
    except (ValueError, KeyError, TypeError, InvalidOperation, RecursionError):
        pass
    raise row.error("its credits are not a list of amounts")
