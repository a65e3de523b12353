import base64
import json
from decimal import Decimal

import pytest
from google.protobuf.json_format import ParseDict
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from fakes.cli import runtally
from fakes.streams import RATE, any_dispatch, call, rates, stamped, start, usage
from runtally.journal.events import RateRecorded
from runtally.projections.costs import (
    Corrections,
    Rates,
    economics,
    exported,
    no_catalogue,
    priced,
    tally,
)
from runtally.projections.otlp import DISPATCH, dispatch_in, trace_request


def parsed(request):
    """OTLP/JSON writes ids in hexadecimal, where protobuf's own JSON has base64."""
    for span in request["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for name in ("traceId", "spanId"):
            span[name] = base64.b64encode(bytes.fromhex(span[name])).decode()
    return ParseDict(request, ExportTraceServiceRequest()).resource_spans[0].scope_spans[0].spans


def spans_of(events, prices=None):
    items = priced(events, prices or rates())
    return parsed(trace_request(exported(Corrections(stream="runs/a"), items)))


def attributes(span):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}


def test_a_call_is_a_client_span_whose_input_includes_the_cache():
    line = usage(100, 50, cache_read=20, cache_write=3, model="sonnet-1")
    started = start(engine="anthropic-agent", labels={"team": "qa"})
    [span] = spans_of(stamped(call(line, started=started, elapsed_ms=1500)))
    assert (span.name, span.kind) == ("chat sonnet", span.SPAN_KIND_CLIENT)
    assert (len(span.trace_id), len(span.span_id)) == (16, 8)
    assert span.start_time_unix_nano == 1782043201 * 10**9
    assert span.end_time_unix_nano - span.start_time_unix_nano == 1_500_000_000
    assert {
        "gen_ai.provider.name": "anthropic",
        "gen_ai.response.model": "sonnet-1",
        "gen_ai.usage.input_tokens": 123,
        "gen_ai.usage.cache_read.input_tokens": 20,
        "gen_ai.usage.cache_creation.input_tokens": 3,
        "gen_ai.usage.output_tokens": 50,
        "runtally.label.team": "qa",
    }.items() <= attributes(span).items()


def test_an_unmeasured_call_has_no_counts_and_no_cost():
    [span] = spans_of(stamped(call(outcome="timeout")))
    found = attributes(span)
    assert (found["error.type"], span.status.code) == ("timeout", span.status.STATUS_CODE_ERROR)
    assert not [name for name in found if "usage" in name or name.endswith("usd")]


@given(st.lists(any_dispatch(), max_size=6))
def test_the_spans_give_back_the_same_economics_with_the_runs_own_rates(calls):
    events, unlisted = stamped(RateRecorded(rate=RATE), *calls), Rates(no_catalogue)
    back = []
    for span in spans_of(events, unlisted):
        whole = dispatch_in(attributes(span))
        back += [*(RateRecorded(rate=rate) for rate in whole.rates), whole.started, whole.ended]
    before, after = (economics(tally("runs/a", e, unlisted)) for e in (events, stamped(back)))
    assert (after.cost, after.tokens) == (before.cost, before.tokens)
    assert after.dispatches == before.dispatches


def test_an_attribute_that_a_back_end_cut_short_is_refused():
    [span] = spans_of(stamped(call(usage(), reported_usd=Decimal(1))))
    assert dispatch_in({}) is None
    with pytest.raises(ValueError, match="cut short"):
        dispatch_in({DISPATCH: attributes(span)[DISPATCH][:128]})


def test_a_long_export_is_a_request_on_each_line(journal):
    with journal.writer("runs/a") as writer:
        writer.extend(event for _ in range(600) for event in call(usage()))
    lines = runtally("export", "--format", "otlp", journal=journal).stdout.splitlines()
    batches = [parsed(json.loads(line)) for line in lines]
    assert [len(batch) for batch in batches] == [512, 88]
    assert len({span.span_id for batch in batches for span in batch}) == 600
