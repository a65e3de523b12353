"""The HTTP client for one game at one host. It retries no request and follows no redirect."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Self, TypeVar
from urllib.parse import urlsplit

import msgspec

from runtally.drivers import host_api
from runtally.drivers.builds import host_of, origin_of
from runtally.drivers.system import is_loopback
from runtally.journal import BadInput, Refused, RuntallyError, Scrubber
from runtally.projections.admissions import Account
from runtally.projections.money import cents_text
from runtally.projections.wording import one_line

T = TypeVar("T")

TIMEOUT_S = 20
MAX_ANSWER_BYTES = 64 << 20

# The only answers which promise that nothing was charged, and what to do about each.
_ADVICE = {
    "unauthorized": f"check {host_api.TOKEN_VARIABLE}",
    "hosted_funding_required": "ask the host's operator to add funds",
    "quote_not_accepted": "ask for a new quote",
    "not_found": "check --host and --game, and see `runtally build status`",
    "recorded_unavailable": "ask for something that the host offers",
    "recorded_setup_required": "ask the host's operator to install or set what is missing",
    "hosted_global_capacity": "try again later",
    "too_many_active_hosted_runs": "wait for a run to end, or cancel one",
    "hosted_daily_capacity": "try again tomorrow",
    "hosted_build_too_large": "upload a smaller build",
    "hosted_build_safety_hold": "see `runtally build status`, or upload the build again",
}
_MAX_URL_CHARS = 300


class HostRefused(Refused):
    """A refusal with which the host promises that it charged nothing."""

    def __init__(self, failure: host_api.ErrorDetail) -> None:
        advice = _ADVICE[failure.code]
        if failure.top_up_cents:
            advice = advice.replace("funds", cents_text(failure.top_up_cents))
        self.failure = failure
        self.summary = f"The host refused: {failure.message.rstrip('.') or failure.code}."
        super().__init__(f"{self.summary} Nothing was charged; {advice}.", code=failure.code)


class NoAnswer(RuntallyError):
    """No reply, or one that leaves the outcome open. `status` is the HTTP status, if any."""

    code = "no_answer"

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def what_happened(error: RuntallyError) -> str:
    """The error's message without "Nothing was charged", which is untrue after a payment."""
    return error.summary if isinstance(error, HostRefused) else str(error)


class Host:
    def __init__(self, url: str, game: str, environ: Mapping[str, str]) -> None:
        self.url, self.game = host_address(url), host_api.check_game(game)
        if self.url.startswith("http:") and not is_loopback(self.url):
            raise BadInput(
                f"The token is not sent to {self.url} unencrypted. Give an https:// address."
            )
        token = host_api.read_token(environ)
        self._scrubber = Scrubber([token])
        import httpx  # Here, so that reading admissions from the journal loads no HTTP code.

        self._http_errors = (httpx.HTTPError, httpx.InvalidURL)
        self._client = httpx.Client(
            headers={"authorization": f"Bearer {token}", host_api.AS_WRITTEN: "yes"},
            timeout=TIMEOUT_S,
            verify=self.url.startswith("https:"),  # Plain HTTP need not load the certificates.
            # An idle connection may die at the consent prompt, and leave the payment unknown.
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=not is_loopback(self.url),  # A proxy would read the token in plain HTTP.
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    @cached_property
    def capabilities(self) -> host_api.Capabilities:
        return self.get("hosted/capabilities", host_api.Capabilities)

    @property
    def account(self) -> Account:
        return Account(self.url, self.game, self.capabilities.host_id)

    def get(self, route: str, shape: type[T]) -> T:
        return self._decode(self._send("GET", route), shape)

    def get_if_there(self, route: str, shape: type[T]) -> T | None:
        try:
            return self.get(route, shape)
        except (HostRefused, NoAnswer) as error:
            if error.code == "not_found" or getattr(error, "status", None) == 404:
                return None
            raise

    def post(self, route: str, body: object, shape: type[T]) -> T:
        headers = {"content-type": "application/json"}
        return self._decode(self._send("POST", route, msgspec.json.encode(body), headers), shape)

    def put(self, route: str, pieces: Iterable[bytes], size_bytes: int, shape: type[T]) -> T:
        headers = {"content-type": "application/zip", "content-length": str(size_bytes)}
        return self._decode(self._send("PUT", route, pieces, headers), shape)

    def download(self, route: str, limit_bytes: int) -> bytes:
        return self._send("GET", route, limit_bytes=limit_bytes)

    def _send(
        self,
        method: str,
        route: str,
        content: bytes | Iterable[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
        limit_bytes: int = MAX_ANSWER_BYTES,
    ) -> bytes:
        url, body = f"{self.url}{host_api.ROOT.format(game=self.game)}/{route}", bytearray()
        try:
            with self._client.stream(method, url, content=content, headers=headers) as reply:
                for piece in reply.iter_bytes():
                    body += piece
                    if len(body) > limit_bytes:
                        raise NoAnswer(f"{self.url} sent over the limit of {limit_bytes:,} bytes.")
        except self._http_errors as error:
            reason = self._safe_line(str(error) or type(error).__name__).rstrip(".")
            raise NoAnswer(f"{self.url} did not answer ({reason}).") from error
        if not reply.is_success:
            raise self._failure(reply.status_code, bytes(body))
        return bytes(body)

    def _failure(self, status: int, body: bytes) -> RuntallyError:
        if status == 401:
            return HostRefused(
                host_api.ErrorDetail(
                    "unauthorized", "The token is wrong, revoked, or for another game."
                )
            )
        reason = ""
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            failure = msgspec.json.decode(body, type=host_api.ErrorBody).error
            reason = self._safe_line(failure.message)
            # After a server error no code can be trusted, and only a 401 means unauthorized.
            is_trusted = 400 <= status < 500 or status == 503
            if is_trusted and failure.code in _ADVICE.keys() - {"unauthorized"}:
                return HostRefused(host_api.ErrorDetail(failure.code, reason, failure.top_up_cents))
        detail = f" ({reason.rstrip('.')})" if reason else ""
        return NoAnswer(f"{self.url} answered {status}{detail}.", status)

    def _decode(self, body: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise NoAnswer(
                f"{self.url} sent an answer that cannot be read ({self._safe_line(str(error))})."
            ) from error

    def _safe_line(self, text: str) -> str:
        return one_line(self._scrubber.text(text))


def host_address(url: str) -> str:
    """The address in its one standard spelling."""
    url = url.strip()
    origin = origin_of(url)
    if origin is None or len(url) > _MAX_URL_CHARS or any(mark in url for mark in "@?#\\ "):
        # The value is left out: it may hold a password.
        raise BadInput(
            "A host is a whole http:// or https:// address, with no password or query, "
            "such as http://127.0.0.1:8750."
        )
    path = urlsplit(url).path.rstrip("/").removesuffix("/api/v1")
    return f"{origin.scheme}://{host_of(url)}{path}"
