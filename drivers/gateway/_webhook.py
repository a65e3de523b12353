"""Telling a team that a budget has reached its warning level."""

import asyncio

import httpx
import msgspec

from runtally.drivers.system import is_loopback
from runtally.journal.events import BudgetWarned
from runtally.projections.caps import warning_words

PAUSES_S = (0, 1, 4)
TIMEOUT_S = 5
_FIELDS = ("label", "per", "first_day", "cap_usd", "warn_usd", "spent_usd")


async def call_webhook(url: str, warning: BudgetWarned) -> str | None:
    """Gives the failure, if every attempt failed, without the URL: that is often a secret."""
    # A caller chooses a label's value, and a chat service reads <...> as a link or a mention.
    text = warning_words(warning).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    body = {"text": f"runtally: {text}."} | {name: getattr(warning, name) for name in _FIELDS}
    failure = None
    async with httpx.AsyncClient(timeout=TIMEOUT_S, trust_env=not is_loopback(url)) as client:
        for pause_s in PAUSES_S:
            await asyncio.sleep(pause_s)
            try:
                response = await client.post(url, json=msgspec.to_builtins(body))
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                failure = type(error).__name__
            else:
                if response.is_success:
                    return None
                failure = f"HTTP {response.status_code}"
    return failure
