"""A dispatch as an OpenTelemetry span in OTLP/JSON, and back again.

The GenAI attributes are for tracing back ends. They cannot hold all that decides a cost, so
`DISPATCH` holds the dispatch whole, and `dispatch_in` reads only that.
"""

import hashlib
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

import msgspec
from msgspec.structs import replace

from runtally.journal.events import UNSTAMPED, DispatchEnded, DispatchStarted, Rate
from runtally.projections.costs import Exported, PricedDispatch

DISPATCH = "runtally.dispatch"
# The conventions' names for our engines, where they differ.
_PROVIDERS = {
    "anthropic-agent": "anthropic",
    "openai-agent": "openai",
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "vertex": "gcp.vertex_ai",
    "mistral": "mistral_ai",
    "xai": "x_ai",
}
_INTERNAL, _CLIENT = 1, 3
_ERROR = 2
_MICROSECOND = timedelta(microseconds=1)


class SpanDispatch(msgspec.Struct, frozen=True, omit_defaults=True):
    """`started.called_at` is always set. `rates` are those of its run's own that priced it.

    A `dispatch_id` is unique only within its `run`.
    """

    run: str
    started: DispatchStarted
    ended: DispatchEnded
    rates: tuple[Rate, ...] = ()


def dispatch_in(attributes: Mapping[str, object]) -> SpanDispatch | None:
    """None for a span that runtally did not write. ValueError if the attribute was cut."""
    if (text := attributes.get(DISPATCH)) is None:
        return None
    try:
        return msgspec.json.decode(str(text), type=SpanDispatch)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"its {DISPATCH} is cut short or altered ({error})") from error


def trace_request(dispatches: Iterable[Exported]) -> dict[str, Any]:
    """An ExportTraceServiceRequest. Each dispatch is a trace, since a run may have millions."""
    scope = {"scope": {"name": "runtally"}, "spans": [_span(each) for each in dispatches]}
    resource = {"attributes": _listed({"service.name": "runtally"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}


def _span(exported: Exported) -> dict[str, Any]:
    run, dispatch, rates = exported
    started, ended, cost = dispatch.started, dispatch.ended, dispatch.cost
    whole = SpanDispatch(
        run,
        replace(started, seq=0, at=UNSTAMPED, called_at=dispatch.at),
        replace(ended, seq=0, at=UNSTAMPED, raw_usage=None),
        rates,
    )
    ours = {
        "runtally.run": run,
        "runtally.cost.usd": None if cost.usd is None else float(cost.usd),
        "runtally.cost.basis": cost.basis,
        **{f"runtally.label.{name}": value for name, value in (started.labels or {}).items()},
        DISPATCH: msgspec.json.encode(whole).decode(),
    }
    # The same ids every time, so that a back end can tell a span that is sent twice.
    ids = hashlib.sha256(f"{run}/{started.dispatch_id}".encode()).hexdigest()
    start_ns = (dispatch.at - UNSTAMPED) // _MICROSECOND * 1000
    span = {
        "traceId": ids[:32],
        "spanId": ids[32:48],
        "startTimeUnixNano": str(start_ns),
        "endTimeUnixNano": str(start_ns + (ended.elapsed_ms or 0) * 1_000_000),
    }
    if started.code_side:
        return span | {"name": "code", "kind": _INTERNAL, "attributes": _listed(ours)}
    failed = ended.outcome not in ("completed", "discarded")
    error = str(ended.status) if (ended.status or 0) >= 400 else ended.outcome
    return span | {
        "name": f"chat {started.model or ''}".strip(),
        "kind": _CLIENT,
        "attributes": _listed(_gen_ai(dispatch) | {"error.type": error if failed else None} | ours),
        "status": {"code": _ERROR, "message": dispatch.trouble} if failed else {},
    }


def _gen_ai(dispatch: PricedDispatch) -> dict[str, object]:
    started, ended, lines = dispatch.started, dispatch.ended, dispatch.ended.usage

    def total(*names: str) -> int | None:
        counts = [getattr(line, name) for line in lines for name in names]
        known = [count for count in counts if count is not None]
        return sum(known) if known else None

    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": _PROVIDERS.get(started.engine, started.engine),
        "gen_ai.request.model": started.model,
        "gen_ai.response.model": lines[0].model if lines else None,
        "gen_ai.response.id": ended.response_id,
        "gen_ai.response.finish_reasons": [ended.stop_reason] if ended.stop_reason else None,
        "gen_ai.usage.input_tokens": total("input", "cache_read", "cache_write"),
        "gen_ai.usage.cache_read.input_tokens": total("cache_read"),
        "gen_ai.usage.cache_creation.input_tokens": total("cache_write"),
        "gen_ai.usage.output_tokens": total("output"),
        "gen_ai.usage.reasoning.output_tokens": total("reasoning"),
    }


def _listed(attributes: Mapping[str, object]) -> list[dict[str, object]]:
    return [{"key": k, "value": _value(v)} for k, v in attributes.items() if v is not None]


def _value(value: object) -> dict[str, object]:
    if isinstance(value, list):
        return {"arrayValue": {"values": [_value(each) for each in value]}}
    if isinstance(value, int):
        return {"intValue": str(value)}
    return {"doubleValue" if isinstance(value, float) else "stringValue": value}
