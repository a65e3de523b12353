"""A logged row's usage: a provider's own object, or counts that are found by their names."""

import re
import shlex
from collections.abc import Iterator
from decimal import Decimal

from runtally.drivers.imports._fields import CHECK_FIELDS, TOKEN_FIELDS, Fields
from runtally.drivers.logs import api_of, provider_reading
from runtally.drivers.tables import column_key
from runtally.drivers.usage import HARMLESS, Json, Reading, checked
from runtally.journal import BadInput
from runtally.journal.events import Usage
from runtally.projections.costs import MISCOUNTED
from runtally.projections.providers import Api, provider_named

_BOTH = {"input_tokens", "output_tokens"}
# Names that say whether the input beside them includes the cache.
_APART = re.compile(r"uncached|nocache|cache(read|creation|write)inputtokens")
_INCLUDED = re.compile(r"cached|details|inputcachewrite")
_CACHE_COUNT = re.compile(r"(?<!un)cache.*token|token.*cache")
# Beside the usage, a row holds much that costs nothing. There, a count is in doubt only if its name
# has a word of the first kind and none of the second.
_MAY_COST = re.compile("token|search|image")
_CHARGED_WORDS = {"token", "tokens", "searches", "images"}
_FREE_WORDS = {
    *("max", "limit", "budget", "remaining", "estimate", "estimated", "window", "request"),
    *("cost", "price", "usd", "per", "first", "latency", "ms", "id", "5m", "miss", "text"),
}
_HARMLESS = set(map(column_key, HARMLESS))
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*|\d+[a-z]*")


def logged_usage(
    fields: Fields, raw: Json | None, model: str | None, engine: str | None
) -> Reading:
    reading, ignored = Reading(model=model), fields.hints.ignored
    if raw and not fields.hints.names.keys() & TOKEN_FIELDS:
        raw = _without(raw, ignored, "usage") if ignored else raw
        if api := api_of(raw) or _plain_api(fields, raw):
            return provider_reading(api, fields.around_usage(), raw, model)
    reading.usage = _named_counts(fields, raw, model, engine)
    return reading


def _plain_api(fields: Fields, raw: Json) -> Api | None:
    """For bare input and output counts, where the response around them shows more."""
    response = fields.around_usage()
    if not raw.keys() <= {"input_tokens", "output_tokens", "total_tokens", "service_tier"}:
        return None
    if isinstance(response.get("output"), list):
        return "responses"
    return "messages" if "stop_reason" in response and raw.keys() >= _BOTH else None


def _named_counts(
    row: Fields, raw: Json | None, model: str | None, engine: str | None
) -> tuple[Usage, ...]:
    fields = row
    # A usage object may be a table's cell, or stand under a name of the user's own.
    if raw and not any(row.layout[field] for field in ("input", "prompt", "output")):
        fields = Fields(raw, row.hints)
    counts = {f: fields.count(f) if fields.layout[f] else None for f in TOKEN_FIELDS}
    sent, got = counts["prompt"] if counts["input"] is None else counts["input"], counts["output"]
    if sent is None and got is None:
        if any(counts.values()) or (raw and any(raw.values())):
            raise ValueError("its usage has no input or output count that is known by name")
        return ()
    if got is None and "embed" in (model or "").lower():  # An embedding has no output tokens.
        got = 0
    if sent is None or got is None:
        raise ValueError(f"it has no {'input' if sent is None else 'output'} count")
    strays = list(_strays(fields, "" if fields is not row else row.key("usage")))
    _refuse_unknown_cache(strays)
    reasoning, total = (_check_count(fields, field) for field in CHECK_FIELDS)
    read, long = counts["cache_read"] or 0, counts["cache_write_1h"] or 0
    written = max(counts["cache_write"] or 0, long)
    if reasoning and total in (sent + got + reasoning, sent + read + written + got + reasoning):
        got += reasoning  # The row's total shows that it is counted beside the output.
    if read or written:
        if _includes_cache(fields, engine):
            sent -= read + written
        elif total == sent + got and not _may_include_cache(fields):
            total = None  # Loggers differ on whether the total holds the cache.
    if sent < 0:
        raise ValueError("more tokens are cached than were sent")
    usage = Usage(
        model=model,
        input=sent,
        cache_read=read,
        cache_write=written,
        cache_write_1h=long,
        output=got,
        reasoning=reasoning,
        web_searches=counts["web_searches"] or 0,
    )
    return (checked(usage, {}, strays, total, [MISCOUNTED] if (reasoning or 0) > got else []),)


