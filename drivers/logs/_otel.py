"""OpenTelemetry's GenAI spans: as OTLP/JSON, as Jaeger and Tempo export them, or one to a row."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from runtally.drivers.logs._counts import Counts
from runtally.drivers.logs._reader import (
    Link,
    Logged,
    Reader,
    dollars,
    error_status,
    first,
    first_text,
)
from runtally.drivers.usage import Json, Reading, dig, items, text
from runtally.projections.otlp import dispatch_in
from runtally.projections.providers import engine_at, provider_named

# The conventions, their older names, OpenLLMetry's, OpenInference's and the AI SDK's.
_PREFIXES = ("gen_ai.usage.", "llm.usage.", "llm.token_count.", "ai.usage.")
_COUNTS = Counts(
    input="input_tokens prompt_tokens prompt inputTokens promptTokens tokens",
    cache_read=(
        "cache_read.input_tokens cache_read_input_tokens input_tokens.cached cached_tokens "
        "details.cache_read_tokens details.cache_read_input_tokens prompt_details.cache_read "
        "cachedInputTokens inputTokenDetails.cacheReadTokens cache_read_tokens"
    ),
    cache_write=(
        "cache_creation.input_tokens cache_creation_input_tokens cache_write.input_tokens "
        "details.cache_write_tokens details.cache_creation_input_tokens prompt_details.cache_write "
        "inputTokenDetails.cacheWriteTokens input_tokens.cache_write cache_write_input_tokens"
    ),
    output="output_tokens completion_tokens completion outputTokens completionTokens",
    reasoning=(
        "reasoning.output_tokens reasoning_tokens details.reasoning_tokens details.thoughts_tokens "
        "completion_details.reasoning reasoningTokens outputTokenDetails.reasoningTokens"
    ),
    total="total_tokens total totalTokens",
    free=(
        "details.input_tokens details.output_tokens details.text_prompt_tokens "
        "inputTokenDetails.noCacheTokens outputTokenDetails.textTokens"
    ),
)
_OPERATIONS = ("chat", "text_completion", "generate_content", "embeddings")
_MODELS = (
    "gen_ai.response.model",
    "gen_ai.request.model",
    "llm.model_name",
    "embedding.model_name",
    "ai.model.id",
)
_HOLDERS = {"attributes", "resourceSpans", "resource_spans", "batches", "spans"}
_SPAN = "otel.span"
_OWNERS = {
    "service": ("service.name",),
    "environment": ("deployment.environment.name", "deployment.environment"),
    "team": ("team", "team.name", "team.id"),
    "project": ("project", "project.name", "openinference.project.name"),
}


class _Span(NamedTuple):
    trace: str | None
    id: str | None
    parent: str | None
    time: object
    failed: bool


class OpenTelemetry(Reader):
    name = "OpenTelemetry spans"
    time_field = "start time"
    old_maps = ()

    @staticmethod
    def claims(row: Json) -> bool:
        return isinstance(row.get(_SPAN), _Span)

    @staticmethod
    def unpack(whole: Json) -> list[Json] | None:
        """A span's row is its attributes, so that --map finds them by their own names."""
        return (
            list(_spans(whole)) if not _HOLDERS.isdisjoint(whole) and _holds_spans(whole) else None
        )

    def read(self, row: Json) -> Iterable[Logged | Link]:
        span = row[_SPAN]
        link = Link((span.trace, span.id), (span.trace, span.parent), _is_task(row))
        call = _call(span, row)
        if call and span.id and not call.exported:
            call.link = link
        return (call or link,)


def _holds_spans(row: Json) -> bool:
    if "attributes" in row:
        return "parent_id" in row or "spanId" in row or "span_id" in row
    grouped = items(row, "resourceSpans") or items(row, "resource_spans")
    tempo = any("resource" in batch for batch in items(row, "batches"))
    return bool(grouped) or tempo or ("traceID" in row and "spans" in row)


