"""Reading a request's body: unpacking it, the most that it can use, and asking for its usage."""

import re
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from itertools import product
from typing import Any, NamedTuple

import msgspec
import zstandard

from runtally.drivers.usage import Json, dig
from runtally.journal.events import DispatchStarted, Usage
from runtally.projections.costs import Rates

# For what a provider adds to a prompt, such as its instructions for tools.
ADDED_INPUT_TOKENS = 1_000
ASSUMED_OUTPUT_TOKENS = 32_000
BASE64_BYTES_PER_TOKEN = 8
_MAX_TOKENS = 10**12
_BASE64 = re.compile(rb'[",][\w+/-]{1000,}')
# What comes before a file or sealed reasoning. The same letters in a prompt are read as text.
_BEFORE_PACKED = re.compile(
    rb'(?:"data:[^"]+;base64,|(?:data|bytes|[sS]ignature|encrypted_\w+)"\s*:\s*")$'
)
_GEMINI_CONFIG = ("generationConfig", "generation_config")  # It takes any name in either form.
_CEILINGS = (
    ("max_tokens",),
    ("max_completion_tokens",),
    ("max_output_tokens",),
    ("inferenceConfig", "maxTokens"),
    *product(_GEMINI_CONFIG, ("maxOutputTokens", "max_output_tokens")),
)
_CHOICES = (("n",), ("best_of",), *product(_GEMINI_CONFIG, ("candidateCount", "candidate_count")))
_NO_OUTPUT = re.compile(r"(embed|embeddings|rerank|embedContents?)$", re.IGNORECASE)
_NOT_JSON = (ValueError, RecursionError, msgspec.DecodeError)


class Estimate(NamedTuple):
    """The most tokens that a request is expected to use, and how it asks to be served."""

    input_tokens: int
    output_tokens: int
    tier: str | None = None
    region: str | None = None
    cached_for_an_hour: bool = False

    def usd(self, started: DispatchStarted, rates: Rates) -> Decimal | None:
        """With its input priced as plain or as written to a cache, whichever is dearer.

        None if it has no price, or if the dearer tier that it asks for has none.
        """
        if started.model is None:
            return None
        key = rates.rules.key(
            started.engine, started.model, datetime.now(UTC), self.tier, self.region
        )
        sent, got = self.input_tokens, self.output_tokens
        plain = Usage(input=sent, cache_read=0, cache_write=0, output=got)
        long = sent if self.cached_for_an_hour else 0
        cached = Usage(input=0, cache_read=0, cache_write=sent, cache_write_1h=long, output=got)
        pricing = rates.price(key, plain)
        if self.tier and pricing.caveat != rates.price(key._replace(tier="standard"), plain).caveat:
            return None
        usd = pricing.usd(plain)
        return usd and max(usd, rates.price(key, cached).usd(cached) or usd)


def estimate(path: str, body: bytes, region: str | None) -> Estimate:
    """No token is shorter than a byte. Images and files take far fewer than their bytes."""
    asked: Any = None
    with suppress(*_NOT_JSON):
        asked = msgspec.json.decode(body)
    packed = sum(
        end - start
        for start, end in (found.span() for found in _BASE64.finditer(body))
        if _BEFORE_PACKED.search(body, max(start - 120, 0), start + 1)
    )
    output = _largest(asked, _CEILINGS) or ASSUMED_OUTPUT_TOKENS
    output *= 0 if _NO_OUTPUT.search(path) else (_largest(asked, _CHOICES) or 1) * _prompts(asked)
    tier = "fast" if dig(asked, "speed") == "fast" else dig(asked, "service_tier")
    return Estimate(
        input_tokens=len(body) - packed + packed // BASE64_BYTES_PER_TOKEN + ADDED_INPUT_TOKENS,
        output_tokens=min(output, _MAX_TOKENS),
        # A provider may serve a request for a cheaper tier on the standard one.
        tier=tier if tier in ("priority", "fast") else None,
        region="us" if dig(asked, "inference_geo") == "us" else region,
        cached_for_an_hour=b'"1h"' in body,
    )


def _prompts(asked: Json) -> int:
    """The Completions API answers each of a list of prompts. A list of numbers is one prompt."""
    prompt = dig(asked, "prompt")
    listed = prompt if isinstance(prompt, list) else ()
    return sum(not isinstance(each, int) for each in listed) or 1


def _largest(asked: Json, places: tuple[tuple[str, ...], ...]) -> int:
    values = (dig(asked, *place) for place in places)
    return max((int(n) for n in values if isinstance(n, int | float) and n > 0), default=0)


def unpacked(body: bytes, encoding: str, limit: int) -> bytes:
    """The body without its content encoding, cut at `limit`. Empty if it cannot be read."""
    with suppress(zlib.error, zstandard.ZstdError):
        match encoding.strip().lower():
            case "" | "identity":
                return body
            case "gzip" | "deflate":
                return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, limit)
            case "zstd":
                return zstandard.ZstdDecompressor().stream_reader(body).read(limit)
    return b""


def asking_for_usage(body: bytes) -> bytes | None:
    """A Chat Completions stream's body with `include_usage`, or None if it needs no change."""
    with suppress(*_NOT_JSON):
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        options = msgspec.json.decode(fields.get("stream_options", b"null"), type=Json | None) or {}
        if bytes(fields.get("stream", b"")) == b"true" and options.get("include_usage") is None:
            return msgspec.json.encode(
                fields | {"stream_options": options | {"include_usage": True}}
            )
    return None
