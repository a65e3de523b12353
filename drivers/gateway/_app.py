"""The gateway's front door: checking a request, and preparing it for its upstream."""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from hmac import compare_digest
from urllib.parse import unquote, urlsplit

from aiohttp import ClientSession
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from runtally.drivers.capture import Outgoing, api_at, model_request
from runtally.drivers.gateway._bodies import asking_for_usage, estimate, unpacked
from runtally.drivers.gateway._errors import GatewayError
from runtally.drivers.gateway._relay import Call, Recorder, Relay, end_to_end
from runtally.drivers.gateway._routes import Route
from runtally.drivers.system import is_loopback
from runtally.journal.events import Billing
from runtally.projections.labels import checked_labels, parse_labels
from runtally.projections.providers import provider_named

TOKEN_HEADER, LABELS_HEADER = "x-runtally-token", "x-runtally-labels"
_REMADE = (b"host", b"content-length", b"expect")
_UNSENDABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f\ufffd]")
_SEMICOLON_PAIR = re.compile(r";\s*[\w.-]+\s*=")
_NO_USAGE = (
    "A stream was requested without stream_options.include_usage, so its cost will be unknown. "
    "Set that in the caller, or start the gateway with --ask-usage."
)
_log = logging.getLogger("runtally.gateway")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`stage`, `labels` and `billing` go on every dispatch.

    With `advises`, the first stream that will have no usage gives a warning.
    """

    stage: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    billing: Billing | None = "api-key"
    ask_usage: bool = False
    advises: bool = False
    timeout_s: float = 900  # OpenAI's flex tier may take this long to answer.
    max_body_mib: int = 64


class Gateway:
    """An ASGI application. With a `token`, it serves only the callers that give it."""

    def __init__(
        self,
        routes: Iterable[Route],
        recorder: Recorder,
        settings: Settings,
        token: str | None,
        session: ClientSession,
    ) -> None:
        self._routes = {route.engine: route for route in routes}
        self._settings, self._token, self._to_advise = settings, token, settings.advises
        self._relay = partial(Relay, session, recorder, settings.timeout_s)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        first, _, path = scope["raw_path"].decode("latin-1")[1:].partition("/")
        has_token = self._is_token(first)
        engine, _, path = path.partition("/") if has_token else (first, "", path)
        try:
            if not has_token:
                self._admit(request)
            await self._relay(await self._prepare(request, engine, f"/{path}"), send).run(receive)
            return
        except ClientDisconnect:  # before its request was whole, so nothing was sent
            return
        except GatewayError as raised:
            error = raised
        except Exception as fault:  # Its message is left out: it may quote a key or a prompt.
            _log.error("The gateway failed on a request, with %s.", type(fault).__name__)
            error = GatewayError(500, "internal_error", f"It failed ({type(fault).__name__}).")
        provider = provider_named(engine)
        api = api_at(f"/{path}") or (provider.apis[0] if provider and provider.apis else None)
        await error.response(api)(scope, receive, send)

    def _is_token(self, given: str) -> bool:
        return self._token is not None and compare_digest(given.encode(), self._token.encode())

    def _admit(self, request: Request) -> None:
        headers = request.headers
        if self._token and not self._is_token(headers.get(TOKEN_HEADER, "")):
            message = f"Send its token in {TOKEN_HEADER}, or as the first part of the path."
            raise GatewayError(401, "bad_token", message)
        # Any page that the user's browser shows can post to a port on loopback.
        origin = headers.get("origin")
        if origin and not (self._token or is_loopback(origin)):
            raise GatewayError(403, "foreign_origin", "It serves web pages only if it has a token.")

    async def _prepare(self, request: Request, engine: str, path: str) -> Call:
        settings, (route, url) = self._settings, self._find(engine, path)
        if "websocket" in request.headers.get("upgrade", "").lower():
            raise GatewayError(426, "no_websocket", "It cannot record a WebSocket. Use HTTP.")
        labels, body = self._labels(request), await self._body(request)
        headers = _forwarded(request)
        by_name, query = dict(headers), request.scope["query_string"].decode("latin-1")
        plain = unpacked(body, by_name.get("content-encoding", ""), settings.max_body_mib << 20)
        at = unquote(urlsplit(url).path)
        # aiohttp sends `curl -X post` on as a POST.
        outgoing = Outgoing(request.method.upper(), route.host, at, query, by_name, plain)
        call = Call(route, f"{url}?{query}" if query else url, outgoing, headers, body)
        if asked := model_request(outgoing, behind=route.engine):
            call.asked = asked
            call.started = asked.started(settings.stage, labels, settings.billing)
            call.estimate = estimate(at, plain, asked.region) if asked.api and plain else None
            if (settings.ask_usage or self._to_advise) and _usage_is_optional(call):
                self._see_to_usage(call)
        return call

    def _see_to_usage(self, call: Call) -> None:
        if not (asking := asking_for_usage(call.outgoing.body)):
            return
        if self._settings.ask_usage:
            call.body = asking
            call.headers = [pair for pair in call.headers if pair[0] != "content-encoding"]
        else:
            self._to_advise = False
            _log.warning(_NO_USAGE)

    def _find(self, engine: str, path: str) -> tuple[Route, str]:
        if (route := self._routes.get(engine)) is None:
            message = (
                "It has no such route. A path starts with its provider, as in /anthropic or "
                "/openai/v1. Add any other with --upstream ENGINE=URL."
            )
            raise GatewayError(404, "no_route", message)
        # An upstream would resolve these, to a place off the route or a call that looked free.
        if "#" in path or {".", ".."} & set(unquote(path).replace("\\", "/").split("/")):
            raise GatewayError(
                400, "bad_path", "A path cannot have a # or a part that is only dots."
            )
        if (url := route.target(path)) is None:
            raise GatewayError(404, "no_route", f"Paths for {engine} start /{engine}{route.path}/.")
        return route, url

    def _labels(self, request: Request) -> Mapping[str, str]:
        if not (given := request.headers.getlist(LABELS_HEADER)):
            return self._settings.labels
        try:
            pairs = ",".join(given).encode("latin-1").decode().split(",")
            # As one long value, it would slip past the caps on both labels.
            if any(map(_SEMICOLON_PAIR.search, pairs)):
                raise ValueError("Separate labels with commas. Write a ; in a value as %3B.")
            own = parse_labels(unquote(pair, errors="strict") for pair in pairs if pair.strip())
            return checked_labels({**self._settings.labels, **own})
        except UnicodeError:
            raise GatewayError(400, "bad_label", f"{LABELS_HEADER} is not UTF-8.") from None
        except ValueError as error:
            raise GatewayError(400, "bad_label", f"In {LABELS_HEADER}: {error}") from None

    async def _body(self, request: Request) -> bytes:
        limit_mib, body = self._settings.max_body_mib, bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit_mib << 20:
                message = f"The request's body is over the limit of {limit_mib} MiB."
                raise GatewayError(413, "body_too_large", message)
        return bytes(body)


def _forwarded(request: Request) -> list[tuple[str, str]]:
    headers = [
        (name.decode("latin-1"), value.decode(errors="replace"))
        for name, value in end_to_end(request.scope["headers"])
        if name not in _REMADE and not name.startswith(b"x-runtally-")
    ]
    if name := next((name for name, value in headers if _UNSENDABLE.search(value)), None):
        raise GatewayError(400, "bad_header", f"The header {name} is not printable UTF-8.")
    return headers


def _usage_is_optional(call: Call) -> bool:
    provider = provider_named(call.asked.engine) if call.asked else None
    unasked = provider is not None and provider.streams_usage
    return call.outgoing.path.endswith("/completions") and not unasked
