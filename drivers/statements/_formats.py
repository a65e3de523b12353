"""Each export that runtally knows: the columns that show it, and what one of its rows says."""

import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, TypeVar

from runtally.drivers.tables import Header, Row, column_key
from runtally.projections.audit import NOT_USAGE, REQUESTS
from runtally.projections.providers import PROVIDERS, Provider, provider_named

_Value = TypeVar("_Value")
# A model vendor; or else `cloud`, with that cloud's vendor if we have a row for it. Google comes
# with the engine whose service the row is for.
Biller = tuple[str, str | None]


class BillItem(NamedTuple):
    model: str | None = None
    token_type: str | None = None
    usd: Decimal | None = None
    counts: tuple[int, ...] = ()
    request_id: str | None = None


_TOKEN_TYPES = {
    "input": ("input_no_cache", "uncached_input_tokens", "uncached input"),
    "cache_read": ("input_cache_read", "cache_read_input_tokens", "cached input", "input_cached"),
    "cache_write": (
        "input_cache_write_5m",
        "cache_creation.ephemeral_5m_input_tokens",
        "cache writes",
        "input_cache_write_30m",
    ),
    "cache_write_1h": ("input_cache_write_1h", "cache_creation.ephemeral_1h_input_tokens"),
    "cache_write_12h": ("input_cache_write_12h",),
    "output": ("output_tokens",),
    "web_searches": ("web_search",),
}
_OUR_TYPE = {
    column_key(name): ours for ours, theirs in _TOKEN_TYPES.items() for name in (ours, *theirs)
}
CONSOLE_COUNTS = {
    "input": "usage_input_tokens_no_cache",
    "cache_read": "usage_input_tokens_cache_read",
    "cache_write": "usage_input_tokens_cache_write_5m",
    "cache_write_1h": "usage_input_tokens_cache_write_1h",
    "output": "usage_output_tokens",
    "web_searches": "web_search_count",
}
REPORT_COUNTS = {
    "input": "uncached_input_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation.ephemeral_5m_input_tokens",
    "cache_write_1h": "cache_creation.ephemeral_1h_input_tokens",
    "output": "output_tokens",
    "web_searches": "server_tool_use.web_search_requests",
}
_OPENAI_TOOLS = {"websearch": "web_searches", "filesearchtool": "file_searches"}
_GOOGLE_SERVICES = {"vertex": "vertex", "geminiapi": "gemini", "generativelanguage": "gemini"}
_FOCUS_NAMES = {"amazon": "aws", "microsoft": "azure"}
_COMPANY_WORDS = (
    "(cloud|platform|ai|web|services|azure|inc|llc|ltd|pbc|opco|corporation|emea|sarl)*"
)
_TIMES = ("start_time", "end_time", "start_time_iso", "end_time_iso", "starting_at", "ending_at")


def required(row: Row, read: Callable[[str], _Value | None], column: str) -> _Value:
    if (value := read(column)) is None:
        raise row.error(f"it has no {column}")
    return value


def focus_provider(row: Row) -> Biller:
    name = row.text("ProviderName") or row.text("ServiceProviderName") or ""
    return _biller(_vendor_called(name), row.text("ServiceName"))


def biller_named(name: str, service: str | None) -> Biller | None:
    """By a company's name or an engine's."""
    provider = _vendor_called(name) or provider_named(name)
    engine = name if provider and provider.is_cloud else None
    return _biller(provider, service or engine) if provider else None


@lru_cache(maxsize=256)
def _vendor_called(name: str) -> Provider | None:
    names = _FOCUS_NAMES | {column_key(p.vendor): p.vendor for p in PROVIDERS}
    # "Google Cloud" and "OpenAI, LLC", but not "Metabase".
    key = column_key(name)
    fitting = (v for n, v in names.items() if re.fullmatch(rf"{n}{_COMPANY_WORDS}", key))
    return provider_named(next(fitting, None))


def _biller(provider: Provider | None, service: str | None) -> Biller:
    if provider and provider.vendor == "google":
        key = column_key(service or "")
        return provider.vendor, next((e for n, e in _GOOGLE_SERVICES.items() if n in key), None)
    if provider and not provider.is_cloud:
        return provider.vendor, None
    return "cloud", provider.vendor if provider else None


