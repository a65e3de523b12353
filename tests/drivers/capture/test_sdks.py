import asyncio
import gc
import gzip
import io
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anthropic
import httpx
import httpx2
import openai
import pytest

from fakes.cli import runtally
from fakes.provider import Reply, provider
from fakes.wire import MESSAGE_EVENTS, OWN, REAL, REPLY, message, named_sse, response, tokens
from runtally.drivers.capture import record
from runtally.journal import WriteFailed

PROMPT = "who killed the colonel"
KEY = "plain-looking-key"
ASK = {"model": "asked", "max_tokens": 9, "messages": [{"role": "user", "content": PROMPT}]}
SDK_ERRORS = (anthropic.APIError, openai.APIError)
JSON = {"content_type": "application/json"}
MESSAGE = Reply(json.dumps(message()).encode(), headers=JSON | {"request_id": "req_7"})
OPEN_STREAM = Reply(named_sse(MESSAGE_EVENTS[:3]), hold=True)
# Shared, since making a TLS context for each client would be most of these tests' time.
TLS = httpx2.create_ssl_context()


def sdk(kind, server, **options):
    http = httpx2.AsyncClient if "Async" in kind.__name__ else httpx2.Client
    return kind(api_key=KEY, base_url=server.url, http_client=http(verify=TLS), **options)


def as_json(value, status=200):
    return Reply(json.dumps(value).encode(), status, JSON)


def answer_gets(server):
    class Handler(server.RequestHandlerClass):
        def do_GET(self):
            self.headers["content-length"], self.rfile = "2", io.BytesIO(b"{}")
            self.do_POST()

    server.RequestHandlerClass = Handler


def ask(client, wire):
    if wire.api == "messages":
        return client.messages.create(**ASK, stream=wire.streamed)
    if wire.api == "responses":
        return client.responses.create(model="asked", input=PROMPT, stream=wire.streamed)
    return client.chat.completions.create(**ASK, stream=wire.streamed)


async def ask_async(client, wire):
    async with client:
        answer = await ask(client, wire)
        return [event async for event in answer] if wire.streamed else answer


@pytest.fixture(scope="module")
def echo():
    with provider(lambda _: server.reply) as server:
        yield server


@pytest.mark.parametrize("mode", ["sync", "async and gzip"])
@pytest.mark.parametrize("wire", OWN + REAL, ids=lambda wire: wire.name)
def test_a_response_gives_its_counts_through_its_sdk(run, calls, journal, echo, wire, mode):
    headers = {"content_type": "text/event-stream"} if wire.streamed else JSON
    echo.reply = Reply(wire.body, wire.status, headers)
    if mode != "sync":
        headers = headers | {"content_encoding": "gzip"}
        echo.reply = Reply(gzip.compress(wire.body), wire.status, headers)
    with suppress(*SDK_ERRORS if "error" in wire.name else ()):
        if wire.api == "generate_content":
            http = run.wrap(httpx.Client(verify=TLS))
            got = http.post(f"{echo.url}/v1beta/models/asked:generateContent", json={})
            assert got.content == wire.body
        elif mode == "sync":
            kind = anthropic.Anthropic if wire.api == "messages" else openai.OpenAI
            assert list(ask(run.wrap(sdk(kind, echo)), wire))
        else:
            kind = anthropic.AsyncAnthropic if wire.api == "messages" else openai.AsyncOpenAI
            assert asyncio.run(ask_async(run.wrap(sdk(kind, echo)), wire))
    (call,) = calls()
    assert tokens(call.ended.usage) == wire.tokens
    unknown = "rejected" if wire.status == 400 else "unmeasured"
    assert call.kind == ("measured" if wire.tokens else unknown)
    engine = {"messages": "anthropic", "generate_content": "gemini"}.get(wire.api, "openai")
    started = call.started
    assert (started.engine, started.model, started.stage) == (engine, "asked", "summaries")
    stored = journal.path(f"runs/{run.id}").read_text()
    assert PROMPT not in stored and REPLY not in stored


