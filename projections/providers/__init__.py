"""The providers that runtally knows, one row each, and the names that people give to things."""

from runtally.projections.providers._lookup import (
    UNKNOWN,
    UNKNOWN_HOST,
    engine_at,
    engine_named,
    engine_on_loopback,
    engine_serving,
    engine_speaking,
    own_name,
    provider_named,
    region_at,
    seller_of,
    terms_of,
    vendor_of,
)
from runtally.projections.providers._names import (
    ANYWHERE,
    TIERS,
    bare_name,
    model_name,
    tier_name,
    undated,
)
from runtally.projections.providers._row import Api, Provider, Terms
from runtally.projections.providers._rows import PROVIDERS, SIMULATED