def charge(model: str | None, kind: str | None, usd: Decimal) -> BillItem:
    if re.search(r"\b(tax(es)?|vat)\b", (kind or "").lower().replace("_", " ")):
        return BillItem(None, "tax", usd)
    if usd < 0:
        return BillItem(None, "credit", usd)
    return BillItem(model, kind and _OUR_TYPE.get(column_key(kind), kind.lower()), usd)


def _anthropic_kind(row: Row) -> str | None:
    cost_type = row.text("cost_type")
    other = None if (cost_type or "token").lower().startswith("token") else cost_type
    return other or row.text("token_type")


def console_cost(row: Row) -> Iterator[BillItem]:
    yield charge(row.text("model"), _anthropic_kind(row), required(row, row.number, "cost_usd"))


def anthropic_cost(row: Row) -> Iterator[BillItem]:
    if not _is_idle(row):
        cents = required(row, row.number, "amount")
        yield charge(row.text("model"), _anthropic_kind(row), cents.scaleb(-2))


def counts_in(model: str, columns: Mapping[str, str]) -> Callable[[Row], Iterator[BillItem]]:
    def items(row: Row) -> Iterator[BillItem]:
        if not _is_idle(row):
            for token_type, column in columns.items():
                yield BillItem(
                    row.text(model), token_type, counts=(_tokens(row, column, token_type),)
                )

    return items


def openai_cost(row: Row) -> Iterator[BillItem]:
    if row.text("amount_value") is None and row.text("line_item") is None:
        return
    usd, item = required(row, row.number, "amount_value"), row.text("line_item") or ""
    # Such as "gpt-4o-2024-08-06, cached input" or "batch | gpt-4o-2024-08-06 audio, output".
    model, *words = item.rpartition("|")[2].split(",")
    model = re.sub(r" (audio|text|image)$", "", model.strip())
    kind = next(filter(None, map(_openai_type, (row.text("token_type") or "", *words))), None)
    if tool := next((tool for key, tool in _OPENAI_TOOLS.items() if key in column_key(item)), None):
        yield charge(None, tool, usd)
    elif kind or re.fullmatch(r"\S*\d\S*", item):
        named = model if words or not row.text("model") else row.text("model")
        yield charge(named, kind, usd)
    else:
        yield charge(None if item else row.text("model"), item or None, usd)


def _openai_type(words: str) -> str | None:
    key = re.sub("longcontext|audio|text|image|tokens$", "", column_key(words))
    if key.startswith("cachewrite"):  # with its lifetime, as in "cache writes - 12hr"
        return "cache_write_12h" if "12h" in key else "cache_write"
    return _OUR_TYPE.get(column_key(words)) or _OUR_TYPE.get(key)


def openai_usage(row: Row) -> Iterator[BillItem]:
    if _is_idle(row):
        return
    read, written = row.count("input_cached_tokens"), row.count("input_cache_write_tokens")
    long = row.count("input_cache_write_12h_tokens") or 0
    if long > (written or 0):
        raise row.error("input_cache_write_tokens is less than the 12-hour writes that it includes")
    counts = {
        "input": _uncached(row, "input_tokens", (read or 0) + (written or 0)),
        "cache_read": read,
        "cache_write": written and written - long,
        "cache_write_12h": long or None,
        "output": 0
        if "embeddings" in (row.text("object") or "")
        else _tokens(row, "output_tokens", "output"),
        REQUESTS: row.count("num_model_requests"),
    }
    for token_type, count in counts.items():
        if count is not None:
            yield BillItem(row.text("model"), token_type, counts=(count,))


def openrouter(row: Row) -> Iterator[BillItem]:
    read, output = row.count("tokens_cached") or 0, row.count("tokens_completion")
    counts: tuple[int, ...] = ()  # A request with a count missing is compared by its money.
    if output is not None and row.count("tokens_prompt") is not None:
        counts = (_uncached(row, "tokens_prompt", read), read, output)
    usd, request = required(row, row.number, "cost_total"), required(row, row.text, "generation_id")
    yield BillItem(row.text("model_permaslug") or row.text("model"), None, usd, counts, request)


def openrouter_day(row: Row) -> Iterator[BillItem]:
    """Not by model: the export and the responses do not always spell one alike."""
    yield charge(None, None, required(row, row.number, "usage"))
    if requests := row.count("requests"):
        yield BillItem(None, REQUESTS, counts=(requests,))


def focus(row: Row) -> Iterator[BillItem]:
    category = required(row, row.text, "ChargeCategory").lower()
    if category != "usage" and category not in NOT_USAGE:
        raise row.error(f"ChargeCategory is {category[:60]!r}, which FOCUS does not define")
    kind = None if category == "usage" else category
    yield BillItem(None, kind, required(row, row.number, "BilledCost"))


