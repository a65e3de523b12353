"""Dispatches as charges in FOCUS 1.2, the FinOps Foundation's format: a row a day for each price.

FOCUS has no way to say that a cost is unknown, so usage with no price has no row.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

import msgspec

from runtally.projections.costs import (
    DAY,
    FREE,
    Exported,
    PricedDispatch,
    amounts,
    is_tokens,
    price_of,
)
from runtally.projections.providers import provider_named, tier_name, vendor_of

COLUMNS = (
    *("BillingPeriodStart", "BillingPeriodEnd", "ChargePeriodStart", "ChargePeriodEnd"),
    *("BilledCost", "EffectiveCost", "ContractedCost", "ListCost", "BillingCurrency"),
    *("BillingAccountId", "BillingAccountName", "SubAccountId", "SubAccountName"),
    *("ProviderName", "PublisherName", "InvoiceIssuerName", "InvoiceId"),
    *("ServiceName", "ServiceCategory", "ServiceSubcategory", "RegionId", "RegionName"),
    *("ChargeCategory", "ChargeClass", "ChargeFrequency", "ChargeDescription"),
    *("SkuId", "SkuPriceId", "SkuMeter", "PricingCategory", "PricingQuantity", "PricingUnit"),
    *("ListUnitPrice", "ContractedUnitPrice", "ConsumedQuantity", "ConsumedUnit", "Tags"),
    # Always empty, but tools look for them.
    *("SkuPriceDetails", "ResourceId", "ResourceName", "ResourceType"),
    *(f"CommitmentDiscount{name}" for name in ("Category", "Id", "Name", "Status", "Type")),
    *("x_Model", "x_Tier", "x_Stage", "x_BillingMode", "x_CostBasis"),
)
_STATED = "requests"


class _Charge(NamedTuple):
    """`price` is None for requests whose biller stated what they cost."""

    day: date
    engine: str
    billing: str | None
    model: str
    tier: str
    region: str | None
    stage: str | None
    labels: tuple[tuple[str, str], ...]
    basis: str
    unit: str
    price: Decimal | None


def focus_rows(dispatches: Iterable[Exported]) -> Iterator[list[object]]:
    """In the order of `COLUMNS`. Memory grows with the rows, and not with the dispatches."""
    used, stated = Counter[_Charge](), dict[_Charge, Decimal]()
    for _, dispatch, _ in dispatches:
        for charge, amount in _charges(dispatch):
            used[charge] += amount
            if dispatch.stated_usd is not None:
                stated[charge] = stated.get(charge, 0) + dispatch.stated_usd
    for charge in sorted(used, key=str):
        row = _row(charge, used[charge], stated.get(charge, Decimal(0)))
        yield [row.get(column) for column in COLUMNS]


def _charges(dispatch: PricedDispatch) -> Iterator[tuple[_Charge, int]]:
    started, ended, basis = dispatch.started, dispatch.ended, dispatch.cost.basis
    if dispatch.kind in FREE or basis == "unknown":
        return
    whole = _Charge(
        day=dispatch.day,
        engine=started.engine,
        billing=started.billing,
        model=dispatch.model(ended.usage[0]),
        tier=tier_name(ended.tier),
        region=ended.region,
        stage=started.stage,
        labels=tuple(sorted((started.labels or {}).items())),
        basis=basis,
        unit=_STATED,
        price=None,
    )
    if dispatch.stated_usd is not None:
        yield whole, 1
        return
    for usage, pricing in dispatch.lines:
        for unit, amount in amounts(usage).items():
            if amount and pricing.prices and (price := price_of(unit, pricing.prices)) is not None:
                yield whole._replace(model=dispatch.model(usage), unit=unit, price=price), amount


def _row(charge: _Charge, amount: int, stated_usd: Decimal) -> dict[str, object]:
    price, vendor = charge.price, vendor_of(charge.engine) or charge.engine
    unit, power = (
        ("Tokens", 6) if is_tokens(charge.unit) else ("Requests", 0 if price is None else 3)
    )
    quantity = Decimal(amount).scaleb(-power)
    usd = stated_usd if price is None else quantity * price
    billed = Decimal(0) if charge.billing == "subscription" else usd
    provider = provider_named(charge.engine)
    # The journal does not say which cloud sold a vendor's model.
    seller = (
        "cloud" if charge.billing == "cloud" and not (provider and provider.is_cloud) else vendor
    )
    month, sku = charge.day.replace(day=1), f"{charge.model}/{charge.tier}/{charge.unit}"
    project = dict(charge.labels).get("project") or dict(charge.labels).get("workspace")
    return {
        "BillingPeriodStart": _midnight(month),
        "BillingPeriodEnd": _midnight((month + timedelta(days=31)).replace(day=1)),
        "ChargePeriodStart": _midnight(charge.day),
        "ChargePeriodEnd": _midnight(charge.day + DAY),
        "BilledCost": billed,
        "EffectiveCost": billed,
        "ContractedCost": usd,
        "ListCost": usd,
        "BillingCurrency": "USD",
        "BillingAccountId": seller,
        "BillingAccountName": seller,
        "SubAccountId": project,
        "SubAccountName": project,
        "ProviderName": seller,
        "PublisherName": vendor,
        "InvoiceIssuerName": seller,
        "ServiceName": charge.engine,
        "ServiceCategory": "AI and Machine Learning",
        "ServiceSubcategory": "Generative AI",
        "RegionId": charge.region,
        "RegionName": charge.region,
        "ChargeCategory": "Usage",
        "ChargeFrequency": "Usage-Based",
        "ChargeDescription": f"{charge.model} {charge.unit}",
        "SkuId": sku,
        "SkuPriceId": f"{sku}/{'stated' if price is None else f'{price.normalize():f}'}",
        "SkuMeter": charge.unit,
        "PricingCategory": "Standard",
        "PricingQuantity": quantity,
        "PricingUnit": f"{10**power} {unit}" if power else unit,
        "ListUnitPrice": usd / quantity if price is None else price,
        "ContractedUnitPrice": usd / quantity if price is None else price,
        "ConsumedQuantity": Decimal(amount),
        "ConsumedUnit": unit,
        "Tags": msgspec.json.encode(dict(charge.labels)).decode() if charge.labels else None,
        "x_Model": charge.model,
        "x_Tier": charge.tier,
        "x_Stage": charge.stage,
        "x_BillingMode": charge.billing,
        "x_CostBasis": charge.basis,
    }


def _midnight(day: date) -> str:
    return f"{day}T00:00:00Z"
