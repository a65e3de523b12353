"""What a response costs. `complete` has to be earned, and a floor says why it is one."""

from copy import deepcopy
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakes.answers import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    GEMINI,
    OPENROUTER,
    RESPONSES,
    answered,
    chat,
    conversed,
    frame,
    generated,
    invoked,
    message,
    response,
)
from fakes.provider import sse
from fakes.wire import named_sse
from runtally.drivers.prices import load_rates
from runtally.journal import Journal
from runtally.projections.money import Cost

FLASH, IMAGE = "gemini-3-flash-preview", "gemini-2.5-flash-image"
NOVA, SONNET = "us.amazon.nova-micro-v1:0", "anthropic.claude-sonnet-4-6"
GROQ = "https://api.groq.com/openai/v1/chat/completions"
VERTEX = "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers"
DONE = b"data: [DONE]\n\n"


def refusal(category, output=0):
    details = {"type": "refusal", "category": category}
    return message(usage={"output_tokens": output}, stop_reason="refusal", stop_details=details)


def fallback(*blocks):
    passes = [
        {"type": "message", "model": "claude-opus-5-5", "input_tokens": 20_000, "output_tokens": 0},
        {"type": "fallback_message", "input_tokens": 20_000, "output_tokens": 1000},
    ]
    return message("claude-opus-4-8", {"iterations": passes}, content=list(blocks))


def declined(category):
    return {
        "type": "fallback",
        "from": {"model": "claude-opus-5-5"},
        "trigger": {"category": category},
    }


def streamed(whole, **closing):
    opening = whole | {"content": [], "stop_reason": None, "stop_details": None}
    stop = {key: whole.get(key) for key in ("stop_reason", "stop_details")}
    return [
        {"type": "message_start", "message": opening},
        *({"type": "content_block_start", "content_block": block} for block in whole["content"]),
        {"type": "message_delta", "delta": stop, "usage": closing},
        {"type": "message_stop"},
    ]


def asked_for(url):
    return "command-a" if "cohere" in url else None  # Its answers name no model.


def media(**counts):
    return [{"modality": name, "tokenCount": count} for name, count in counts.items()]


def tool(kind, **fields):
    return {"output": [{"type": kind, **fields}]}