def test_timeout_timeout_success_is_three_dispatches(journal):
    silence = Reply(status=None, hold=True)
    with provider(silence, silence, MESSAGE) as server, record(journal.root) as run:
        client = run.wrap(anthropic.Anthropic(api_key=KEY, base_url=server.url, timeout=0.5))
        assert client.messages.create(**ASK).content[0].text == REPLY
    shown = runtally("economics", run.id, "--json", journal=journal).json
    counts = {name: count for name, count in shown["dispatches"].items() if count}
    assert counts == {"total": 3, "unmeasured": 2, "measured": 1}
    events = list(journal.read(f"runs/{run.id}"))
    assert [e.attempt for e in events if e.type == "dispatch.started"] == [1, 2, 3]
    ends = [(e.outcome, e.request_id) for e in events if e.type == "dispatch.ended"]
    assert ends == [("timeout", None), ("timeout", None), ("completed", "req_7")]


def test_retried_statuses_and_a_cut_body_are_each_a_dispatch(run, calls):
    soon = {"retry_after_ms": "1"}
    cut = Reply(b'{"id": "chat', headers=soon | {"content_length": "99"})
    replies = Reply(b"", 429, soon), Reply(b"<html>", 502, soon), cut, as_json(response())
    with provider(*replies) as server:
        run.wrap(sdk(openai.OpenAI, server, max_retries=3)).responses.create(model="m", input="")
    assert [call.kind for call in calls()] == ["rejected", "unmeasured", "unmeasured", "measured"]


def test_the_start_is_on_disk_before_the_request_arrives(run, calls):
    seen = []
    with provider(lambda _: seen.extend(calls()) or MESSAGE) as server:
        run.wrap(sdk(anthropic.Anthropic, server)).messages.create(**ASK)
    assert [(call.ended.outcome, call.started.billing) for call in seen] == [
        ("unfinished", "api-key")
    ]


@pytest.mark.parametrize("kind", [anthropic.Anthropic, openai.OpenAI, anthropic.AsyncAnthropic])
def test_a_start_that_cannot_be_journalled_is_not_sent_and_says_why(journal, kind):
    with provider(MESSAGE) as server:
        with record(journal) as run:
            client = run.wrap(sdk(kind, server))
        create = (client.chat.completions if kind is openai.OpenAI else client.messages).create
        with pytest.raises(WriteFailed, match=r"was not sent.*has ended"):
            asyncio.run(create(**ASK))
        assert server.requests == []


def test_a_journal_lost_after_sending_does_not_break_the_caller(run, journal, caplog):
    def lose_the_journal(_):
        shutil.rmtree(journal.root)
        journal.root.write_text("a file, where the folder belongs")
        return MESSAGE

    with provider(lose_the_journal) as server:
        client = run.wrap(sdk(anthropic.Anthropic, server))
        assert client.messages.create(**ASK).content[0].text == REPLY
        assert "could not journal" in caplog.text
        with pytest.raises(anthropic.AnthropicError, match=r"was not sent.*Not a directory"):
            client.messages.create(**ASK)
        assert len(server.requests) == 1


def test_an_error_that_quotes_the_prompt_or_the_key_is_not_stored(run, calls, journal):
    error = {"error": {"type": "invalid_request_error", "message": f"bad: {PROMPT} {KEY}"}}
    with provider(as_json(error, 400)) as server, pytest.raises(openai.BadRequestError), run:
        run.wrap(sdk(openai.OpenAI, server), stage=f"as {KEY}").chat.completions.create(**ASK)
    assert calls()[0].trouble == "HTTP 400: invalid_request_error"
    stored = journal.path(f"runs/{run.id}").read_text()
    assert PROMPT not in stored and KEY not in stored
    assert '"reason":"error","detail":"BadRequestError"' in stored


