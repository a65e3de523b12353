import asyncio
import json
import socket
from decimal import Decimal

import pytest

from fakes.provider import (
    Reply,
    anthropic_events,
    anthropic_reply,
    error_reply,
    openai_reply,
    provider,
    sse,
)
from runtally.drivers.models import ModelClient, OverBudget, ProviderFailed
from runtally.drivers.models._conversation import Image, Message, Prompt, ToolCall, ToolResult
from runtally.drivers.models._endpoint import Endpoint, EndpointRates
from runtally.drivers.prices import load_rates
from runtally.journal.events import DispatchStarted, NoteAdded, RateRecorded
from runtally.projections.costs import dispatches
from runtally.projections.play import Budget, JobBudget
from runtally.projections.providers import provider_named

MESSAGES = (
    Message("user", ("Play.",), settled=True),
    Message("assistant", (ToolCall("call", "act", {"n": 0}),)),
    Message("user", (ToolResult("call", "It failed.", Image(b"jpeg", 100), is_error=True),)),
)
PROMPT = Prompt("Be brief.", MESSAGES, "act", "Act.", {"type": "object", "maxLength": 1}, 100)
MODELS = {"anthropic": "claude-haiku-4-5", "openai": "gpt-4o-mini"}
GOOD = anthropic_reply({"n": 1})


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The clock is the one thing that these tests fake."""
    asked, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: sleep(asked.append(seconds) or 0))
    return asked


def ask(journal, url, vendor="anthropic", cap=None, engine=None, **settings):
    def parse(answer):
        if "n" not in answer:
            raise ValueError("it had no n")
        return answer["n"]

    async def main():
        endpoint, rates = (
            Endpoint(
                provider_named(vendor),
                engine or vendor,
                MODELS[vendor],
                url,
                "the-key",
                "api-key",
                **{"api": provider_named(vendor).apis[0]} | settings,
            ),
            load_rates(),
        )
        budget = Budget(cap, Decimal(0), JobBudget(), rates)
        async with journal.async_writer("runs/a") as writer:

            async def append(event):
                budget.step(await writer.append(event))

            async with ModelClient(
                endpoint, append, budget, EndpointRates(endpoint, rates)
            ) as client:
                return (await client.ask(PROMPT, "play", parse)).value

    return asyncio.run(main())


def kinds(journal):
    return [dispatch.kind for dispatch in dispatches(journal.scan("runs/a"))]


def test_the_intent_and_its_rate_are_on_disk_when_the_request_arrives(journal):
    on_disk = []
    with provider(lambda _: on_disk.extend(journal.read("runs/a")) or GOOD) as server:
        assert ask(journal, server.url) == 1
    assert [type(event) for event in on_disk[1:]] == [RateRecorded, DispatchStarted]
    assert (on_disk[-1].billing, on_disk[-1].projected_usd > 0) == ("api-key", True)


def test_an_anthropic_request(journal):
    with provider(GOOD) as server:
        ask(journal, server.url, tier="standard_only")
    [request] = server.requests
    first, call, result = (message["content"][0] for message in request.json["messages"])
    assert (request.path, request.headers["x-api-key"]) == ("/v1/messages", "the-key")
    assert (request.json["stream"], request.json["service_tier"]) == (True, "standard_only")
    assert "cache_control" in first and "cache_control" in request.json["system"][0]
    assert result["tool_use_id"] == call["id"] and "is_error" not in result
    assert [part["type"] for part in result["content"]] == ["text", "image"]


def test_an_openai_request(journal):
    with provider(openai_reply({"n": 2})) as server:
        assert ask(journal, f"{server.url}/v1", "openai") == 2
    [request] = server.requests
    assert (request.path, request.headers["authorization"]) == (
        "/v1/chat/completions",
        "Bearer the-key",
    )
    assert request.json["stream_options"] == {"include_usage": True}
    assert [m["role"] for m in request.json["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
        "user",
    ]
    assert kinds(journal) == ["measured"]


def test_without_tools_the_schema_is_the_format(journal):
    with provider(openai_reply({"n": 3}, tool=False), GOOD) as server:
        assert ask(journal, server.url, "openai", tools=False) == 3
        ask(journal, server.url, tools=False)
    openai, anthropic = (request.json for request in server.requests)
    assert openai["response_format"]["json_schema"]["schema"] == PROMPT.schema
    assert anthropic["output_config"]["format"]["schema"] == {"type": "object"}
    assert "tool" not in json.dumps([openai, anthropic])


@pytest.mark.parametrize(
    ("first", "kind"),
    [
        (Reply(sse(anthropic_events({"n": 0})[:3])), "streamed"),
        (Reply(status=None), "unmeasured"),
        (Reply(b"<html>a login page</html>"), "unmeasured"),
        (error_reply(500, "Oops"), "unmeasured"),
        (error_reply(529, "Overloaded"), "rejected"),
        (anthropic_reply("not JSON at all"), "measured"),
        (anthropic_reply({"m": 1}), "measured"),
    ],
)
def test_each_retry_is_its_own_dispatch(journal, first, kind):
    with provider(first, GOOD) as server:
        assert ask(journal, server.url) == 1
    assert kinds(journal) == [kind, "measured"]
    assert [dispatch.wasted for dispatch in dispatches(journal.scan("runs/a"))] == [True, False]


def test_retries_are_bounded_and_obey_retry_after(journal, pauses):
    busy = error_reply(429, "Slow down", retry_after="7")
    with (
        provider(busy, error_reply(500, "Down")) as server,
        pytest.raises(ProviderFailed, match="500: Down"),
    ):
        ask(journal, server.url)
    assert (len(server.requests), [pause for pause in pauses if pause]) == (5, [7, 1, 2, 4])


def test_a_wait_of_hours_is_not_waited(journal):
    with (
        provider(error_reply(429, "Quota", retry_after="9999")) as server,
        pytest.raises(ProviderFailed),
    ):
        ask(journal, server.url)
    assert kinds(journal) == ["rejected"]


def test_a_rejected_turn_goes_once_more_as_plain_text(journal):
    with provider(error_reply(400, "Bad tool_result")) as server, pytest.raises(ProviderFailed):
        ask(journal, server.url)
    first, second = (json.dumps(request.json["messages"]) for request in server.requests)
    assert "tool_result" in first and "tool_result" not in second and "It failed." in second
    assert any(
        isinstance(e, NoteAdded) and "Bad tool_result" in e.text for e in journal.read("runs/a")
    )


def test_a_model_that_cannot_see_gets_no_more_pictures(journal):
    with provider(error_reply(500, "image input is not supported"), GOOD) as server:
        ask(journal, server.url)
    assert ["image" in json.dumps(request.json) for request in server.requests] == [True, False]


def test_a_wrong_key_is_not_retried(journal):
    with (
        provider(error_reply(401, "invalid x-api-key")) as server,
        pytest.raises(ProviderFailed) as failure,
    ):
        ask(journal, server.url)
    assert (failure.value.code, kinds(journal)) == ("bad_key", ["rejected"])
    assert "check ANTHROPIC_API_KEY" in str(failure.value)


def test_a_connection_that_never_opens_cost_nothing(journal):
    with socket.socket() as unheard, pytest.raises(ProviderFailed, match="Cannot reach"):
        unheard.bind(("127.0.0.1", 0))
        ask(journal, f"http://127.0.0.1:{unheard.getsockname()[1]}")
    assert set(kinds(journal)) == {"rejected"}


def test_a_call_that_does_not_fit_is_never_sent(journal):
    with provider(GOOD) as server, pytest.raises(OverBudget):
        ask(journal, server.url, cap=Decimal("0.0001"))
    assert (server.requests, kinds(journal)) == ([], [])
    assert list(journal.read("runs/a"))[-1].type == "budget.reached"


def coded(status, code, message="No.", **headers):
    return Reply(
        json.dumps({"error": {"code": code, "message": message}}).encode(), status, headers
    )


@pytest.mark.parametrize(
    "busy",
    [
        error_reply(529, "Overloaded"),
        error_reply(503, "The model is overloaded"),
        error_reply(429, "Slow down", retry_after_ms="20"),
        Reply(sse([{"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}])),
    ],
)
def test_half_a_minute_of_overload_is_outlasted_but_not_for_ever(journal, pauses, busy):
    with provider(lambda _: busy if sum(pauses) < 35 else GOOD) as server:
        assert ask(journal, server.url) == 1
    pauses.clear()
    with provider(busy) as server, pytest.raises(ProviderFailed, match="try later"):
        ask(journal, server.url)
    assert 45 <= sum(pauses) <= 65 and len(server.requests) < 12


def test_the_providers_headers_steer_retries(journal, pauses):
    again = error_reply(400, "Odd", x_should_retry="true", retry_after_ms="250", retry_after="9")
    with (
        provider(again, error_reply(500, "Stop", x_should_retry="false"), GOOD) as server,
        pytest.raises(ProviderFailed, match="Stop"),
    ):
        ask(journal, server.url)
    first, second = (request.json for request in server.requests)
    assert (first, [pause for pause in pauses if pause]) == (second, [0.25])


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (coded(429, "insufficient_quota", "You exceeded your current quota."), "no_credit"),
        (coded(200, "insufficient_quota"), "no_credit"),
        (error_reply(400, "Your credit balance is too low to access the API."), "no_credit"),
        (error_reply(402, "Payment required"), "no_credit"),
        (error_reply(429, "Your team has either used all available credits or..."), "no_credit"),
        (error_reply(400, "You have reached your specified API usage limits."), "no_credit"),
        (error_reply(400, "max_tokens: 100 > 64, which is the maximum"), "provider_failed"),
        (coded(400, "invalid_prompt", "Your prompt was flagged."), "model_refused"),
        (error_reply(400, "API key not valid. Please pass a valid API key."), "bad_key"),
        (error_reply(400, "This model does not support the effort parameter."), "provider_failed"),
    ],
)
def test_what_cannot_change_is_asked_once(journal, reply, code):
    with provider(reply) as server, pytest.raises(ProviderFailed) as failure:
        ask(journal, server.url)
    assert (failure.value.code, len(server.requests)) == (code, 1)
    assert "model's name" not in str(failure.value)


@pytest.mark.parametrize(
    "words", ["Rate limit reached on input-images per min", "You exceeded your current quota"]
)
def test_a_rate_limit_neither_blinds_the_model_nor_passes_for_no_credit(journal, words):
    with provider(error_reply(429, words), GOOD) as server:
        ask(journal, server.url)
    assert ["image" in json.dumps(request.json) for request in server.requests] == [True, True]


def chat_reply(*deltas):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    return Reply(sse(chunks) + b"data: [DONE]\n\n")


@pytest.mark.parametrize(
    "content",
    [
        '<think>Maybe {"n": 1}, or {not}.</think>\n{"n": 7}',
        'Maybe {"n": 1}.</think>{"n": 7}',
        'First I thought of {"n": 1}, but:\n```json\n{"n": 7, "m": {"n": 2}}\n```\nSo {"a": 1}.',
        [{"type": "thinking", "thinking": [{"text": '{"n": 1}'}]}, {"text": '{"n": 7}'}],
    ],
)
def test_json_after_thinking_is_read(journal, content):
    with provider(chat_reply({"reasoning_content": '{"n": 2}'}, {"content": content})) as server:
        assert ask(journal, server.url, "openai", tools=False) == 7


@pytest.mark.parametrize("content", ['<think>{"n": 1} perhaps', '{"n": NaN}', '{"n":' * 5000])
def test_a_draft_or_broken_json_is_no_answer(journal, content):
    with provider(chat_reply({"content": content})) as server, pytest.raises(ProviderFailed):
        ask(journal, server.url, "openai", tools=False)
    assert len(server.requests) == 4


def test_a_reply_that_fills_its_ceiling_is_cut_even_if_the_server_does_not_say_so(journal):
    with provider(anthropic_reply('{"n": "unfini', got=100), GOOD) as server:
        assert ask(journal, server.url) == 1
    assert [request.json["max_tokens"] for request in server.requests] == [100, 400]


def test_a_ceiling_above_the_models_own_is_halved_and_not_raised_again(journal):
    def reply(request):
        if (ceiling := request.json["max_tokens"]) > 200:
            return error_reply(400, f"max_tokens is too large: {ceiling}.")
        return anthropic_reply('{"n": "unfini', got=ceiling)

    with provider(reply) as server, pytest.raises(ProviderFailed) as failure:
        ask(journal, server.url)
    assert [request.json["max_tokens"] for request in server.requests] == [100, 400, 200]
    assert failure.value.code == "reply_cut"


@pytest.mark.parametrize(
    "first",
    [
        error_reply(500, "Error provisioning this revision"),
        coded(400, "tool_use_failed", "Tool call validation failed"),
    ],
)
def test_a_passing_fault_costs_neither_the_pictures_nor_the_tools(journal, first):
    with provider(first, GOOD) as server:
        ask(journal, server.url)
    again = json.dumps(server.requests[1].json)
    assert '"image"' in again and "tool_result" in again


def test_a_web_page_in_place_of_a_reply_points_to_the_base_url(journal):
    with (
        provider(Reply(b"<html>Welcome</html>")) as server,
        pytest.raises(ProviderFailed, match="check the base URL"),
    ):
        ask(journal, server.url)


@pytest.mark.parametrize("engine", ["unknown-host", "my-server"])
def test_an_engine_that_is_not_known_does_not_change_the_request(journal, engine):
    with provider(openai_reply({"n": 2})) as server:
        ask(journal, server.url, "openai", engine=engine)
    assert server.requests[0].json["max_completion_tokens"] == 100
