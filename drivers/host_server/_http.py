"""What every route shares: the token, the limit on a body, and answers in JSON."""

import asyncio
import hmac
import logging
from typing import TypeVar

import msgspec
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match, Mount
from starlette.types import ASGIApp, Receive, Scope, Send

from runtally.drivers.host_api import ErrorBody, ErrorDetail
from runtally.drivers.host_server._tokens import GameTokens, digest_of
from runtally.journal import RuntallyError

T = TypeVar("T")
log = logging.getLogger("runtally.host")

MAX_BODY_BYTES = 64 << 10
BODY_WAIT_S = 30
_STATUSES = {
    "bad_request": 400,
    "unauthorized": 401,
    "hosted_funding_required": 402,
    "not_found": 404,
    "body_too_large": 413,
    "hosted_build_too_large": 413,
    "hosted_global_capacity": 429,
    "too_many_active_hosted_runs": 429,
    "hosted_daily_capacity": 429,
    "host_failed": 500,
}


class RequestRejected(Exception):
    """A route raises this to answer with an error."""

    def __init__(self, code: str, message: str, top_up_cents: int | None = None) -> None:
        body = ErrorBody(ErrorDetail(code, message, top_up_cents))
        self.response = answer(body, _STATUSES.get(code, 409))


class RequireToken:
    """Lets nothing through without a token, not even to learn that a route is missing.

    The operator's opens every route. A game's opens those that `mount` will give to that game.
    """

    def __init__(self, app: ASGIApp, mount: Mount, operators: str, games: GameTokens) -> None:
        self._app, self._mount, self._games = app, mount, games
        self._operators = digest_of(operators)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._has_token(scope):
            await self._app(scope, receive, send)
        else:
            response = RequestRejected("unauthorized", "A valid bearer token is needed.").response
            response.headers["www-authenticate"] = "Bearer"
            await response(scope, receive, send)

    def _has_token(self, scope: Scope) -> bool:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return False
        # Digests have one length, so the time taken does not reveal the token's length.
        digest = digest_of(token)
        if hmac.compare_digest(digest, self._operators):
            return True
        match, matched = self._mount.matches(scope)
        try:
            return match is Match.FULL and self._games.opens(digest, matched["path_params"]["game"])
        except (RuntallyError, OSError) as error:
            log.error("%s", error)
            return False


def answer(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, media_type="application/json")


async def read_body(request: Request, shape: type[T]) -> T:
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_WAIT_S):
            async for piece in request.stream():
                body += piece
                if len(body) > MAX_BODY_BYTES:
                    raise RequestRejected("body_too_large", "A body may be 64 KiB at most.")
        return msgspec.json.decode(body, type=shape)
    except TimeoutError as error:
        message = f"A body must arrive within {BODY_WAIT_S} seconds."
        raise RequestRejected("bad_request", message) from error
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise RequestRejected("bad_request", f"The body cannot be read: {error}.") from error
