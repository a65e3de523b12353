import asyncio
import gc
import json
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import httpx2
import pytest

from fakes.provider import Reply, provider
from fakes.wire import MESSAGE_EVENTS, message, named_sse, tokens
from runtally.drivers.capture import record
from runtally.journal import BadInput

BODY = json.dumps(message()).encode()


def answering(run, body=BODY, **options):
    """A client whose requests go nowhere, so that any address can be named."""
    inner = httpx.MockTransport(lambda _: httpx.Response(200, content=body))
    return httpx.Client(transport=run.transport(inner, **options), base_url="http://127.0.0.1")


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_a_transport_passes_bytes_through_and_measures_them(run, calls, library):
    async def post(url):
        transport = run.transport(library.AsyncHTTPTransport(verify=False))
        async with library.AsyncClient(transport=transport) as client:
            return await client.post(url, json={})

    body = named_sse(MESSAGE_EVENTS)
    with provider(Reply(body)) as server:
        url = f"{server.url}/v1/messages"
        with library.Client(transport=run.transport(library.HTTPTransport(verify=False))) as client:
            assert client.post(url, json={}).content == body
        assert asyncio.run(post(url)).content == body
    assert [(c.kind, tokens(c.ended.usage)) for c in calls()] == [("measured", (40, 0, 30, 9))] * 2


def test_a_connection_that_never_opened_is_rejected(run, calls):
    with socket.socket() as deaf, pytest.raises(httpx.ConnectError):
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1/messages"
        run.wrap(httpx.Client(verify=False)).post(url, json={})
    assert [call.kind for call in calls()] == ["rejected"]


@pytest.mark.parametrize(
    "request_line",
    [
        "GET /v1/models",
        "GET /v1/responses/resp_nobody_began",
        "DELETE /v1/responses/resp_1",
        "POST /v1/messages/count_tokens",
        "POST /v1/responses/input_tokens",
        "POST /v1beta/models/gemini-2.5-flash:countTokens",
        "POST /v1/moderations",
        "POST /v1/files",
        "POST /v1/conversations",
        "POST /v1/threads/thread_1/messages",
        "POST /v1/messages/batches/batch_1/cancel",
        "POST /v1/oauth/token",
    ],
)
def test_what_costs_nothing_is_no_dispatch(run, calls, request_line):
    assert answering(run).request(*request_line.split()).content == BODY
    assert calls() == []


@pytest.mark.parametrize(
    "url", ["https://api.mistral.ai/v1/conversations", "/v1/organizations/acme/v1/messages"]
)
def test_a_paid_call_at_a_path_that_looks_free_is_a_dispatch(run, calls, url):
    answering(run).post(url)
    assert len(calls()) == 1


@pytest.mark.parametrize(
    ("path", "body"),
    [("/v1/images/generations", BODY), ("/v1/messages/batches", BODY), ("/v1/messages", b"\xff{")],
)
def test_a_paid_call_that_cannot_be_read_is_unmeasured(run, calls, path, body):
    assert answering(run, body).post(path, content=iter([b"upload"])).content == body
    assert [call.kind for call in calls()] == ["unmeasured"]


def test_a_body_that_will_not_unzip_fails_as_it_would_without_capture(run, calls):
    reply = Reply(b"not gzip", headers={"content_encoding": "gzip"})
    with provider(reply) as server, pytest.raises(httpx.DecodingError):
        run.wrap(httpx.Client(verify=False)).post(f"{server.url}/v1/messages", json={})
    assert [call.kind for call in calls()] == ["unmeasured"]


@pytest.mark.parametrize(
    ("url", "given", "stamp"),
    [
        ("https://openrouter.ai/api/v1/chat/completions", None, ("openrouter", "api-key")),
        ("https://x.openai.azure.com/openai/v1/responses", None, ("azure", "cloud")),
        ("/v1/chat/completions", "ollama", ("ollama", "api-key")),
        ("/speak", None, ("unknown-host", "api-key")),
    ],
)
def test_who_bills_comes_from_the_address_or_the_caller(run, calls, url, given, stamp):
    answering(run, engine=given).post(url)
    assert [(call.started.engine, call.started.billing) for call in calls()] == [stamp]


def test_the_billing_setting_is_stamped(journal, calls, monkeypatch):
    monkeypatch.setenv("RUNTALLY_BILLING", "Cloud")
    with record(journal) as run:
        answering(run).post("/v1/messages")
    assert calls()[0].started.billing == "cloud"


def test_a_stream_collected_in_the_middle_of_an_append_does_not_deadlock(run, calls):
    def collect(frame, event, _):
        if event == "call" and frame.f_code.co_name == "write_all":  # under the writer's lock
            abandoned.clear()
            gc.collect()

    streaming = answering(run, iter([b"data: {}\n\n"]))
    abandoned = [streaming.send(streaming.build_request("POST", "/v1/messages"), stream=True)]
    sys.setprofile(collect)
    try:
        answering(run).post("/v1/messages")
    finally:
        sys.setprofile(None)
    assert [call.ended.outcome for call in calls()] == ["cancelled", "completed"]


def test_what_cannot_be_wrapped_is_named(run):
    with pytest.raises(BadInput, match="the class Client"):
        run.wrap(httpx.Client)
    with pytest.raises(BadInput, match="needs a transport"):
        run.transport(None)


@pytest.mark.parametrize(("last_line", "reason"), [("", "finished"), ("1 / 0", "error")])
def test_a_run_ends_with_its_program_which_loads_nothing_heavy(
    journal, tmp_path, last_line, reason
):
    program = Path(tmp_path, "job.py")
    program.write_text(
        "import sys\nfrom runtally.drivers.capture import record\n"
        f"run = record({str(journal.root)!r})\n"
        "heavy = {'playwright', 'genai_prices', 'httpx', 'httpx2', 'anthropic', 'openai'}\n"
        f"print(run.id, *heavy & set(sys.modules))\n{last_line}"
    )
    (run_id,) = subprocess.run([sys.executable, program], capture_output=True).stdout.split()
    _, started, ended = journal.read(f"runs/{run_id.decode()}")
    assert (started.kind, started.subject, ended.reason) == ("capture", "job.py", reason)


def test_a_redirect_is_unmeasured_and_says_so(run, calls):
    inner = httpx.MockTransport(lambda _: httpx.Response(307, headers={"location": "/v2"}))
    httpx.Client(transport=run.transport(inner)).post("http://127.0.0.1/v1/messages", json={})
    (call,) = calls()
    assert call.kind == "unmeasured"
    assert call.trouble.endswith("HTTP 307, a redirect")
