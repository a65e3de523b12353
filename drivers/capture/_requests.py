"""Classifying a request: a dispatch, a poll for an earlier response, or a call that is free."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qs

import msgspec

from runtally.drivers.capture._responses import ResponseReader, without
from runtally.drivers.system import is_loopback_host, new_dispatch_id, observe
from runtally.drivers.usage import short
from runtally.journal import MIN_KEY_CHARS
from runtally.journal.events import Billing, DispatchStarted
from runtally.projections import billing
from runtally.projections.providers import (
    UNKNOWN_HOST,
    Api,
    engine_at,
    engine_on_loopback,
    provider_named,
    region_at,
)

_POLL = re.compile(r"GET .*/responses/[^/]+|POST .*/responses/[^/]+/cancel")
_FREE = re.compile(
    r"""
    (?: /count[_-]tokens(?::rawPredict)? | :countTokens | /input_tokens | /moderations
      | [/:]cancel | /token | /client_secrets | /chat/completions/[^/]+ | /threads
      | /(?:de)?tokenize | /threads/[^/]+(?:/messages(?:/[^/]+)?)? ) $
    """,
    re.VERBOSE,
)
_STORAGE = re.compile(
    r"""
    /v\d\w*/( files | uploads | conversations | assistants | vector_stores | skills
            | organizations? | fileSearchStores ) (?:/|$)
    """,
    re.VERBOSE,
)
_PAID_STORAGE = ("mistral", "conversations")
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
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


class _RequestBody(msgspec.Struct):
    model: str | None = None


_decode_body = msgspec.json.Decoder(_RequestBody).decode


class Outgoing(NamedTuple):
    """A request on its way to a provider. Its headers have their names in lower case."""

    method: str
    host: str
    path: str
    query: str
    headers: Mapping[str, str]
    body: bytes


class ModelRequest(NamedTuple):
    """A request that may cost money. `api` is None where we cannot read the answer.

    `billing` is set where the request itself shows it.
    """

    api: Api | None
    engine: str
    model: str | None
    attempt: int
    billing: Billing | None
    region: str | None
    keys: tuple[str, ...]

    def started(
        self, stage: str | None, labels: Mapping[str, str], billing: Billing | None
    ) -> DispatchStarted:
        event = DispatchStarted(
            dispatch_id=new_dispatch_id(),
            engine=self.engine,
            model=self.model,
            stage=stage,
            billing=self.billing or billing,
            attempt=self.attempt,
            labels=dict(labels) or None,
        )
        return without(self.keys, event)

    def reader(self, dispatch_id: str) -> ResponseReader:
        return ResponseReader(dispatch_id, self.api, self.region, self.keys)


def default_billing(environ: Mapping[str, str]) -> Billing | None:
    """An SDK or an HTTP client has the same billing modes whichever provider it calls."""
    return billing.resolve(("api-key", "cloud"), observe(billing.SETTING, environ))


def poll_reader(request: Outgoing) -> ResponseReader | None:
    """For a request that asks after a background response."""
    polls = _POLL.fullmatch(f"{request.method} {request.path}")
    return ResponseReader("", "responses", keys=_keys(request)) if polls else None


def api_at(path: str) -> Api | None:
    return next((api for api, ending in _APIS.items() if ending.search(path)), None)


def model_request(request: Outgoing, behind: str | None = None) -> ModelRequest | None:
    """Any POST may cost money, unless it is known not to.

    `behind` is the engine to take for a host that no row has.
    """
    path, host = request.path.rstrip("/"), request.host
    if request.method != "POST" or (paid := _paid_address(host, path, behind)) is None:
        return None
    (api, engine, region), model = paid, _model(request, path)
    engine = engine or _engine_behind(host, api or _api_of_sdk(request), model, behind)
    retries = request.headers.get("x-stainless-retry-count", "")
    keys = _keys(request)
    return ModelRequest(
        api=api,
        engine=engine,
        model=model,
        attempt=int(retries) + 1 if retries.isdecimal() and len(retries) < 10 else 1,
        billing=_billing(request, engine, keys),
        region=region,
        keys=keys,
    )


@lru_cache(maxsize=256)  # It tries the patterns of every row.
def _paid_address(
    host: str, path: str, behind: str | None
) -> tuple[Api | None, str | None, str | None] | None:
    """The API, the engine and the region that an address shows, or None if it is free."""
    api, engine = api_at(path), engine_at(host, path)
    # A proxy's base URL may hold one of these words, and Mistral's conversations run a model.
    stored = None if api else _STORAGE.search(path)
    if _FREE.search(path) or (stored and (engine or behind, stored[1]) != _PAID_STORAGE):
        return None
    return api, engine, region_at(host)


def _billing(request: Outgoing, engine: str, keys: tuple[str, ...]) -> Billing | None:
    provider = provider_named(engine)
    if request.host.endswith(_CLOUD_HOSTS) or (provider and provider.is_cloud):
        return "cloud"
    # Claude Code and Codex, when they are signed in to a plan.
    if "chatgpt-account-id" in request.headers or any(k.startswith("sk-ant-oat") for k in keys):
        return "subscription"
    return None


def _keys(request: Outgoing) -> tuple[str, ...]:
    given = [request.headers.get(name, "").rpartition(" ")[2] for name in _KEY_HEADERS]
    given += parse_qs(request.query).get("key", ()) if request.query else ()
    return tuple(key for key in given if len(key) >= MIN_KEY_CHARS)


def _engine_behind(host: str, api: Api | None, model: str | None, named: str | None) -> str:
    """For a host that no row has."""
    if named is None:
        return engine_on_loopback(api, model) if is_loopback_host(host) else UNKNOWN_HOST
    # OPENAI_BASE_URL often names a server of open models, where OpenAI's prices do not hold.
    closed = api and (provider := provider_named(named)) and provider.closed_models
    return UNKNOWN_HOST if closed and engine_on_loopback(api, model) == UNKNOWN_HOST else named


def _api_of_sdk(request: Outgoing) -> Api | None:
    if "anthropic-version" in request.headers:
        return "messages"
    return "chat_completions" if "OpenAI/" in request.headers.get("user-agent", "") else None


def _model(request: Outgoing, path: str) -> str | None:
    try:
        model = _decode_body(request.body).model
    except (RecursionError, ValueError, msgspec.DecodeError):
        model = None
    if not model and (found := _MODEL_IN_PATH.search(path)):
        model = found[1] or found[2] or found[3]
    return short(model)
