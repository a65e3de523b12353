"""Each export that runtally knows, and the columns that show it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from runtally.drivers.statements import _items as items
from runtally.drivers.statements._items import BillItem
from runtally.drivers.tables import Header, Row


class Format(NamedTuple):
    """`places` is the fewest decimals that its dollars have, whatever a spreadsheet dropped.

    It is None for an export without money. `provider` is None where each row names its own.
    """

    name: str
    provider: str | None
    start: str
    end: str | None
    needs: tuple[str, ...]
    items: Callable[[Row], Iterator[BillItem]]
    places: int | None = None
    counted: tuple[str, ...] = ()
    by_request: bool = False


_TOKENS = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
_CONSOLE = ("anthropic", "usage_date_utc", None)
_REPORT = ("anthropic", "starting_at", "ending_at")
_OPENAI = ("openai", "start_time", "end_time")
FORMATS = (
    Format("Anthropic Console cost", *_CONSOLE, ("cost_usd",), items.console_cost, places=2),
    Format(
        "Anthropic Console tokens",
        *_CONSOLE,
        ("usage_input_tokens_no_cache", "usage_output_tokens"),
        items.counts_in("model_version", items.CONSOLE_COUNTS),
        counted=tuple(items.CONSOLE_COUNTS),
    ),
    Format("Anthropic cost report", *_REPORT, ("amount",), items.anthropic_cost, places=2),
    Format(
        "Anthropic usage report",
        *_REPORT,
        ("uncached_input_tokens", "output_tokens"),
        items.counts_in("model", items.REPORT_COUNTS),
        counted=tuple(items.REPORT_COUNTS),
    ),
    Format("OpenAI cost", *_OPENAI, ("amount_value",), items.openai_cost, places=2),
    Format("OpenAI usage", *_OPENAI, ("input_tokens",), items.openai_usage, counted=_TOKENS),
    Format(
        "OpenRouter activity",
        "openrouter",
        "created_at",
        None,
        ("generation_id", "cost_total", "tokens_prompt", "tokens_completion"),
        items.openrouter,
        places=6,
        counted=_TOKENS,
        by_request=True,
    ),
    Format(
        "FOCUS",
        None,
        "ChargePeriodStart",
        "ChargePeriodEnd",
        ("BilledCost", "BillingCurrency", "ChargeCategory"),
        items.focus,
        places=2,
    ),
)
# An export of days on which nothing was used has no columns to show which kind it is.
IDLE = (
    Format("Anthropic report of idle days", *_REPORT, (), items.anthropic_cost, places=2),
    Format("OpenAI export of idle days", *_OPENAI, (), items.openai_cost, places=2),
)


def format_of(header: Header) -> Format | None:
    choices = IDLE if all(map(items.is_time, header.names)) else FORMATS
    fitting = (f for f in choices if all(column in header for column in (f.start, *f.needs)))
    return next(fitting, None)
