"""Which currency a row is in, and the dollars that one unit of it is worth."""

import re
from collections.abc import Mapping
from decimal import Decimal

from runtally.drivers.tables import Row, other_currency
from runtally.journal import BadInput

_COLUMNS = (
    "currency",
    "amount_currency",
    "BillingCurrency",
    "BillingCurrencyCode",
    "lineItem/CurrencyCode",
)
_SIGNS = {
    "$": "USD",
    "US$": "USD",
    "A$": "AUD",
    "AU$": "AUD",
    "C$": "CAD",
    "CA$": "CAD",
    "R$": "BRL",
    "HK$": "HKD",
    "MX$": "MXN",
    "NZ$": "NZD",
    "S$": "SGD",
    "NT$": "TWD",
    "€": "EUR",
    "£": "GBP",
    "₹": "INR",
    "₩": "KRW",
    "₽": "RUB",
    "₺": "TRY",
    "₪": "ILS",
    "₫": "VND",
    "฿": "THB",
    "¥": "JPY",
    "RP": "IDR",
    "ZŁ": "PLN",
}
_CODES = {*_SIGNS.values(), "CHF", "CNY", "CZK", "DKK", "NOK", "SEK", "ZAR"}


def currency_named(column: str) -> str | None:
    """As in "Subtotal (€)", "Cost (AUD)" or `CostUSD`. A bare $ may be anyone's dollar."""
    words = re.findall(r"[A-Z]{0,2}\$|[A-Z]{2,}|[A-Z]?[^\W\d_A-Z]+|[^\w\s]", column)
    codes = (_code(word) for word in words if word != "$")
    return next((code for code in codes if code in _CODES), None)


def currency_of(row: Row, amount: str | None, stated: str | None) -> str:
    """`stated` is the currency of the whole `amount` column, or of this row, if that is known."""
    named = [stated] if stated else [row.text(column) for column in _COLUMNS]
    sign = other_currency(row.text(amount) or "") if amount else None
    codes = sorted({_code(each) for each in (*named, sign) if each})
    if len(codes) > 1:
        message = f"{row.place} is in both {' and '.join(codes)}. Export it again."
        raise BadInput(message, code="other_currency")
    return codes[0] if codes else "USD"


def dollars_for(currency: str, fx: Mapping[str, Decimal], row: Row) -> Decimal:
    if currency != "USD" and currency not in fx:
        raise BadInput(
            f"{row.place} is in {currency}. Export it in US dollars, or pass "
            f"--fx {currency}=RATE with the dollars for one {currency}.",
            code="other_currency",
        )
    return fx.get(currency, Decimal(1))


def _code(text: str) -> str:
    return _SIGNS.get(text.upper(), text.upper()[:20])
