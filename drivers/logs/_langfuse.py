"""Langfuse's observations, from its API, its exports and its blob storage."""

from collections.abc import Iterable

from runtally.drivers.logs._counts import Counts
from runtally.drivers.logs._reader import (
    Columns,
    Link,
    Logged,
    Reader,
    decoded,
    dollars,
    first,
    first_text,
    tag_labels,
)
from runtally.drivers.usage import Json, dig

_COUNTS = Counts(
    input="input input_tokens prompt_tokens promptTokens",
    cache_read=(
        "input_cached_tokens cache_read_input_tokens input_cache_read input_cached "
        "prompt_details.cache_read"
    ),
    cache_write=(
        "cache_creation_input_tokens input_cache_creation input_cache_write_tokens "
        "prompt_details.cache_write"
    ),
    cache_write_1h="input_cache_creation_1h",
    output="output output_tokens completion_tokens completionTokens",
    reasoning=(
        "output_reasoning_tokens output_reasoning reasoning_tokens completion_details.reasoning"
    ),
    total="total total_tokens totalTokens",
)
_USAGES = ("usageDetails", "usage_details", "usage")
_COSTS, _TAGS = ("costDetails", "cost_details"), ("tags", "traceTags")
_CALLS = ("GENERATION", "EMBEDDING")
_OTHERS = ("SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "GUARDRAIL")
_PLACE = ("id", "parentObservationId", "projectId", "projectName", "environment")
_OWN = {"startTime", "start_time", "usageDetails", "usage_details", "traceId", "trace_id"}


class Langfuse(Reader):
    name = "Langfuse's observations"
    time_field = "startTime"
    columns = Columns(
        ("type", "startTime", "usageDetails"),
        (),
        ("totalCost",),
        (*_PLACE, "model", "providedModelName", "level", "costDetails", "metadata", "tags"),
    )

    @staticmethod
    def claims(row: Json) -> bool:
        return row.get("type") in (*_CALLS, *_OTHERS) and not _OWN.isdisjoint(row)

    def read(self, row: Json) -> Iterable[Logged | Link]:
        parent = first_text(row, "parentObservationId", "parent_observation_id")
        link = Link(name, parent) if (name := first_text(row, "id")) else None
        if row["type"] in _CALLS:
            return (_call(decoded(row, *_USAGES, *_COSTS, *_TAGS, "metadata"), link),)
        return (link,) if link else ()


def _call(row: Json, link: Link | None) -> Logged:
    # Each token is in one of the details, whereas the older `usage` has only their sums.
    raw = first(row, *_USAGES)
    if dig(raw, "unit") not in (None, "TOKENS"):
        raise ValueError("its usage is not in tokens")
    counted = isinstance(raw, dict) and any(n for key, n in raw.items() if key != "unit")
    model = first_text(row, "model", "providedModelName", "provided_model_name")
    # OpenInference's names are kept as they came, and are for parts of the input and the output.
    parts = {key.partition(".")[0] for key in raw} if isinstance(raw, dict) else set()
    apart = "prompt_details" not in parts and ("claude" in (model or "") or not dig(raw, "total"))
    reading = _COUNTS.reading(
        raw if counted or isinstance(raw, str) else None,
        model,
        first_text(row, "id"),
        cache_apart=apart or None,
        reasoning_apart="completion_details" not in parts,
    )
    cost = dig(first(row, *_COSTS), "total")
    labels = {
        "project": first(row, "projectName", "projectId", "project_id"),
        "environment": row.get("environment"),
        "team": dig(row, "metadata", "team"),
    }
    return Logged(
        first(row, "startTime", "start_time"),
        reading,
        failed=row.get("level") == "ERROR",
        cost=dollars(cost or first(row, "totalCost", "calculatedTotalCost", "total_cost")),
        labels=labels | tag_labels(first(row, *_TAGS)),
        link=link,
    )
