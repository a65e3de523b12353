import gzip
import json

import pytest
import zstandard

from runtally.drivers.gateway._bodies import estimate, unpacked
from runtally.drivers.prices import load_rates
from runtally.journal.events import DispatchStarted


@pytest.mark.parametrize(
    ("path", "asked", "most"),
    [
        ("/v1/messages", {"max_tokens": 50}, 50),
        ("/v1/chat/completions", {"max_completion_tokens": 50, "n": 3}, 150),
        ("/v1/responses", {"max_output_tokens": None}, 32_000),
        ("/v1/responses", {"max_output_tokens": -5, "service_tier": []}, 32_000),
        ("/v1/responses", {"max_output_tokens": 1e300}, 10**12),
        ("/v1/responses", ["not an object"], 32_000),
        ("/v1beta/models/a:generateContent", {"generationConfig": {"maxOutputTokens": 9}}, 9),
        ("/a:generateContent", {"generation_config": {"candidate_count": 2}}, 64_000),
        ("/v1/completions", {"prompt": ["a", "b", "c"], "max_tokens": 10}, 30),
        ("/v1/completions", {"prompt": [1, 2, 3], "max_tokens": 10}, 10),
        ("/v1/embeddings", {}, 0),
    ],
)
def test_output_is_taken_at_its_ceiling(path, asked, most):
    assert estimate(path, json.dumps(asked).encode(), None).output_tokens == most


@pytest.mark.parametrize(
    ("asked", "thousands"),
    [
        ({"text": "a " * 40_000}, 81),
        ({"text": "ACGT" * 20_000}, 81),
        ({"text": "id,sequence\n1," + "ACGT" * 20_000}, 81),
        ({"data": "Zm+/" * 20_000}, 11),
        ({"data": "Zm-_" * 20_000}, 11),
        ({"url": "data:image/png;base64," + "Zm+/" * 20_000}, 11),
    ],
)
def test_text_counts_a_token_a_byte_and_a_picture_far_less(asked, thousands):
    assert estimate("", json.dumps(asked).encode(), None).input_tokens // 1000 == thousands


def test_a_dearer_tier_is_taken_at_its_own_price_or_has_none():
    def usd(engine, model, **asked):
        started = DispatchStarted(dispatch_id="a", engine=engine, model=model)
        return estimate("", json.dumps(asked).encode(), None).usd(started, load_rates())

    assert usd("openai", "gpt-5", service_tier="priority") > usd("openai", "gpt-5") * 3 / 2
    assert usd("anthropic", "claude-haiku-4-5") > 0
    assert usd("anthropic", "claude-haiku-4-5", speed="fast") is None


def test_a_packed_body_is_unpacked_no_further_than_the_limit():
    for encoding, pack in (("gzip", gzip.compress), ("zstd", zstandard.compress)):
        assert unpacked(pack(bytes(5000)), encoding, 100) == bytes(100)
        assert unpacked(b"not packed", encoding, 100) == b""
