from datetime import date
from decimal import Decimal

import pytest
from genai_prices import Usage as TheirUsage
from genai_prices import calc_price
from genai_prices.data import providers

from fakes.streams import NOON, usage
from runtally.drivers.prices._catalogue import list_rate
from runtally.drivers.prices._rate_file import load_rates
from runtally.projections.costs import charges, key_for

DECEMBER, JUNE = date(2026, 12, 2), date(2026, 6, 21)


@pytest.mark.parametrize(
    ("key", "input_price"),
    [
        (key_for("anthropic", "claude-haiku-4-5-20251001", JUNE), "1"),
        (key_for("anthropic-agent", "claude-sonnet-4-20250514", JUNE), "3"),
        (key_for("anthropic", "claude-haiku-4-5", DECEMBER, "batch"), "0.5"),
        (key_for("anthropic", "claude-opus-4-8", JUNE, "fast"), "10"),
        (key_for("openai", "gpt-5.6-sol", DECEMBER, "default"), "5"),
        (key_for("openai", "gpt-5.6-sol", date(2026, 9, 1)), "4"),
        (key_for("openai", "gpt-5.6-sol", DECEMBER, "flex"), "2.5"),
    ],
)
def test_a_rate_follows_the_day_and_the_served_tier(key, input_price):
    assert list_rate(key).prices[0].input == Decimal(input_price)


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        (key_for("anthropic", "claude-haiku-4-5-turbo", JUNE), "does not list"),
        (key_for("anthropic", "claude-haiku-4-59", JUNE), "does not list"),
        (key_for("anthropic", "claude-haiku-4-5", JUNE, "batch"), "no batch prices"),
        (key_for("anthropic", "claude-haiku-4-5", JUNE, "gold"), "no gold prices"),
        (key_for("anthropic", "claude-haiku-4-5", JUNE, region="us"), "region us"),
        (key_for("openai", "moderation", JUNE), "no token prices"),
    ],
)
def test_what_the_catalogue_would_guess_is_unpriced_with_a_reason(key, reason):
    assert reason in list_rate(key)


@pytest.mark.parametrize("sent", [1000, 300_000])
def test_our_sums_agree_with_the_catalogues_own(sent):
    rates, compared = load_rates(), 0
    ours = usage(sent, 70, cache_read=500, cache_write=30)
    theirs = TheirUsage(
        input_tokens=sent + 530, output_tokens=70, cache_read_tokens=500, cache_write_tokens=30
    )
    for provider in (p for p in providers if p.id in ("anthropic", "openai", "google")):
        for model in provider.models:
            if prices := rates.price(key_for(provider.id, model.id, JUNE), ours).prices:
                price = calc_price(
                    theirs, model.id, provider_id=provider.id, genai_request_timestamp=NOON
                )
                assert sum(charges(ours, prices).values()) == price.total_price, model.id
                compared += 1
    assert compared > 100
