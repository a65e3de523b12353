"""A transport that journals each exchange, and copies of clients that use it.

It serves httpx and httpx2, sync and async. It imports neither library, but takes what it needs from
the objects that it is handed.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from copy import copy
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self, cast

from runtally.drivers.capture._exchange import Exchange, Work
from runtally.drivers.capture._requests import Outgoing
from runtally.drivers.capture._responses import decoder
from runtally.journal import BadInput, RuntallyError

if TYPE_CHECKING:
    from httpx import Request, Response

Watch = Callable[[Outgoing], Exchange | None]
_SDK_ERRORS = (("anthropic", "AnthropicError"), ("openai", "OpenAIError"))


class Transport:
    """`owner` is kept alive, since an SDK's HTTP client closes `inner` when it is collected."""

    def __init__(self, inner: Any, watch: Watch, owner: object = None) -> None:
        if isinstance(inner, Transport):  # Wrapped twice, each call would be counted twice.
            inner, owner = inner._inner, (owner, inner._owner)
        self._inner: Any = inner
        self._owner: object = owner
        self._watch = watch

    def handle_request(self, request: "Request") -> "Response":
        if (exchange := self._watch(_outgoing(request))) is None:
            return cast("Response", self._inner.handle_request(request))
        exchange.start()
        try:
            response: Response = self._inner.handle_request(request)
        except BaseException as error:
            exchange.fail(error)
            raise
        if not _observe_body(response, exchange, _SyncBody):
            exchange.end()
        return response

    async def handle_async_request(self, request: "Request") -> "Response":
        if (exchange := self._watch(_outgoing(request))) is None:
            return cast("Response", await self._inner.handle_async_request(request))
        try:
            await _run_in_thread(exchange.start)
        except BaseException as error:
            await _after(error, partial(exchange.end, "unsent", "cancelled before it was sent"))
            raise
        try:
            response: Response = await self._inner.handle_async_request(request)
        except BaseException as error:
            await _after(error, partial(exchange.fail, error))
            raise
        if not _observe_body(response, exchange, _AsyncBody):
            await _run_even_if_cancelled(exchange.end)
        return response

    def close(self) -> None:
        self._inner.close()

    async def aclose(self) -> None:
        await self._inner.aclose()

    def __enter__(self) -> Self:
        self._inner.__enter__()
        return self

    def __exit__(self, *raised: object) -> None:
        self._inner.__exit__(*raised)

    async def __aenter__(self) -> Self:
        await self._inner.__aenter__()
        return self

    async def __aexit__(self, *raised: object) -> None:
        await self._inner.__aexit__(*raised)


class _Body:
    def __init__(self, inner: Any, exchange: Exchange) -> None:
        self._inner, self._exchange = inner, exchange

    def __del__(self) -> None:
        if not self._exchange.over:
            _run_soon(partial(self._exchange.end, "cancelled"))


class _SyncBody(_Body):
    base = "SyncByteStream"

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._inner:
                if work := self._exchange.feed(chunk):
                    work()
                yield chunk
        except BaseException as error:
            self._exchange.fail(error)
            raise
        self._exchange.end()

    def close(self) -> None:
        self._exchange.end("cancelled")
        self._inner.close()


class _AsyncBody(_Body):
    base = "AsyncByteStream"

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._inner:
                if work := self._exchange.feed(chunk):
                    await _run_even_if_cancelled(work)
                yield chunk
        except BaseException as error:
            await _after(error, partial(self._exchange.fail, error))
            raise
        if not self._exchange.over:
            await _run_even_if_cancelled(self._exchange.end)

    async def aclose(self) -> None:
        try:
            await self._inner.aclose()
        finally:
            if not self._exchange.over:
                await _run_even_if_cancelled(partial(self._exchange.end, "cancelled"))


def _observe_body(response: "Response", exchange: Exchange, body: Any) -> bool:
    """Listen to the body as the caller reads it. False if it has been read already."""
    if response.is_closed:  # as from a cache or a mock
        exchange.open(response.status_code, response.headers, None)
        exchange.feed(getattr(response, "_content", b""))
        return False
    library = sys.modules[type(response).__mro__[-2].__module__.partition(".")[0]]
    decode = decoder(library, response.headers.get("content-encoding"))
    exchange.open(response.status_code, response.headers, decode)
    response.stream = _stream_class(body, getattr(library, body.base))(response.stream, exchange)
    return True


@cache
def _stream_class(body: type, base: type) -> type:
    return type(body.__name__, (body, base), {})  # Each library insists on its own base class.


def _outgoing(request: "Request") -> Outgoing:
    url = request.url
    headers = {name.decode().lower(): raw.decode("latin-1") for name, raw in request.headers.raw}
    body = getattr(request, "_content", b"")  # A streamed upload has none.
    return Outgoing(request.method, url.host, url.path, url.query.decode(), headers, body)


def _in_thread(work: Work) -> "asyncio.Future[None] | None":
    """None if the work had to be done here: under trio, or as the loop shuts down."""
    try:
        return asyncio.get_running_loop().run_in_executor(None, work)
    except RuntimeError:
        pass
    work()
    return None


async def _run_in_thread(work: Work) -> None:
    if done := _in_thread(work):
        await done


async def _run_even_if_cancelled(work: Work) -> None:
    if done := _in_thread(work):
        await asyncio.shield(done)


def _run_soon(work: Work) -> None:
    """For code that cannot await. If the loop stops first, closing the run ends the dispatch."""
    try:  # Not straight to a thread: the garbage collector may have interrupted the thread pool.
        asyncio.get_running_loop().call_soon_threadsafe(_in_thread, work)
    except RuntimeError:
        work()


async def _after(error: BaseException, work: Work) -> None:
    if isinstance(error, Exception | asyncio.CancelledError):
        await _run_even_if_cancelled(work)
    else:  # A coroutine that is being closed cannot await.
        _run_soon(work)


def watched(client: Any, watch: Watch) -> Any:
    if _is_http(client):
        return _watched_http(client, watch)
    if _is_http(getattr(client, "_client", None)) and hasattr(client, "with_options"):
        return client.with_options(http_client=_watched_http(client._client, watch))
    name = f"the class {client.__name__}" if isinstance(client, type) else type(client).__name__
    raise BadInput(
        f"Cannot wrap {name}. Pass an Anthropic, OpenAI, httpx or httpx2 client, or give your "
        "library an httpx client that is wrapped."
    )


def not_retried_by_sdks(error: RuntallyError) -> RuntallyError:
    """The error in a form that an SDK lets through. Others it retries as "Connection error"."""
    own = (getattr(sys.modules.get(sdk), name, None) for sdk, name in _SDK_ERRORS)
    kind = type(type(error).__name__, (type(error), *filter(None, own)), {})
    combined: RuntallyError = kind(f"The request was not sent. {error}", code=error.code)
    return combined


def _is_http(client: object) -> bool:
    return hasattr(client, "_transport") and hasattr(client, "_mounts")


def _watched_http(client: Any, watch: Watch) -> Any:
    # httpx offers no way to read back a client's proxies, TLS settings or limits: share its pools.
    copied = copy(client)
    if hasattr(client, "__del__"):
        copied.__class__ = _without_finalizer(client.__class__)
    copied._transport = Transport(client._transport, watch, client)
    copied._mounts = {
        pattern: mounted and Transport(mounted, watch)
        for pattern, mounted in client._mounts.items()
    }
    return copied


@cache
def _without_finalizer(kind: type) -> type:
    """A copy that is collected must not close the connections of the client that it came from."""
    return type(kind.__name__, (kind,), {"__del__": lambda _: None})