LONG_WRITE = {
    "cache_write_tokens": 100_000,
    "cache_write_tokens_details": {"ttl_12h_tokens": 100_000},
}
HOUR_WRITE = {
    "cacheWriteInputTokens": 100_000,
    "cacheDetails": [{"ttl": "1h", "inputTokens": 100_000}],
}
GROUNDED = {"groundingMetadata": {"webSearchQueries": ["a", "b", "a", ""]}}
COMPLETE = {
    "a refusal that is free": (ANTHROPIC, refusal("cyber"), "0"),
    "a refusal with no category": (ANTHROPIC, refusal(None), "0"),
    "a free refusal, streamed": (ANTHROPIC, named_sse(streamed(refusal("cyber"))), "0"),
    "a refusal that is billed": (ANTHROPIC, refusal("bio"), "0.1"),
    "a refusal after some output": (ANTHROPIC, refusal("cyber", 1000), "0.105"),
    "a declined attempt that is free": (ANTHROPIC, fallback(declined("cyber")), "0.125"),
    "the same, streamed": (ANTHROPIC, named_sse(streamed(fallback(declined("cyber")))), "0.125"),
    "a declined attempt that is billed": (ANTHROPIC, fallback(declined("bio")), "0.205"),
    "inference in the US": (
        ANTHROPIC,
        message("claude-sonnet-4-6", {"inference_geo": "us"}),
        "0.33",
    ),
    "zeros that close a message": (
        ANTHROPIC,
        named_sse(streamed(message(), input_tokens=0, output_tokens=1000)),
        "0.105",
    ),
    "zeros that close a chat": (
        CHAT,
        sse([chat("gpt-5"), chat("gpt-5", {"prompt_tokens": 0}, choices=[])]) + DONE,
        "0.125",
    ),
    "a cache kept for 12 hours": (
        RESPONSES,
        response("gpt-6.2-sol", {"input_tokens_details": LONG_WRITE}),
        "0.5",
    ),
    "OpenAI in Europe": (RESPONSES.replace("//", "//eu."), response("gpt-6.2-sol"), "0.22"),
    "a file search": (RESPONSES, response("gpt-4o", **tool("file_search_call")), "0.2525"),
    "a tool that the caller runs": (RESPONSES, response("gpt-4o", **tool("shell_call")), "0.25"),
    "Azure": ("https://a.openai.azure.com/openai/v1/responses", response("gpt-4o"), "0.25"),
    "searches by the query": (GEMINI.format(FLASH), generated(FLASH, **GROUNDED), "0.078"),
    "searches by the prompt": (
        GEMINI.format("m"),
        generated("gemini-2.0-flash", **GROUNDED),
        "0.045",
    ),
    "audio that was sent": (
        GEMINI.format(FLASH),
        generated(FLASH, {"promptTokensDetails": media(AUDIO=40_000, IMAGE=10_000, TEXT=50_000)}),
        "0.07",
    ),
    "a picture that was made": (
        GEMINI.format(IMAGE),
        generated(
            IMAGE, {"candidatesTokenCount": 1000, "candidatesTokensDetails": media(IMAGE=1000)}
        ),
        "0.06",
    ),
    "Gemini's embeddings": (
        GEMINI.format("gemini-embedding-001").replace("generate", "embed"),
        {"usageMetadata": {"promptTokenCount": 100_000}},
        "0.015",
    ),
    "Claude in a region of Vertex": (f"{VERTEX}/anthropic/models/m:rawPredict", message(), "0.11"),
    "OpenRouter's own charge": (
        OPENROUTER,
        chat("a/b", {"cost": 0.0104, "server_tool_use_details": {"web_search_requests": 1}}),
        "0.0104",
    ),
    "a charge of nothing": (OPENROUTER, chat("openai/gpt-4o", {"cost": 0}), "0"),
    "a charge that OpenAI does not state": (CHAT, chat("gpt-4o", {"cost": 9}), "0.25"),
    "xAI's own charge": (
        "https://api.x.ai/v1/chat/completions",
        chat(
            "grok-4",
            {"cost_in_usd_ticks": 140_000_000, "reasoning_tokens": 300, "total_tokens": 100_300},
        ),
        "0.014",
    ),
    "Cerebras": ("https://api.cerebras.ai/v1/chat/completions", chat("gpt-oss-120b"), "0.035"),
    "Groq's standard tier": (GROQ, chat("openai/gpt-oss-120b", service_tier="on_demand"), "0.015"),
    "Groq's stream": (
        GROQ,
        sse([chat("openai/gpt-oss-120b", x_groq=chat("")) | {"usage": None}]) + DONE,
        "0.015",
    ),
    "Mistral's cache": (
        "https://api.mistral.ai/v1/chat/completions",
        chat("mistral-medium-2508", {"num_cached_tokens": 90_000}),
        "0.0076",
    ),
    "Cohere": (
        "https://api.cohere.com/v2/chat",
        {"usage": {"billed_units": {"input_tokens": 100_000}, "tokens": {"input_tokens": 100_500}}},
        "0.25",
    ),
    "a regional profile": (
        BEDROCK.format(f"eu.{SONNET}/invoke"),
        message("claude-sonnet-4-6"),
        "0.33",
    ),
    "the global profile": (
        BEDROCK.format(f"global.{SONNET}/invoke"),
        message("claude-sonnet-4-6"),
        "0.3",
    ),
    "InvokeModel's stream": (
        BEDROCK.format(f"global.{SONNET}/invoke-with-response-stream"),
        invoked(streamed(message("claude-sonnet-4-6"), output_tokens=1000)),
        "0.315",
    ),
    "Converse": (BEDROCK.format(f"global.{SONNET}/converse"), conversed(HOUR_WRITE), "0.9"),
    "Converse's stream": (
        BEDROCK.format(f"{NOVA}/converse-stream"),
        frame({"stopReason": "end_turn"}) + frame(conversed()),
        "0.0035",
    ),
}
CODE = {"type": "server_tool_use", "name": "bash_code_execution"}
BYOK = {"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}
AUDIO = {"prompt_tokens_details": {"audio_tokens": 60_000}}
FLOORS = {
    "a refusal of a new category": (ANTHROPIC, refusal("weather"), "0", "weather"),
    "a declined attempt with no category": (ANTHROPIC, fallback(), "0.125", "not given"),
    "code that Anthropic ran": (ANTHROPIC, message(content=[CODE]), "0.1", "code_execution"),
    "a new region": (ANTHROPIC, message(usage={"inference_geo": "eu"}), "0.1", "region eu"),
    "a total that differs": (CHAT, chat("gpt-4o", {"total_tokens": 100_007}), "0.25", "add up"),
    "audio with no price": (CHAT, chat("gpt-4o-audio-preview", AUDIO), "0.1", "input_audio"),
    "a picture": (
        RESPONSES,
        response("gpt-4o", **tool("image_generation_call")),
        "0.25",
        "image_gen",
    ),
    "a new tool": (RESPONSES, response("gpt-4o", **tool("teleport_call")), "0.25", "teleport"),
    "a new tool's usage": (
        RESPONSES,
        response("gpt-4o", tool_usage={"x": {"n": 1}}),
        "0.25",
        "x.n",
    ),
    "a new medium": (
        GEMINI.format(FLASH),
        generated(FLASH, {"promptTokensDetails": media(SMELL=5)}),
        "0.05",
        "smell",
    ),
    "a guardrail": (
        BEDROCK.format(f"{NOVA}/converse"),
        conversed(trace={"guardrail": {"a": 1}}),
        "0.0035",
        "guard",
    ),
    "the caller's own key": (OPENROUTER, chat("a/b", BYOK), "2.1", "your own key"),
    "a reseller": ("https://llm.example/v1/chat/completions", chat("gpt-4o"), "0.25", "who bills"),
}


@pytest.mark.parametrize(("url", "body", "usd"), COMPLETE.values(), ids=COMPLETE)
def test_what_is_understood_and_priced_is_complete(journal, url, body, usd):
    assert answered(journal, url, body, model=asked_for(url)).cost == Cost(Decimal(usd), "complete")


@pytest.mark.parametrize(("url", "body", "usd", "why"), FLOORS.values(), ids=FLOORS)
def test_anything_else_is_a_floor_with_its_reason(journal, url, body, usd, why):
    dispatch = answered(journal, url, body)
    assert dispatch.cost == Cost(Decimal(usd), "lower_bound")
    assert why in "".join(dispatch.caveats)


def test_an_unknown_tier_may_be_cheaper_so_its_cost_is_unknown(journal):
    dispatch = answered(journal, CHAT, chat("gpt-4o", service_tier="overnight"))
    assert (dispatch.cost.basis, "overnight" in dispatch.caveats[0]) == ("unknown", True)


def test_bedrock_counts_other_models_tokens_in_its_headers(journal):
    url = BEDROCK.format("meta.llama3-1-8b-instruct-v1:0/invoke")
    counts = {"x-amzn-bedrock-input-token-count": "25", "x-amzn-bedrock-output-token-count": "4"}
    dispatch = answered(journal, url, {"generation": "Hello"}, headers=counts)
    assert [(line.input, line.output) for line in dispatch.ended.usage] == [(25, 4)]
    assert dispatch.cost.basis == "complete"


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        (frame({"message": "Slow"}, ":exception-type", "throttlingException"), "error"),
        (frame(conversed())[:-9], "cut"),
        (b"\0" * 40, "completed"),
    ],
)
def test_a_broken_binary_stream_is_unmeasured(journal, body, outcome):
    dispatch = answered(journal, BEDROCK.format(f"{NOVA}/converse-stream"), body)
    assert (dispatch.kind, dispatch.ended.outcome) == ("unmeasured", outcome)