@pytest.mark.parametrize("leave", ["closed", "dropped", "kept"])
def test_an_abandoned_stream_is_ended_with_what_was_seen(run, calls, leave):
    with provider(OPEN_STREAM) as server:
        stream = run.wrap(sdk(anthropic.Anthropic, server)).messages.create(**ASK, stream=True)
        assert next(stream).type == "message_start"  # while the body is still open
        assert [(c.kind, c.ended.outcome) for c in calls()] == [("streamed", "unfinished")]
        if leave == "dropped":
            del stream
            gc.collect()
        else:
            (stream if leave == "closed" else run).close()
        (call,) = calls()
    assert (call.ended.outcome, tokens(call.ended.usage)) == ("cancelled", (10, 0, 30, 1))


def test_a_cancelled_task_ends_its_dispatch(run, calls):
    async def cancel(client):
        stream = await client.messages.create(**ASK, stream=True)
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as limit:
                async for _ in stream:
                    limit.reschedule(0)
        return calls()

    with provider(OPEN_STREAM) as server:
        (call,) = asyncio.run(cancel(run.wrap(sdk(anthropic.AsyncAnthropic, server))))
    assert (call.kind, call.ended.outcome) == ("streamed", "cancelled")


def test_the_given_client_is_unchanged_and_its_proxy_is_kept(run, calls):
    with provider(MESSAGE) as proxy, provider(Reply(status=500)) as origin:
        http = anthropic.DefaultHttpxClient(proxy=proxy.url, headers={"x-team": "qa"})
        given = anthropic.Anthropic(api_key=KEY, base_url=origin.url, http_client=http, timeout=7)
        wrapped = run.wrap(run.wrap(given))
        wrapped.with_options(max_retries=0).messages.create(**ASK)
        given.messages.create(**ASK)
    assert (len(calls()), wrapped.timeout, origin.requests) == (1, 7, [])
    sent = [(request.path, request.headers["x-team"]) for request in proxy.requests]
    assert sent == [(f"{origin.url}/v1/messages", "qa")] * 2


def test_collecting_a_wrapped_client_leaves_the_given_ones_connections_open(run):
    with provider(OPEN_STREAM) as server:
        given = anthropic.Anthropic(api_key=KEY, base_url=server.url)
        stream = given.messages.create(**ASK, stream=True)
        run.wrap(given)
        gc.collect()
        assert next(stream).type == "message_start"


def test_threads_and_event_loops_share_a_run(run, calls):
    async def gather(server):
        async with run.wrap(sdk(anthropic.AsyncAnthropic, server)) as client:
            await asyncio.gather(*(client.messages.create(**ASK) for _ in range(2)))

    with provider(MESSAGE) as server, ThreadPoolExecutor(3) as pool:
        client = run.wrap(sdk(anthropic.Anthropic, server))
        jobs = [pool.submit(asyncio.run, gather(server)) for _ in range(2)]
        jobs += [pool.submit(client.messages.create, **ASK) for _ in range(8)]
        assert [job.exception() for job in jobs] == [None] * 10
    assert [call.kind for call in calls()] == ["measured"] * 12


@pytest.mark.parametrize("later_run", [False, True])
@pytest.mark.parametrize("real", [False, *[True] * bool(REAL)])
def test_a_background_response_counts_once(journal, calls, later_run, real):
    queued, done, counts = as_json(response("queued")), as_json(response()), (30, 60, 0, 7)
    if real:
        wires = [wire for wire in REAL if "background" in wire.name]
        (queued, done), counts = (Reply(w.body, headers=JSON) for w in wires), wires[1].tokens
    with provider(queued, queued, done) as server, record(journal) as run:
        answer_gets(server)
        client = run.wrap(sdk(openai.OpenAI, server))
        response_id = client.responses.create(model="m", input="", background=True).id
        client.responses.retrieve(response_id)
        assert [call.kind for call in calls()] == ["unmeasured"]
        with record(journal) as other, ThreadPoolExecutor(4) as pool:
            pollers = [other.wrap(client), client]
            if later_run:
                run.close()
                pollers.pop()
            list(pool.map(lambda each: each.responses.retrieve(response_id), pollers * 2))
    assert [(call.kind, tokens(call.ended.usage)) for call in calls()] == [("measured", counts)]
    assert sum(e.type == "dispatch.corrected" for e in journal.read(f"runs/{run.id}")) == 1
