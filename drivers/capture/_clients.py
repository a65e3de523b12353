"""Copying a client so that its requests pass through our transport, with every setting kept."""

import sys
from copy import copy
from functools import cache
from typing import Any

from runtally.drivers.capture._transport import Transport, Watch
from runtally.journal import BadInput, RuntallyError

_SDK_ERRORS = (("anthropic", "AnthropicError"), ("openai", "OpenAIError"))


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


def past_sdks(error: RuntallyError) -> RuntallyError:
    """The error in a form that an SDK lets through. Others it retries as "Connection error"."""
    own = (getattr(sys.modules.get(sdk), name, None) for sdk, name in _SDK_ERRORS)
    kind = type(type(error).__name__, (type(error), *filter(None, own)), {})
    passing: RuntallyError = kind(f"The request was not sent. {error}", code=error.code)
    return passing


def _is_http(client: object) -> bool:
    return hasattr(client, "_transport") and hasattr(client, "_mounts")


def _watched_http(client: Any, watch: Watch) -> Any:
    # httpx offers no way to read back a client's proxies, TLS settings or limits: share its pools.
    twin = copy(client)
    if hasattr(client, "__del__"):
        twin.__class__ = _borrowing(client.__class__)
    twin._transport = Transport(client._transport, watch, client)
    twin._mounts = {
        pattern: mounted and Transport(mounted, watch)
        for pattern, mounted in client._mounts.items()
    }
    return twin


@cache
def _borrowing(kind: type) -> type:
    """A copy that is collected must not close the connections of the client that it came from."""
    return type(kind.__name__, (kind,), {"__del__": lambda _: None})
