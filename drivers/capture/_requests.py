"""Classifying a request: a dispatch, a poll for an earlier response, or a call that is free."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from runtally.drivers.system import is_loopback
from runtally.drivers.usage import short
from runtally.projections.providers import (
    UNKNOWN_HOST,
    Api,
    engine_at,
    engine_on_loopback,
    provider_named,
    region_at,
)

if TYPE_CHECKING:
    from httpx import Request

_POLL = re.compile(r"GET .*/responses/[^/]+|POST .*/responses/[^/]+/cancel")
_FREE = re.compile(
    r"""
      (?: /count[_-]tokens(?::rawPredict)? | :countTokens | /input_tokens | /moderations
        | [/:]cancel | /token | /client_secrets | /chat/completions/[^/]+ | /threads
        | /(?:de)?tokenize | /threads/[^/]+(?:/messages(?:/[^/]+)?)? ) $
    | /v\d\w*/(?: files | uploads | conversations | assistants | vector_stores | skills
                | organizations? | fileSearchStores ) (?:/|$)
    """,
    re.VERBOSE,
)
_APIS: dict[Api, re.Pattern[str]] = {
    "messages": re.compile(
        r"(/messages|/anthropic/.*:(streamR|r)awPredict|anthropic.*/invoke[a-z-]*)$"
    ),
    "chat_completions": re.compile(r"/(completions|embeddings)$"),
    "responses": re.compile(r"/responses(/compact)?$"),
    "generate_content": re.compile(
        r":((streamG|g)enerateContent|embedContent|batchEmbedContents)$"
    ),
    "converse": re.compile(r"/model/.*/(converse(-stream)?|invoke(-with-response-stream)?)$"),
    "cohere": re.compile(r"/v[12]/(chat|embed|rerank)$"),
}
_MODEL_IN_PATH = re.compile(r"/models/([^/:]+):|/deployments/([^/]+)/|/model/(.+)/[^/]+$")
_CLOUD_HOSTS = (".amazonaws.com", ".api.aws", ".azure.com")
_KEY_HEADERS = {b"authorization", b"x-api-key", b"api-key", b"x-goog-api-key"}


class _RequestBody(msgspec.Struct):
    model: str | None = None


_decode_body = msgspec.json.Decoder(_RequestBody).decode


class ModelRequest(NamedTuple):
    """A request that may cost money. `api` is None where we cannot read the answer."""

    api: Api | None
    engine: str
    model: str | None
    attempt: int
    cloud: bool
    region: str | None


def is_poll(request: "Request") -> bool:
    return bool(_POLL.fullmatch(f"{request.method} {request.url.path}"))


def model_request(request: "Request") -> ModelRequest | None:
    """Any POST may cost money, unless it is known not to."""
    path, host = request.url.path.rstrip("/"), request.url.host
    if request.method != "POST" or _FREE.search(path):
        return None
    api = next((api for api, ending in _APIS.items() if ending.search(path)), None)
    retries = request.headers.get("x-stainless-retry-count", "")
    model = _model(request, path)
    engine = engine_at(host, path) or _engine_behind(host, api or _api_of_sdk(request), model)
    provider = provider_named(engine)
    return ModelRequest(
        api=api,
        engine=engine,
        model=model,
        attempt=int(retries) + 1 if retries.isdecimal() else 1,
        cloud=host.endswith(_CLOUD_HOSTS) or bool(provider and provider.is_cloud),
        region=region_at(host),
    )


def keys(request: "Request") -> Iterator[str]:
    for name, raw in request.headers.raw:  # One pass: each lookup by name is a pass of its own.
        if name.lower() in _KEY_HEADERS:
            yield raw.decode("latin-1").rpartition(" ")[2]
    if request.url.query and (value := request.url.params.get("key")):
        yield value


def _engine_behind(host: str, api: Api | None, model: str | None) -> str:
    """For a host that no row has."""
    local = is_loopback(f"//[{host}]" if ":" in host else f"//{host}")
    return engine_on_loopback(api, model) if local else UNKNOWN_HOST


def _api_of_sdk(request: "Request") -> Api | None:
    if "anthropic-version" in request.headers:
        return "messages"
    return "chat_completions" if "OpenAI/" in request.headers.get("user-agent", "") else None


def _model(request: "Request", path: str) -> str | None:
    try:
        model = _decode_body(request.content).model
    except (RuntimeError, ValueError, msgspec.DecodeError):  # a streamed upload, or not JSON
        model = None
    if not model and (found := _MODEL_IN_PATH.search(path)):
        model = found[1] or found[2] or found[3]
    return short(model)
