"""The reader for a row in no known format: a time, a model and the usage, by their usual names."""

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

from msgspec.structs import replace

from runtally.drivers import tables
from runtally.drivers.imports._counts import logged_usage
from runtally.drivers.imports._fields import Fields
from runtally.drivers.imports._labels import fitted_labels
from runtally.drivers.imports._logged_cost import with_cost_checked
from runtally.drivers.imports._rows import call, unless_blank
from runtally.drivers.logs import api_of, dollars
from runtally.drivers.usage import Json, dig, money, short, storable, text
from runtally.journal.events import DispatchEnded, Usage
from runtally.projections.costs import Dispatch, tokens_in
from runtally.projections.providers import (
    ANYWHERE,
    TIERS,
    engine_named,
    engine_serving,
    engine_speaking,
    terms_of,
    tier_name,
)

_NO_ERROR = (None, False, "", 0, "false", "False", "FALSE", "0")
_COSTS = ("costusd", "totalcostusd", "cost", "totalcost")
_CALL_COUNTS = (
    *("requests", "requestcount", "numrequests", "nrequests", "apirequests", "totalrequests"),
    *("calls", "callcount", "numcalls", "usagerequests"),
)
# No model whose long prompts cost more takes as many tokens as this in one call.
_LONGEST_CALL_TOKENS = 2_500_000
# A log has many rows, and few models and engines.
_engine_serving, _engine_named = lru_cache(engine_serving), lru_cache(engine_named)
_charge_field = lru_cache(lambda engine: terms_of(engine).charge_field)


def response_id_in(fields: Fields) -> str | None:
    """A bare number is not one: it counts the log's rows, and starts again with the program."""
    found = fields.text("id")
    return None if (found or "").isdecimal() else short(found)


def generic_call(
    fields: Fields, moment_in: Callable[[str], datetime]
) -> tuple[Dispatch | None, str | None]:
    """The row's call, if it is one, and a doubt for a warning."""
    if (found := _call(fields, moment_in)) is None:
        return None, None
    logged = _first_number(fields, _COSTS)
    # A person's log may round its costs, even to cents.
    places = max(-int(logged.as_tuple().exponent), 2) if logged else 2
    return with_cost_checked(found, logged, fields.hints, Decimal(5).scaleb(-places - 1))


def _first_number(fields: Fields, keys: tuple[str, ...]) -> Decimal | None:
    """Of those above zero. They only check the row, so one that cannot be read is passed over."""
    values = filter(None, map(fields.values.get, keys))
    return next(filter(None, (dollars(str(value).removeprefix("$")) for value in values)), None)


def _usage(fields: Fields, lines: tuple[Usage, ...], stated: Decimal | None) -> tuple[Usage, ...]:
    """A row may sum a day's calls, and must not then be priced as one long prompt."""
    several = (_first_number(fields, _CALL_COUNTS) or 1) > 1
    return tuple(
        replace(line, summed=True) if several or tokens_in(line) > _LONGEST_CALL_TOKENS else line
        for line in unless_blank(lines, stated)
    )


def _call(fields: Fields, moment_in: Callable[[str], datetime]) -> Dispatch | None:
    hints, raw = fields.hints, fields.usage()
    model = short(fields.text("model") or hints.model)
    engine = hints.engine or _engine(fields, model, raw)
    reading = logged_usage(fields, raw, model, engine)
    counted = reading.usage or fields.layout["usage"]
    if tables.is_total(model) or not (fields.text("model") or counted):
        return None
    if not (at := moment_in(key) if (key := fields.key("time")) else hints.noon):
        raise ValueError("it has no time")
    status = str(fields.value("status"))
    refused = len(status) == 3 and status.isdecimal() and status >= "400"
    tier = reading.tier or text(raw, "service_tier") or fields.text("tier")
    # Under these names a log may mean anything, such as a customer's tier.
    for word in map(fields.values.get, ("speed", "tier")):
        if isinstance(word, str) and word.lower() in TIERS and tier_name(tier) == "standard":
            tier = word
    region = reading.region or text(fields.values, "inferencegeo")
    stated = money(dig(raw, "cost")) if reading.reported_usd is None else reading.reported_usd
    stated = stated if raw and _charge_field(engine) in raw else None
    usage = _usage(fields, reading.usage, stated)
    if not usage and any(fields.values.get(key) in (0, "0") for key in _CALL_COUNTS):
        return None  # a day with no calls
    ended = DispatchEnded(
        dispatch_id="",
        outcome="error" if refused or fields.value("error") not in _NO_ERROR else "completed",
        status=int(status) if refused else None,
        usage=usage,
        usage_final=bool(usage),
        raw_usage=storable(raw),
        response_id=response_id_in(fields),
        tier=short(tier),
        region=None if region in ANYWHERE else short(region),
        reported_usd=stated,
        upstream_usd=reading.upstream_usd,
        stop_reason=short(fields.text("stop_reason")),
    )
    billing, stage = fields.text("billing"), fields.text("stage")
    teams = map(fields.values.get, ("team", "teamname", "teamid"))
    team = next((each for each in teams if each and not isinstance(each, dict)), None)
    return call(
        at,
        ended,
        hints,
        model=model,
        engine=engine,
        billing=billing,
        stage=stage,
        labels=fitted_labels({"team": team}, fields.labels()),
    )


def _engine(fields: Fields, model: str | None, raw: Json | None) -> str | None:
    # OpenRouter's responses name the provider behind it, which is not the one that bills.
    named, usage = fields.text("engine"), raw or {}
    routed = (fields.text("id") or "").startswith("gen-") or usage.keys() & {
        "is_byok",
        "cost_details",
    }
    if "/" in (model or "") and (routed or ("cost" in usage and not named)):
        return "openrouter"
    if named:
        return _engine_named(named)
    api = api_of(raw)
    # Many providers answer in OpenAI's shape.
    copied = api in ("chat_completions", "responses") and model
    return _engine_serving(model) or (None if copied else engine_speaking(api))