def _tokens(row: Row, column: str, token_type: str) -> int:
    """A dash is zero. An empty cell is too, but not for input or output, which every call has."""
    if token_type in ("input", "output") and column in row.table.header and not row.is_dash(column):
        return required(row, row.count, column)
    return row.count(column) or 0


def _uncached(row: Row, column: str, cached: int) -> int:
    if (whole := _tokens(row, column, "input")) < cached:
        raise row.error(f"{column} is less than the cached tokens that it includes")
    return whole - cached


def _is_idle(row: Row) -> bool:
    names = row.table.header.names
    return not any(row.text(name) for name in names if not _is_time(name))


def _is_time(name: str) -> bool:
    return column_key(name) in map(column_key, _TIMES)


class Format(NamedTuple):
    """`places` is the fewest decimals that its dollars have, whatever a spreadsheet dropped.

    It is None for an export without money. The first of `needs` is the amount, if it has one.
    `provider` is None where `biller` says it for each row.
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
    biller: Callable[[Row], Biller] = focus_provider
    # It overrules the usual columns of currency.
    currency: Callable[[Row], str | None] = lambda _: None
    # More columns in which a filter looks.
    owners: tuple[tuple[str, str], ...] = ()
    # Rows that are no part of the bill, such as a forecast.
    skips: Callable[[Row], bool] = lambda _: False
    # Tax and the like may have no date, and then count on the last day.
    has_undated: bool = False
    # Whether `end` is the last day, and not the moment after it.
    includes_end: bool = False
    # For an export that comes in parts with the same days: the columns that tell rows apart.
    identity: tuple[str, ...] = ()
    # Warnings, each to follow the file's name.
    notes: tuple[str, ...] = ()


_TOKENS = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
_CONSOLE = ("anthropic", "usage_date_utc", None)
_REPORT = ("anthropic", "starting_at", "ending_at")
_OPENAI = ("openai", "start_time", "end_time")
FORMATS = (
    Format("Anthropic Console cost", *_CONSOLE, ("cost_usd",), console_cost, places=2),
    Format(
        "Anthropic Console tokens",
        *_CONSOLE,
        ("usage_input_tokens_no_cache", "usage_output_tokens"),
        counts_in("model_version", CONSOLE_COUNTS),
        counted=tuple(CONSOLE_COUNTS),
    ),
    Format("Anthropic cost report", *_REPORT, ("amount",), anthropic_cost, places=2),
    Format(
        "Anthropic usage report",
        *_REPORT,
        ("uncached_input_tokens", "output_tokens"),
        counts_in("model", REPORT_COUNTS),
        counted=tuple(REPORT_COUNTS),
    ),
    Format("OpenAI cost", *_OPENAI, ("amount_value",), openai_cost, places=2),
    Format("OpenAI usage", *_OPENAI, ("input_tokens",), openai_usage, counted=_TOKENS),
    Format(
        "OpenRouter activity",
        "openrouter",
        "created_at",
        None,
        ("cost_total", "generation_id", "tokens_prompt", "tokens_completion"),
        openrouter,
        places=6,
        counted=_TOKENS,
        by_request=True,
    ),
    Format(
        "OpenRouter daily activity",
        "openrouter",
        "date",
        None,
        ("usage", "byok_usage_inference"),
        openrouter_day,
        places=6,
    ),
    Format(
        "OpenRouter daily activity",
        "openrouter",
        "Date",
        None,
        ("Usage", "BYOK Usage", "Slug"),
        openrouter_day,
        places=6,
    ),
    Format(
        "FOCUS",
        None,
        "ChargePeriodStart",
        "ChargePeriodEnd",
        ("BilledCost", "BillingCurrency", "ChargeCategory"),
        focus,
        places=2,
    ),
)
# An export of days on which nothing was used has no columns to show which kind it is.
IDLE = (
    Format("Anthropic report of idle days", *_REPORT, (), anthropic_cost, places=2),
    Format("OpenAI export of idle days", *_OPENAI, (), openai_cost, places=2),
)


def fixed_format(header: Header) -> Format | None:
    choices = IDLE if all(map(_is_time, header.names)) else FORMATS
    fitting = (f for f in choices if all(column in header for column in (f.start, *f.needs)))
    return next(fitting, None)