def _check_count(fields: Fields, field: str) -> int | None:
    return fields.count(field) if fields.key(field) else None


def _may_include_cache(fields: Fields) -> bool:
    """With Anthropic's own names, the input never does."""
    return not any(_APART.search(fields.key(field) or "") for field in TOKEN_FIELDS)


def _strays(fields: Fields, usage_key: str | None) -> Iterator[str]:
    """What was not read and may cost money: anything in the usage, and counts beside it."""
    known, ignored = {key for keys in fields.layout.values() for key in keys}, fields.hints.ignored
    for key, value in fields.values.items():
        if key in known or not value or isinstance(value, dict) or key.endswith(ignored):
            continue
        if usage_key is not None and key.startswith(usage_key):
            name = fields.spelled(key)
            harmless = column_key(name.rpartition(".")[2]) in _HARMLESS or "ephemeral5m" in key
            yield from [] if harmless or value == "0" else [name]
        elif _MAY_COST.search(key) and _is_counted(value):
            name = fields.spelled(key)
            words = {word.lower() for word in _WORD.findall(name)}
            yield from [name] if words & _CHARGED_WORDS and not words & _FREE_WORDS else []


def _without(value: Json, ignored: tuple[str, ...], outer: str = "") -> Json:
    kept = (
        (name, inner)
        for name, inner in value.items()
        if not column_key(outer + name).endswith(ignored)
    )
    return {n: _without(v, ignored, outer + n) if isinstance(v, dict) else v for n, v in kept}


def _is_counted(value: object) -> bool:
    figure = isinstance(value, int | Decimal | str) and not isinstance(value, bool)
    return figure and bool(re.fullmatch(r"[0.,]*[1-9][\d., ]*", str(value)))


def _refuse_unknown_cache(strays: list[str]) -> None:
    """Whether the input holds such tokens is unknown, so the rest would not even be a floor."""
    for name in (name for name in strays if _CACHE_COUNT.search(column_key(name))):
        key = shlex.quote(name)
        raise BadInput(
            f"The log counts cached tokens under a name that is not known ({key}). Pass "
            f"--map cache_read={key} or --map cache_write={key}.",
            code="unknown_columns",
        )


def _includes_cache(fields: Fields, engine: str | None) -> bool:
    key = fields.key("input")
    if key is None or "input" in fields.hints.names:
        return key is None
    cache = fields.key("cache_read") or fields.key("cache_write") or ""
    if _APART.search(key) or _APART.search(cache):
        return False
    # A name that the user had to give says nothing of how it is counted.
    usual = not fields.hints.names.keys() & {"cache_read", "cache_write"}
    if usual and _INCLUDED.search(cache):
        return True
    if usual and key.endswith("input"):  # as in runtally's own `input`, `cache_read`, `cache_write`
        return False
    provider = provider_named(engine)
    if provider and len({api in ("messages", "converse") for api in provider.apis}) == 1:
        return provider.apis[0] not in ("messages", "converse")  # Only they count the cache apart.
    key = shlex.quote(fields.spelled(key))
    raise BadInput(
        "The log does not show whether its input count includes the cached tokens. Pass "
        f"--map prompt={key} if it does, or --map input={key} if it does not.",
        code="ambiguous_input",
    )