def test_ones_own_rate_can_price_a_tool(journal, tmp_path):
    rates = tmp_path / "rates.toml"
    rates.write_text(
        '[[rate]]\nprovider = "openai"\nmodel = "gpt-4o"\ninput = 1\noutput = 1\n'
        "details = { image_generation = 40 }\n"
    )
    body = response("gpt-4o", **tool("image_generation_call"))
    cost = answered(journal, RESPONSES, body, rates=load_rates(rates)).cost
    assert cost == Cost(Decimal("0.14"), "complete")


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for inner in (
        value.values() if isinstance(value, dict) else value if type(value) is list else ()
    ):
        yield from objects_in(inner)


SOMETHING = st.recursive(
    st.integers(1, 10**9) | st.just(0.5) | st.just(True) | st.just("premium"),
    lambda inner: st.lists(inner, min_size=1, max_size=2) | st.fixed_dictionaries({"n": inner}),
    max_leaves=3,
)


@pytest.mark.parametrize("case", [name for name, it in COMPLETE.items() if type(it[1]) is dict])
@settings(max_examples=8)
@given(name=st.from_regex(r"[a-z]{3,9}_(tokens|units|fee)_v2", fullmatch=True), data=st.data())
def test_an_unknown_field_anywhere_in_any_usage_is_never_complete(
    tmp_path_factory, case, name, data
):
    url, body, _ = deepcopy(COMPLETE[case])
    places = list(objects_in(body.get("usage") or body["usageMetadata"]))
    places[data.draw(st.integers(0, len(places) - 1))][name] = data.draw(SOMETHING)
    dispatch = answered(Journal(tmp_path_factory.mktemp("j")), url, body, model=asked_for(url))
    assert dispatch.cost.basis == "lower_bound"
    assert name in "".join(dispatch.caveats)


def test_an_unknown_field_that_holds_nothing_is_no_doubt(journal):
    body = message(usage={"new": {"tokens": 0, "kinds": [], "tier": None, "on": False}})
    assert answered(journal, ANTHROPIC, body).cost.basis == "complete"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"output": [{"type": "message", "content": [{"type": "refusal"}]}]}, "refusal"),
        (
            {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}},
            "max_output_tokens",
        ),
    ],
)
def test_a_response_that_was_refused_or_cut_says_so(journal, fields, reason):
    dispatch = answered(journal, RESPONSES, response("gpt-4o") | fields)
    assert (dispatch.ended.stop_reason, dispatch.kind) == (reason, "measured")
