import json
from decimal import Decimal
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakes.provider import sse
from fakes.samples import needs_samples
from fakes.wire import MESSAGE_EVENTS, OWN, REAL, named_sse, response, tokens
from runtally.drivers.usage._meter import Meter
from runtally.journal import Journal

every_wire = pytest.mark.parametrize("wire", OWN + REAL, ids=lambda wire: wire.name)


def metered(api, chunks, status=200):
    meter = Meter("d_1", api)
    meter.open(status, {})
    return [*filter(None, map(meter.feed, chunks)), meter.end()]


def split(body, cuts):
    return [body[a:b] for a, b in pairwise([0, *sorted(cuts), len(body)])]


@needs_samples
def test_there_are_twenty_real_responses():
    assert len(REAL) == 20


@every_wire
def test_a_response_gives_its_counts_a_byte_at_a_time(wire):
    ended = metered(wire.api, split(wire.body, range(len(wire.body))), wire.status)[-1]
    assert (tokens(ended.usage), ended.usage_final) == (wire.tokens, wire.tokens is not None)
    facts = wire.facts or {}
    assert sum(line.web_searches for line in ended.usage) == facts.get("web_searches", 0)
    for amount, key in (ended.reported_usd, "reported"), (ended.upstream_usd, "upstream"):
        stated = facts.get(f"{key}_cost_usd")
        assert amount == (stated and Decimal(stated))
    for model, share in facts.get("by_model", {}).items():
        lines = [line for line in ended.usage if line.model == model]
        assert tokens(lines) == (share["uncached_input"], 0, 0, share["output"])
    if (reasoning := facts.get("expected", {}).get("reasoning")) is not None:
        assert sum(line.reasoning or 0 for line in ended.usage) == reasoning


@every_wire
@settings(max_examples=8)
@given(st.data())
def test_a_response_gives_its_counts_however_it_is_split(wire, data):
    cuts = data.draw(st.lists(st.integers(0, len(wire.body)), max_size=12))
    assert tokens(metered(wire.api, split(wire.body, cuts), wire.status)[-1].usage) == wire.tokens


@pytest.mark.parametrize("wire", OWN, ids=lambda wire: wire.name)
def test_a_cut_response_is_never_final_with_other_counts(wire):
    for size in range(len(wire.body)):
        ended = metered(wire.api, [wire.body[:size]])[-1]
        assert not ended.usage_final or tokens(ended.usage) == wire.tokens


def test_a_stream_is_not_complete_until_its_closing_event():
    first, *_, ended = metered("messages", [named_sse([e]) for e in MESSAGE_EVENTS[:-1]])
    assert tokens(first.usage) == (10, 0, 30, 1)
    assert (ended.outcome, ended.usage_final, ended.usage[0].cache_write_1h) == ("cut", False, 20)


def test_a_byte_order_mark_before_a_stream_is_passed_over():
    body = b"\xef\xbb\xbf" + sse(MESSAGE_EVENTS)
    assert tokens(metered("messages", split(body, [1, 2]))[-1].usage) == (40, 0, 30, 9)


def test_usage_of_work_in_progress_is_only_a_floor():
    body = response("in_progress", usage={"input_tokens": 0, "output_tokens": 0})
    ended = metered("responses", [json.dumps(body).encode()])[-1]
    assert (tokens(ended.usage), ended.usage_final) == ((0, 0, 0, 0), False)


DEEP = "[" * 400 + "]" * 400
ODD_VALUES = [
    *("null", "true", "-1", "1.5", "1e400", "-1e400", "1e-400", "9" * 30, "1e99999999999", '""'),
    *("[]", "{}", "[null]", "[{}]", '"\\ud800"', '"\\u0000"', f'"{"x" * 1_100_000}"', DEEP),
]


def slots(value):
    """Every place in a JSON value where another could stand."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


@st.composite
def with_odd_values(draw):
    wire = draw(st.sampled_from(OWN))
    lines = [line.removeprefix(b"data: ") for line in wire.body.splitlines()]
    events = [json.loads(line) for line in lines if line.startswith(b"{")]
    odd = draw(st.lists(st.sampled_from(ODD_VALUES), min_size=1, max_size=3))
    for number in range(len(odd)):
        holder, key = draw(st.sampled_from(list(slots(events))))
        key = "extra" if isinstance(holder, dict) and draw(st.booleans()) else key
        holder[key] = f"odd{number}"
    body = sse(events) if wire.streamed else json.dumps(events[0]).encode()
    for number, value in enumerate(odd):
        body = body.replace(b'"odd%d"' % number, value.encode())
    return wire.api, body


@st.composite
def with_odd_bytes(draw):
    body = draw(st.sampled_from(OWN)).body
    start = draw(st.integers(0, len(body)))
    body = body[:start] + draw(st.binary(max_size=8)) + body[start + draw(st.integers(0, 40)) :]
    return draw(st.sampled_from(OWN)).api, body


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    with Journal(tmp_path_factory.mktemp("fuzz")).writer("runs/fuzz") as writer:
        yield writer


@settings(max_examples=600)
@given(with_odd_values() | with_odd_bytes(), st.lists(st.integers(0, 900), max_size=3))
def test_whatever_a_provider_sends_can_be_journalled(stream, sent, cuts):
    api, body = sent
    assert stream.extend(metered(api, split(body, cuts)))[-1].type == "dispatch.ended"


@pytest.mark.parametrize("odd", ODD_VALUES, ids=lambda odd: odd[:14])
@pytest.mark.parametrize("place", ["model", "extra", "iterations"])
def test_an_odd_value_beside_the_counts_can_be_journalled(stream, place, odd):
    usage = f'{{"input_tokens": 3, "output_tokens": 4, "{place}": {odd}}}'
    body = f'{{"type": "message", "usage": {usage}}}'.encode()
    assert tokens(stream.append(metered("messages", [body])[-1]).usage) in ((3, 0, 0, 4), None)
