"""What runtally needs of genai-prices. When a new release of it passes this, it may be used."""

import re
from datetime import date

import pytest
from genai_prices.data import providers

from fakes.streams import key_for
from runtally.drivers.prices import list_rate
from runtally.projections.providers import PROVIDERS, terms_of, vendor_of

# Another API of a vendor that has a row, at the same host.
SHARED_HOSTS = {"openai-decisions"}
MODELS = [(provider.id, model) for provider in providers for model in provider.models]


def test_each_of_its_providers_has_a_row():
    vendors = {row.vendor for row in PROVIDERS if row.hosts}
    assert {provider.id for provider in providers} - vendors <= SHARED_HOSTS


@pytest.mark.parametrize("provider", providers, ids=lambda provider: provider.id)
def test_a_rows_host_is_the_one_that_it_prices(provider):
    rows = [row for row in PROVIDERS if row.vendor == provider.id]
    plain = [host for row in rows for host in row.hosts if re.fullmatch(r"[\w/\\.-]+", host)]
    for host in plain:
        url = "https://" + host.replace("\\", "")
        assert re.match(provider.api_pattern, f"{url}/client/v4/accounts/a/ai/"), url


def test_its_conditions_are_days_or_half_hours_that_we_look_up():
    for vendor, model in MODELS:
        for price in model.prices if isinstance(model.prices, list) else ():
            condition = vars(price.constraint) if price.constraint else {}
            assert set(condition) in (set(), {"start_date"}, {"start_time", "end_time"})
            if "start_time" in condition and terms_of(vendor).by_time_of_day:
                assert all(edge.minute in (0, 30) for edge in condition.values())


def test_nearly_all_of_its_models_are_priced_by_their_own_names():
    keys = [key_for(v, model.id, date(2026, 12, 1)) for v, model in MODELS if vendor_of(v)]
    priced = [key for key in keys if not isinstance(list_rate(key), str)]
    assert len(priced) > 0.9 * len(keys)
