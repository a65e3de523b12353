import gzip
import json

import pytest
import zstandard

from runtally.drivers.gateway._bodies import estimate, unpacked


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
        ("/v1/embeddings", {}, 0),
    ],
)
def test_output_is_taken_at_its_ceiling(path, asked, most):
    assert estimate(path, json.dumps(asked).encode(), None).output_tokens == most


def test_text_counts_a_token_a_byte_and_a_picture_far_less():
    text, picture = (json.dumps([each * 40_000]).encode() for each in ("a ", "Zm"))
    assert [estimate("", body, None).input_tokens for body in (text, picture)] == [81_004, 11_003]


def test_a_packed_body_is_unpacked_no_further_than_the_limit():
    for encoding, pack in (("gzip", gzip.compress), ("zstd", zstandard.compress)):
        assert unpacked(pack(bytes(5000)), encoding, 100) == bytes(100)
        assert unpacked(b"not packed", encoding, 100) == b""
