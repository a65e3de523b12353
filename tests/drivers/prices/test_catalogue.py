from datetime import date
from decimal import Decimal

import pytest
from genai_prices import Usage as TheirUsage
from genai_prices import calc_price
from genai_prices.data import providers

from fakes.streams import NOON, key_for, usage
from runtally.drivers.prices._catalogue import list_rate
from runtally.drivers.prices._rate_file import load_rates
from runtally.projections.costs import charges

PROFILE = "arn:aws:bedrock:us-east-1:123456789012:inference-profile"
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
        # Before the catalogue's entry for the tier starts.
        (key_for("anthropic", "claude-haiku-4-5", JUNE, "batch"), "0.5"),
        (key_for("openai", "gpt-5-nano", JUNE, "flex"), "0.025"),
        (key_for("vertex", "gemini-2.5-flash", JUNE, "ON_DEMAND_FLEX"), "0.15"),
        (key_for("groq", "openai/gpt-oss-120b", JUNE, "on_demand"), "0.15"),
        # Regions.
        (key_for("anthropic", "claude-sonnet-4-6", JUNE, region="us"), "3.3"),
        (key_for("openai", "gpt-6.2-sol", DECEMBER, region="eu"), "2.2"),
        (key_for("vertex", "claude-haiku-4-5@20251001", JUNE, region="us-east5"), "1.1"),
        (key_for("vertex", "gemini-2.5-flash", JUNE, region="europe-west4"), "0.3"),
        # Wednesday's peak and off-peak, Saturday's, and a day before there was a peak.
        (key_for("deepseek", "deepseek-v4-flash", DECEMBER, hour=2), "0.3"),
        (key_for("deepseek", "deepseek-v4-flash", DECEMBER, hour=12), "0.15"),
        (key_for("deepseek", "deepseek-v4-flash", date(2026, 12, 5), hour=2), "0.15"),
        (key_for("deepseek", "deepseek-v4-flash", date(2026, 6, 22), hour=2), "0.14"),
        # Gemini's own API passes this model on to a cheaper one by then, and Vertex does not.
        (key_for("gemini", "gemini-2.5-pro", DECEMBER), "0.75"),
        (key_for("vertex", "gemini-2.5-pro", DECEMBER), "1.25"),
        # Names as people meet them.
        (key_for("bedrock", "global.anthropic.claude-sonnet-4-6", JUNE), "3"),
        (key_for("anthropic", "us.anthropic.claude-sonnet-4-6", JUNE), "3.3"),
        (key_for("unknown", "bedrock/converse/eu.anthropic.claude-sonnet-4-6", JUNE), "3.3"),
        (key_for("bedrock", f"{PROFILE}/global.anthropic.claude-sonnet-4-6", JUNE), "3"),
        (key_for("anthropic", "claude-sonnet-4-6[1m]", JUNE), "3"),
        (key_for("Anthropic", "anthropic/Claude-Sonnet-4-6", JUNE), "3"),
        (key_for("gemini", "models/gemini-2.0-flash-001", JUNE), "0.1"),
        (key_for("unknown", "vertex_ai/gemini-2.5-flash", JUNE), "0.3"),
        (key_for("azure", "azure/gpt-4o", JUNE), "2.5"),
        (key_for("openai", "ft:gpt-4o-mini-2024-07-18:acme::Zz9Yy8Xx", JUNE), "0.3"),
        (key_for("openrouter", "someone/new-model:free", JUNE), "0"),
        (key_for("openrouter", "openrouter/anthropic/claude-sonnet-4.5", JUNE), "3"),
    ],
)
def test_a_rate_follows_the_day_and_the_served_tier(key, input_price):
    rate = list_rate(key)
    assert (rate.prices[0].input, rate.caveat) == (Decimal(input_price), None)


def test_a_batch_halves_only_what_the_vendor_halves():
    gemini = list_rate(key_for("gemini", "gemini-2.5-flash", JUNE, "batch")).prices[0]
    claude = list_rate(key_for("anthropic", "claude-haiku-4-5", JUNE, "batch")).prices[0]
    assert (gemini.output, gemini.cache_read) == (Decimal("1.25"), Decimal("0.03"))
    assert (claude.cache_read, claude.web_searches) == (Decimal("0.05"), 10)


@pytest.mark.parametrize(
    ("key", "caveat"),
    [
        (key_for("anthropic", "claude-haiku-4-5", JUNE, region="mars"), "region mars"),
        (key_for("openai", "gpt-4o", JUNE, "priority"), "no priority prices"),
        (key_for("openai", "gpt-4o-search-preview", JUNE), "a fee for each call"),
        (key_for("azure", "deepseek-v3.2", JUNE), "another host's prices"),
        (key_for("bedrock", "claude-sonnet-4-5", JUNE), "these are anthropic's"),
        (key_for("bedrock", "eu.amazon.nova-pro-v1:0", JUNE), "price in the US"),
        (key_for("perplexity", "sonar", JUNE), "other charges"),
        (key_for("openrouter", "meta-llama/llama-3.3-70b-instruct", JUNE), "price varies"),
        (key_for("my-gateway", "claude-haiku-4-5", JUNE), "these are anthropic's"),
        (key_for("deepseek", "deepseek-v4-flash", date(2026, 8, 18), hour=2), "no peak prices"),
    ],
)
def test_a_price_that_may_be_too_low_says_why(key, caveat):
    assert caveat in list_rate(key).caveat


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        (key_for("anthropic", "claude-haiku-4-5-turbo", JUNE), "does not list"),
        (key_for("anthropic", "claude-haiku-4-59", JUNE), "does not list"),
        (key_for("anthropic", "claude-opus-9", JUNE), "runtally prices update"),
        (key_for("unknown-host", "deepseek-chat", JUNE), "name who bills"),
        (key_for("cursor", "auto", JUNE), "whichever model"),
        (key_for("groq", "gpt-4o", JUNE), "does not list"),
        (key_for("anthropic", "claude-haiku-4-5", JUNE, "gold"), "no gold prices"),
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
    for provider in providers:
        for model in provider.models:
            pricing = rates.price(key_for(provider.id, model.id, JUNE), ours)
            if (prices := pricing.prices) and not pricing.caveat and ":free" not in model.id:
                price = calc_price(
                    theirs, model.id, provider_id=provider.id, genai_request_timestamp=NOON
                )
                assert sum(charges(ours, prices).values()) == price.total_price, model.id
                compared += 1
    assert compared > 600
