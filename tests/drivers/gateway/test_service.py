"""`runtally gateway` as a service: its token, its budgets, and being stopped, killed or starved."""

import itertools
import resource
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import anthropic
import httpx
import openai
import pytest

from fakes.cli import runtally
from fakes.gateway import ASK, CHAT, calls, events, gateway, to, until
from fakes.upstream import EVENTS, Answer, as_provider, upstream
from fakes.wire import MESSAGE_EVENTS, named_sse
from runtally.drivers.gateway import read_config
from runtally.journal import BadInput

MESSAGES = "/anthropic/v1/messages"
TOKEN = "0123456789abcdef"
CALL_USD = Decimal("0.0015")


def budget(folder, **fields):
    lines = (f"{name} = {value!r}" for name, value in fields.items())
    (path := folder / "gateway.toml").write_text("\n".join(["[[budget]]", *lines]))
    return path


def as_team(served, team):
    return served.http.post(MESSAGES, json=ASK, headers={"x-runtally-labels": f"team={team}"})


def test_another_address_needs_a_token_and_a_token_is_then_required(journal):
    refused = runtally("gateway", "--bind", "0.0.0.0", "--port", "0", journal=journal)
    assert (refused.returncode, "RUNTALLY_GATEWAY_TOKEN" in refused.stderr) == (4, True)
    env = {"RUNTALLY_GATEWAY_TOKEN": TOKEN}
    with upstream() as server, gateway(journal, *to(server), env=env) as served:
        answers = [
            served.http.post(MESSAGES, json=ASK),
            served.http.post(MESSAGES, json=ASK, headers={"x-runtally-token": TOKEN[:-1]}),
            served.http.post(f"/{TOKEN[:-1]}{MESSAGES}", json=ASK),
            served.http.post(MESSAGES, json=ASK, headers={"x-runtally-token": TOKEN}),
            served.http.post(f"/{TOKEN}{MESSAGES}", json=ASK),
        ]
    assert [answer.status_code for answer in answers] == [401, 401, 401, 200, 200]
    assert len(server.seen) == 2 and TOKEN not in repr(server.seen)


def test_killed_under_load_it_leaves_every_request_that_the_provider_saw(journal):
    numbers = itertools.count()

    def keep_calling():
        with suppress(httpx.TransportError):
            while True:
                served.http.post(MESSAGES, json=ASK | {"model": f"model-{next(numbers)}"})

    with upstream() as server:
        for enough in (60, 200):
            with gateway(journal, *to(server)) as served, ThreadPoolExecutor(20) as pool:
                for _ in range(20):
                    pool.submit(keep_calling)
                until(lambda: len(server.seen) > enough)  # noqa: B023
                served.kill()
    assert {s.json["model"] for s in server.seen} <= {c.started.model for c in calls(journal)}
    assert runtally("verify", journal=journal).returncode == 0


def test_fifty_callers_never_pass_a_cap_across_a_kill_and_a_restart(journal, tmp_path):
    flags = ("--config", budget(tmp_path, label="team=search", per="month", max_usd=0.15))
    answers = threading.Semaphore(20)  # The rest are in flight when it is killed.

    def until_refused(_):
        with suppress(httpx.TransportError):
            while (answer := as_team(served, "search")).is_success:
                pass
            return answer.headers["x-runtally-error"]

    with upstream(lambda seen: answers.acquire() and as_provider(seen)) as server:
        with gateway(journal, *to(server), *flags) as served, ThreadPoolExecutor(50) as pool:
            pool.map(until_refused, range(50))
            until(lambda: len(server.seen) == 70)
            served.kill()
        answers.release(1000)
        with gateway(journal, *to(server), *flags) as served, ThreadPoolExecutor(50) as pool:
            assert set(pool.map(until_refused, range(50))) == {"budget"}
            assert 70 < len(server.seen) <= Decimal("0.15") / CALL_USD
            assert as_team(served, "ads").is_success
            second = runtally("gateway", "--port", "0", *flags, journal=journal)
    assert (second.returncode, "Another gateway" in second.stderr) == (2, True)
    assert len(calls(journal)) == len(server.seen)
    assert [e.label for e in events(journal, "budget.reached")] == ["team=search"] * 50