def _is_task(given: Json) -> bool:
    if operation := text(given, "ai.operationId"):
        return ".do" not in operation
    kind = first(given, "gen_ai.operation.name", "openinference.span.kind")
    return kind not in (*_OPERATIONS, "LLM", "EMBEDDING") if kind else not first(given, *_MODELS)


def _call(span: _Span, given: Json) -> Logged | None:
    if exported := dispatch_in(given):
        key = exported.run, exported.started.dispatch_id
        return Logged(span.time, Reading(), exported=exported, key=key)
    raw = {
        name.removeprefix(prefix): value
        for prefix in reversed(_PREFIXES)
        for name, value in given.items()
        if name.startswith(prefix)
    }
    if not raw and _is_task(given):
        return None
    name = first_text(given, "gen_ai.response.id", "ai.response.id")
    reading = _COUNTS.reading(raw, first_text(given, *_MODELS), name)
    tiers = ("openai.response.service_tier", "gen_ai.openai.response.service_tier")
    reading.tier = first_text(given, *tiers)
    return Logged(
        span.time,
        reading,
        engine=_engine(given),
        failed=span.failed,
        status=error_status(first(given, "error.type", "http.response.status_code")),
        cost=dollars(first(given, "operation.cost", "gen_ai.usage.cost", "llm.cost.total")),
        labels={label: first(given, *names) for label, names in _OWNERS.items()},
        key=span[:2] if span.id else None,
    )


def _engine(given: Json) -> str | None:
    """The address says more than the name, which is often only the client library's."""
    url = urlsplit(text(given, "gen_ai.openai.api_base") or "")
    if engine := engine_at(text(given, "server.address") or url.hostname, url.path):
        return engine
    names = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "ai.model.provider")
    named = first_text(given, *names) or ""
    provider = provider_named(named) or provider_named(named.partition(".")[0])
    return provider.name if provider else None


def _spans(row: Json) -> Iterator[Json]:
    if "attributes" in row:
        yield _span(row, _attributes(dig(row, "resource", "attributes")))
    for span in items(row, "spans"):  # Jaeger's
        process = dig(row, "processes", str(span.get("processID")))
        given = _attributes(dig(process, "tags")) | _attributes(span.get("tags"))
        given.setdefault("service.name", dig(process, "serviceName"))
        parent = next((text(each, "spanID") for each in items(span, "references")), None)
        names = text(span, "traceID"), text(span, "spanID"), parent
        yield given | {_SPAN: _Span(*names, span.get("startTime"), given.get("error") is True)}
    for group in _lists(row, "resourceSpans", "resource_spans", "batches"):
        resource = _attributes(dig(group, "resource", "attributes"))
        for scope in _lists(group, "scopeSpans", "scope_spans", "instrumentationLibrarySpans"):
            yield from (_span(span, resource) for span in items(scope, "spans"))


def _span(span: Json, resource: Json) -> Json:
    ids = span | span["context"] if isinstance(span.get("context"), dict) else span
    status = first(span.get("status"), "code", "status_code")
    place = _Span(
        first_text(ids, "traceId", "trace_id"),
        first_text(ids, "spanId", "span_id"),
        first_text(ids, "parentSpanId", "parent_span_id", "parent_id"),
        first(span, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"),
        status in (2, "ERROR", "STATUS_CODE_ERROR"),
    )
    return resource | _attributes(span.get("attributes")) | {_SPAN: place}


def _lists(row: Json, *names: str) -> list[Json]:
    return [each for name in names for each in items(row, name)]


def _attributes(given: object) -> Json:
    """OTLP lists them, and wraps each value in an object that names its type."""
    if isinstance(given, dict):
        return given
    pairs = ((str(each.get("key")), each.get("value")) for each in items({"": given}, ""))
    return {k: next(iter(v.values()), None) if isinstance(v, dict) else v for k, v in pairs}
