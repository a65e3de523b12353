"""What passes through a gateway, and what its journal then holds. Most tests share one process."""

import gzip
import json
import socket
import threading
import zlib
from contextlib import closing
from http.client import HTTPConnection

import anthropic
import brotli
import httpx
import openai
import pytest
import zstandard

from fakes.gateway import ASK, CHAT, PROMPT, calls, gateway, to, until
from fakes.upstream import EVENTS, GOT, JSON, SENT, Answer, as_provider, upstream
from fakes.wire import MESSAGE_EVENTS, OWN, REPLY, named_sse, response, tokens
from runtally.journal import Journal

KEY = "plain-looking-key"
MESSAGES = "/anthropic/v1/messages"
GEMINI = "/gemini/v1beta/models/gemini-2.5-flash:generateContent"
OPENING = named_sse(MESSAGE_EVENTS[:3])
PACKERS = {
    "identity": bytes,
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": brotli.compress,
    "zstd": zstandard.compress,
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    journal = Journal(tmp_path_factory.mktemp("gateway") / "journal")
    with upstream() as server, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = f"groq=http://127.0.0.1:{deaf.getsockname()[1]}"
        own = f"ollama={server.url}/local/v1"
        flags = ("--label", "env=prod", "--max-body-mib", "1", "--ask-usage")
        with gateway(journal, *to(server), "--upstream", down, "--upstream", own, *flags) as served:
            served.journal, served.upstream = journal, server
            yield served


@pytest.fixture
def served(shared):
    """`calls()` gives the dispatches that this test has made."""
    before = len(calls(shared.journal))
    shared.calls = lambda: calls(shared.journal)[before:]
    shared.upstream.answer, shared.upstream.seen = as_provider, []
    return shared


def answering(served, *answer, **fields):
    served.upstream.answer = lambda _: Answer(*answer, **fields)


@pytest.mark.parametrize(
    ("path", "engine", "arrives_at"),
    [
        (f"{MESSAGES}?beta=true", "anthropic", "/v1/messages?beta=true"),
        ("/openai/v1/chat/completions", "openai", "/v1/chat/completions"),
        ("/openai/v1/responses?a=%2F+b", "openai", "/v1/responses?a=%2F+b"),
        (GEMINI, "gemini", GEMINI.removeprefix("/gemini")),
        ("/openrouter/api/v1/chat/completions", "openrouter", "/api/v1/chat/completions"),
        ("/ollama/local/v1/chat/completions", "ollama", "/local/v1/chat/completions"),
    ],
)
def test_each_route_reaches_its_upstream_and_says_who_bills(served, path, engine, arrives_at):
    assert REPLY in served.http.post(path, json=ASK).text
    [seen], [call] = served.upstream.seen, served.calls()
    assert (seen.path, call.started.engine, call.kind) == (arrives_at, engine, "measured")
    assert tokens(call.ended.usage) == (SENT, 0, 0, GOT)


@pytest.mark.parametrize("encoding", PACKERS)
def test_bytes_pass_unchanged_and_are_measured_in_any_encoding(served, encoding):
    paths = {"messages": MESSAGES, "generate_content": GEMINI, "responses": "/openai/v1/responses"}
    for wire in OWN:
        body = PACKERS[encoding](wire.body)
        pieces = [body[n : n + 97] for n in range(0, len(body), 97)] if wire.streamed else body
        kind = EVENTS if wire.streamed else JSON
        answering(served, pieces, headers=kind | {"content-encoding": encoding})
        path = paths.get(wire.api, "/openai/v1/chat/completions")
        with served.http.stream("POST", path, json={}) as answer:
            assert b"".join(answer.iter_raw()) == body
    assert [tokens(call.ended.usage) for call in served.calls()] == [wire.tokens for wire in OWN]


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
def test_a_packed_request_goes_as_it_came_and_its_model_is_read(served, encoding):
    body = PACKERS[encoding](json.dumps(ASK).encode())
    served.http.post(MESSAGES, content=body, headers={"content-encoding": encoding})
    assert (served.upstream.seen[0].body, served.calls()[0].started.model) == (body, ASK["model"])


def test_headers_pass_except_the_gateways_own_and_nothing_is_kept_for_the_next_caller(served):
    answering(served, headers=JSON | {"set-cookie": "who=first", "request-id": "req_7"})
    sent = {"x-api-key": KEY, "x-team": "qa", "x-runtally-labels": "team=search"}
    for _ in range(2):
        request = httpx.Request("POST", served.url + MESSAGES, headers=sent, content=b"{}")
        assert served.http.send(request).headers["set-cookie"] == "who=first"
    served.http.cookies.clear()
    host = served.upstream.url.removeprefix("http://")
    arrived = {"host": host, "x-api-key": KEY, "x-team": "qa", "content-length": "2"}
    assert [seen.headers for seen in served.upstream.seen] == [arrived] * 2
    assert served.calls()[0].ended.request_id == "req_7"


def test_labels_come_from_the_flag_and_the_header(served):
    for labels in ("team=search, customer=Acme%2C Zoë", "env=test"):
        served.http.post(MESSAGES, json=ASK, headers={"x-runtally-labels": labels.encode()})
    assert [call.started.labels for call in served.calls()] == [
        {"env": "prod", "team": "search", "customer": "Acme, Zoë"},
        {"env": "test"},
    ]


def test_no_key_prompt_or_reply_is_stored(served):
    headers = {"authorization": f"Bearer {KEY}", "x-runtally-labels": f"key={KEY}"}
    served.http.post(MESSAGES, json=ASK, headers=headers)
    refusal = json.dumps({"error": {"type": "invalid", "message": PROMPT}}).encode()
    answering(served, refusal, 400, headers=JSON | {"request-id": f"for {KEY}"})
    assert served.http.post(f"{GEMINI}?key={KEY}", json=ASK).content == refusal
    stored = "".join(path.read_text() for path in served.journal.root.rglob("*.jsonl"))
    assert [text for text in (KEY, PROMPT, REPLY) if text in stored] == []


def test_the_start_is_on_disk_first_and_each_piece_arrives_before_the_next_is_sent(served):
    on_disk, heard = [], threading.Event()

    def pieces():
        on_disk.extend(served.calls())
        yield OPENING
        heard.wait()
        yield named_sse(MESSAGE_EVENTS[3:])

    answering(served, pieces(), headers=EVENTS)
    with served.http.stream("POST", MESSAGES, json=ASK) as answer:
        arriving = answer.iter_raw()
        assert next(arriving) == OPENING
        assert [call.kind for call in served.calls()] == ["streamed"]
        heard.set()
        assert b"message_stop" in b"".join(arriving)
    assert [call.ended.outcome for call in on_disk + served.calls()] == ["unfinished", "completed"]


@pytest.mark.parametrize("answered", [True, False])
def test_a_caller_that_hangs_up_leaves_a_dispatch(served, answered):
    def pieces():
        yield OPENING
        served.upstream.closing.wait()

    if answered:
        answering(served, pieces(), headers=EVENTS)
    else:
        served.upstream.answer = lambda _: served.upstream.closing.wait() and None
    with socket.create_connection(("127.0.0.1", httpx.URL(served.url).port)) as caller:
        caller.sendall(b"POST /anthropic/v1/messages HTTP/1.1\r\nhost: x\r\n\r\n")
        until(lambda: served.upstream.seen and (served.calls()[0].ended.usage or not answered))
    [call] = until(lambda: [call for call in served.calls() if call.ended.outcome == "cancelled"])
    assert call.kind == ("streamed" if answered else "unmeasured")


def test_an_upstream_that_is_down_is_a_free_dispatch_and_an_error_in_its_shape(served):
    client = openai.OpenAI(base_url=f"{served.url}/groq/openai/v1", api_key=KEY, max_retries=0)
    with pytest.raises(openai.InternalServerError, match="Cannot reach 127") as raised:
        client.chat.completions.create(**CHAT)
    assert raised.value.code == "upstream_down"
    assert [(call.kind, call.ended.outcome) for call in served.calls()] == [("rejected", "unsent")]


@pytest.mark.parametrize("answer", [None, Answer(b'{"id"', headers=JSON | {"content-length": 99})])
def test_an_answer_that_is_cut_off_is_an_error_in_the_providers_shape(served, answer):
    served.upstream.answer = lambda _: answer
    for_anthropic, for_google = (served.http.post(path, json=ASK) for path in (MESSAGES, GEMINI))
    assert (for_anthropic.status_code, for_anthropic.json()["type"]) == (502, "error")
    assert "broke off" in for_anthropic.json()["error"]["message"]
    assert for_google.json()["error"]["status"] == "UNAVAILABLE"
    assert [(c.kind, c.ended.outcome) for c in served.calls()] == [("unmeasured", "cut")] * 2


def test_a_stream_that_is_cut_off_never_looks_whole(served):
    answering(served, [OPENING, None], headers=EVENTS)
    client = anthropic.Anthropic(base_url=f"{served.url}/anthropic", api_key=KEY)
    with pytest.raises(anthropic.APIStatusError, match="broke off"):
        list(client.messages.create(**ASK, stream=True))
    answering(served, [OPENING[:-9], None], headers=EVENTS)
    with pytest.raises(httpx.RemoteProtocolError):
        served.http.post(MESSAGES, json=ASK)
    assert [(c.kind, c.ended.outcome) for c in served.calls()] == [("streamed", "cut")] * 2


def test_all_that_came_before_a_cut_is_passed_on_and_measured(served):
    for _ in range(20):  # The rest and the cut often arrive while the opening usage is synced.
        answering(served, [OPENING, named_sse(MESSAGE_EVENTS[3:]), None], headers=EVENTS)
        got = []
        with (
            pytest.raises(httpx.RemoteProtocolError),
            served.http.stream("POST", MESSAGES) as answer,
        ):
            got.extend(answer.iter_raw())
        assert b"".join(got) == named_sse(MESSAGE_EVENTS)
    assert [call.kind for call in served.calls()] == ["measured"] * 20


def test_a_redirect_is_not_passed_on_since_following_it_would_go_unrecorded(served):
    answering(served, b"", 307, headers={"location": f"{served.upstream.url}/v2/messages"})
    answer = served.http.post(MESSAGES, json=ASK, follow_redirects=True)
    assert (answer.status_code, answer.headers["x-runtally-error"]) == (502, "upstream_redirect")
    assert (len(served.upstream.seen), len(served.calls())) == (1, 1)


@pytest.mark.parametrize(
    ("path", "given", "status", "code"),
    [
        ("/v1/messages", {}, 404, "no_route"),
        ("/azure/openai/responses", {}, 404, "no_route"),
        ("/ollama/local/v1x/chat/completions", {}, 404, "no_route"),
        ("/ollama/local/v1/%2e%2e/other", {}, 400, "bad_path"),
        (MESSAGES, {"headers": {"x-runtally-labels": "team"}}, 400, "bad_label"),
        (MESSAGES, {"headers": {"x-runtally-labels": "team=a; env=b"}}, 400, "bad_label"),
        (MESSAGES, {"headers": {"x-runtally-labels": "team=a%0Ab"}}, 400, "bad_label"),
        (MESSAGES, {"headers": {"x-runtally-labels": b"team=\xff"}}, 400, "bad_label"),
        (MESSAGES, {"headers": {"x-title": b"caf\xe9"}}, 400, "bad_header"),
        (MESSAGES, {"headers": {"origin": "https://site.example"}}, 403, "foreign_origin"),
        (
            MESSAGES,
            {"headers": {"upgrade": "websocket", "connection": "upgrade"}},
            426,
            "no_websocket",
        ),
        (MESSAGES, {"content": bytes(3 << 20)}, 413, "body_too_large"),
    ],
)
def test_a_bad_request_is_told_why_and_never_leaves(served, path, given, status, code):
    answer = served.http.post(path, **given)
    assert (answer.status_code, answer.headers["x-runtally-error"]) == (status, code)
    assert answer.json()["error"]["message"].startswith("runtally gateway: ")
    assert (served.upstream.seen, served.calls()) == ([], [])


def test_a_method_in_lower_case_is_recorded_too(served):
    with closing(HTTPConnection(served.url.removeprefix("http://"))) as caller:
        caller.request("post", MESSAGES, json.dumps(ASK))
        assert caller.getresponse().status == 200
    assert [call.kind for call in served.calls()] == ["measured"]


@pytest.mark.parametrize(
    ("model", "engine"), [("gpt-oss-120b", "unknown-host"), ("ft:gpt-4o-mini:acme::1", "openai")]
)
def test_an_open_model_at_another_host_is_not_booked_to_openai(served, model, engine):
    served.http.post("/openai/v1/chat/completions", json=CHAT | {"model": model})
    assert [call.started.engine for call in served.calls()] == [engine]


def test_what_costs_nothing_passes_with_no_dispatch(served):
    answering(served, b'{"data":[]}')
    for line in ("GET /openai/v1/models", f"POST {MESSAGES}/count_tokens", "HEAD /anthropic"):
        assert served.http.request(*line.split()).status_code == 200
    assert (len(served.upstream.seen), served.calls()) == (3, [])


def test_usage_is_asked_for_only_where_a_stream_lacks_it(served):
    stream = CHAT | {"stream": True}
    declined = stream | {"stream_options": {"include_usage": False}}
    for body in (stream | {"stream_options": {"other": 1}}, declined, CHAT):
        served.http.post("/openai/v1/chat/completions", json=body)
    served.http.post(MESSAGES, json=stream)
    asked = stream | {"stream_options": {"other": 1, "include_usage": True}}
    assert [seen.json for seen in served.upstream.seen] == [asked, declined, CHAT, stream]
    assert [c.kind for c in served.calls()] == ["measured", "unmeasured", "measured", "measured"]


def test_a_poll_gives_a_background_response_its_usage(served):
    answering(served, json.dumps(response("queued", id="resp_later")).encode())
    served.http.post("/openai/v1/responses", json={"background": True})
    answering(served, json.dumps(response(id="resp_later")).encode())
    served.http.get("/openai/v1/responses/resp_later")
    assert [tokens(call.ended.usage) for call in served.calls()] == [(30, 60, 0, 7)]