def test_a_warning_calls_its_webhook_once_and_a_refusal_is_not_retried(journal, tmp_path):
    with upstream() as server, upstream(lambda _: Answer()) as hook:
        levels = {"max_usd": 0.005, "warn_usd": 0.003, "webhook": f"{hook.url}/secret"}
        flags = (*to(server), "--config", budget(tmp_path, label="team", per="day", **levels))
        with gateway(journal, *flags) as served:
            assert all(as_team(served, team).is_success for team in ("<a>", "b", "<a>", "<a>"))
        assert "has $0.0030 spent" in served.said
        with gateway(journal, *flags) as served:
            given = {"api_key": "none", "default_headers": {"x-runtally-labels": "team=<a>"}}
            with pytest.raises(anthropic.APIStatusError, match=r"\$0.0050 a day on team=<a>"):
                anthropic.Anthropic(base_url=f"{served.url}/anthropic", **given).messages.create(
                    **ASK
                )
            for_codex = served.http.post(
                "/openai/v1/responses", json={"model": "gpt-5"}, headers=given["default_headers"]
            )
            with pytest.raises(openai.APIStatusError) as raised:
                client = openai.OpenAI(base_url=f"{served.url}/openai/v1", **given)
                client.chat.completions.create(**CHAT | {"model": "gpt-4o"})
    assert (raised.value.status_code, for_codex.status_code) == (402, 400)
    assert (raised.value.code, len(events(journal, "budget.reached"))) == ("budget", 3)
    [told], [warned] = [seen.json for seen in hook.seen], events(journal, "budget.warned")
    assert (told["label"], told["first_day"]) == ("team=<a>", str(warned.first_day))
    assert (Decimal(told["spent_usd"]), "<" in told["text"]) == (2 * CALL_USD, False)
    assert len(server.seen) == 4


def test_it_will_not_start_on_a_damaged_stream_that_a_budget_needs(journal, tmp_path):
    with upstream() as server, gateway(journal, *to(server)) as served:
        as_team(served, "search")
    path = journal.path(journal.streams()[0])
    path.write_bytes(path.read_bytes().replace(b"search", b"Search"))
    config = budget(tmp_path, per="month", max_usd=1)
    done = runtally("gateway", "--port", "0", "--config", config, journal=journal)
    assert (done.returncode, "runtally salvage" in done.stderr) == (3, True)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_with_no_room_nothing_leaves_and_with_room_it_carries_on(journal):
    with upstream() as server, gateway(journal, *to(server)) as served:
        size, no_limit = journal.path(journal.streams()[0]).stat().st_size, resource.RLIM_INFINITY
        resource.prlimit(served.pid, resource.RLIMIT_FSIZE, (size + 20, no_limit))
        full = served.http.post(MESSAGES, json=ASK)
        assert (full.status_code, full.headers["x-should-retry"], server.seen) == (503, "false", [])
        assert "could not be recorded" in full.json()["error"]["message"]
        resource.prlimit(served.pid, resource.RLIMIT_FSIZE, (no_limit, no_limit))
        assert served.http.post(MESSAGES, json=ASK).is_success
    assert [call.kind for call in calls(journal)] == ["measured"]


def test_an_upstream_that_falls_silent_times_out(journal):
    def pieces():
        yield named_sse(MESSAGE_EVENTS[:3])
        server.closing.wait()

    with (
        upstream(lambda _: server.closing.wait() and None) as server,
        gateway(journal, *to(server), "--upstream-timeout", "0.3") as served,
    ):
        silent = served.http.post(MESSAGES, json=ASK)
        server.answer = lambda _: Answer(pieces(), headers=EVENTS)
        client = anthropic.Anthropic(base_url=f"{served.url}/anthropic", api_key="none")
        with pytest.raises(anthropic.APIStatusError, match=r"sent nothing for 0\.3 s"):
            list(client.messages.create(**ASK, stream=True))
    assert (silent.status_code, silent.json()["error"]["type"]) == (504, "timeout_error")
    assert [call.ended.outcome for call in calls(journal)] == ["timeout"] * 2


def test_a_stream_that_turns_to_garbage_does_not_hang_its_caller(journal):
    def garble(listener):
        with listener.accept()[0] as line:
            line.sendall(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n")
            begun.wait()
            line.sendall(b"not a chunk\r\n")
            while line.recv(1 << 16):
                pass

    begun = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=garble, args=(listener,), daemon=True).start()
        flag = f"anthropic=http://127.0.0.1:{listener.getsockname()[1]}"
        with (
            gateway(journal, "--upstream", flag, "--upstream-timeout", "0.5") as served,
            served.http.stream("POST", MESSAGES, json=ASK) as answer,
            pytest.raises(httpx.RemoteProtocolError),
        ):
            begun.set()
            answer.read()
    assert [call.kind for call in calls(journal)] == ["unmeasured"]


def test_a_body_that_cannot_be_read_is_not_projected_as_empty(journal, tmp_path):
    flags = ("--config", budget(tmp_path, per="day", max_usd=1))
    with upstream() as server, gateway(journal, *to(server), *flags) as served:
        path = "/gemini/v1beta/models/gemini-2.5-flash:generateContent"
        answer = served.http.post(path, content=b"?", headers={"content-encoding": "br"})
    assert (answer.headers["x-runtally-error"], server.seen) == ("unpriced", [])


def test_told_to_stop_it_lets_a_call_finish(journal):
    def stop_then_answer(seen):
        served.terminate()
        with suppress(httpx.TransportError):
            until(lambda: not served.http.get("/"))
        return as_provider(seen)

    with upstream(stop_then_answer) as server, gateway(journal, *to(server)) as served:
        assert served.http.post(MESSAGES, json=ASK).is_success
        assert served.wait() == 0
    assert [event.type for event in events(journal)][-2:] == ["dispatch.ended", "run.ended"]


def test_it_reaches_its_upstream_through_the_proxy_of_its_own_environment(journal, tmp_path):
    (config := tmp_path / "gateway.toml").write_text('[upstreams]\nopenai = "http://far.invalid"')
    with upstream() as proxy:
        env = {"http_proxy": proxy.url, "no_proxy": ""}
        with gateway(journal, "--config", config, env=env) as served:
            assert served.http.post("/openai/v1/chat/completions", json=CHAT).is_success
    assert proxy.seen[0].path == "http://far.invalid/v1/chat/completions"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"per": "week"}, "per cannot be 'week'; write 'day' or 'month'"),
        ({"max_usd": -1}, "zero or more"),
        ({"label": "my team"}, "cannot name a label"),
        ({"label": "team="}, "needs a value"),
        ({"label": "team=a, env=prod"}, "several labels"),
        ({"warn_usd": 2}, "above max_usd"),
        ({"webhook": "http://a"}, "needs warn_usd"),
        ({"warn_usd": 1, "webhook": "a"}, "must be an http"),
        ({"lable": "team"}, "the nearest is label"),
    ],
)
def test_a_malformed_config_says_what_is_wrong(tmp_path, fields, message):
    with pytest.raises(BadInput, match=message):
        read_config(budget(tmp_path, **{"per": "day", "max_usd": 1} | fields))


def test_it_says_once_that_streams_will_have_no_usage(journal):
    with upstream() as server, gateway(journal, *to(server)) as served:
        for _ in range(2):
            served.http.post("/openai/v1/chat/completions", json=CHAT | {"stream": True})
    assert served.said.count("--ask-usage") == 1
    assert [seen.json for seen in server.seen] == [CHAT | {"stream": True}] * 2
