"""Input past each limit that the manual states, sent to a host that has little memory and time."""

import asyncio
import resource
import socket
import threading
from contextlib import suppress
from hashlib import sha256
from uuid import uuid4

import httpx
import psutil
import pytest
import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from fakes.hosts import TOKEN, Served, pack, repeated, until
from runtally.drivers.host_server import _connection, _http
from runtally.drivers.system import listen

SPARE_BYTES, SPARE_CPU_S = 100 << 20, 15
LIMITS = "--workers 0 --max-build-mib 40 --max-active 3 --max-active-per-game 2 --max-daily 3"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """The kernel refuses it more memory, and kills it if it works for too long."""
    # One arena, or each new thread would reserve memory that it never uses.
    env = {"MALLOC_ARENA_MAX": "1"}
    with Served(tmp_path_factory.mktemp("host"), *LIMITS.split(), env=env) as served:
        if psutil.LINUX:
            process = psutil.Process(served.process.pid)
            memory = process.memory_info().data + SPARE_BYTES
            seconds = int(sum(process.cpu_times()[:2])) + SPARE_CPU_S
            process.rlimit(resource.RLIMIT_DATA, (memory, memory))
            process.rlimit(resource.RLIMIT_CPU, (seconds, seconds))
        yield served


class Game:
    def __init__(self, host):
        self.name = uuid4().hex
        host.fund(self.name, 10_000)
        base = f"{host.url}/api/v1/games/{self.name}/playtest/hosted/"
        headers = {"authorization": f"Bearer {TOKEN}"}
        self.api = httpx.Client(base_url=base, headers=headers, verify=False, timeout=45)

    def hold(self, data, **changes):
        body = {"key": uuid4().hex, "profile": "web", "name": "game.zip", "hold_cents": 49}
        body |= {"size_bytes": len(data), "sha256": sha256(data).hexdigest()}
        return self.api.post("builds", json=body | changes).json()

    def upload(self, path, **changes):
        route = f"builds/{self.hold(path.read_bytes(), **changes)['build_id']}"
        self.api.put(f"{route}/archive", content=path.read_bytes())
        until(lambda: self.api.get(route).json()["hold_returned"])
        return self.api.get(route).json()

    def quote(self, build, steps=1):
        order = {"build_id": build["build_id"], "controllers": ["explorer"], "steps": steps}
        return self.api.post("quotes", json=order).json()

    def pay(self, quote):
        terms = {name: quote[name] for name in ("quote_id", "plan_hash", "due_cents")}
        return self.api.post("runs", json=terms | {"key": uuid4().hex}).json()


@pytest.fixture
def new_game(host):
    games = []
    yield lambda: games.append(Game(host)) or games[-1]
    for game in games:
        game.api.close()


def code(answer):
    return answer.get("error", {}).get("code")


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: repeated(path, 600_000), "600,000 entries, over the limit of 20,000"),
        (lambda path: repeated(path, 600, {"a" * 60_000: ""}), "its directory is 36,027,600 bytes"),
        (lambda path: pack(path, {"index.html": bytes(41 << 20)}), "unpacks to 42,991,616 bytes"),
        (lambda path: pack(path, {"index.html": bytes(11 << 20)}), "times, over the limit of 200"),
        (lambda path: pack(path, {"a/" * 32_000 + "index.html": ""}), "32,001 levels deep"),
    ],
    ids=["entries", "directory", "unpacked", "ratio", "depth"],
)
def test_an_archive_past_a_limit(new_game, tmp_path, make, reason):
    assert reason in new_game().upload(make(tmp_path / "game.zip"))["reason"]


def test_a_request_past_a_limit(host, new_game, tmp_path):
    game, flood = new_game(), [bytes(1 << 20)] * 200
    assert code(game.hold(b"", size_bytes=(40 << 20) + 1)) == "hosted_build_too_large"
    route = f"builds/{game.hold(b'small')['build_id']}/archive"
    assert "larger than its upload" in game.api.put(route, content=iter(flood)).json()["reason"]
    assert code(game.api.post("quotes", content=iter(flood)).json()) == "body_too_large"
    assert code(game.api.post("quotes", content=b"[" * 60_000).json()) == "bad_request"
    build = game.upload(pack(tmp_path / "game.zip"))
    assert [code(game.quote(build, steps)) for steps in (500, 501)] == [
        None,
        "recorded_unavailable",
    ]
    address = ("127.0.0.1", httpx.URL(host.url).port)
    with socket.create_connection(address) as raw, pytest.raises(ConnectionError):
        for piece in (b"GET / HTTP/1.1\r\nLong: ", *[b"a" * (1 << 20)] * 200):
            raw.sendall(piece)
    assert game.api.get("wallet").json()["balance_cents"] == 10_000


def test_runs_past_a_limit(new_game, tmp_path):
    first, second = new_game(), new_game()
    builds = {game: game.upload(pack(tmp_path / "game.zip")) for game in (first, second)}

    def run(game):
        return game.pay(game.quote(builds[game]))

    paid = [run(first), run(first)]
    assert code(run(first)) == "too_many_active_hosted_runs"
    theirs = run(second)
    assert code(run(second)) == "hosted_global_capacity"
    second.api.post(f"runs/{theirs['admission_id']}/cancel")
    first.api.post(f"runs/{paid.pop()['admission_id']}/cancel")
    for admission in (*paid, run(first)):
        first.api.post(f"runs/{admission['admission_id']}/cancel")
    assert code(run(first)) == "hosted_daily_capacity"


def test_unpaid_quotes_leave_nothing_in_the_ledger_and_only_the_newest_are_kept(
    host, new_game, tmp_path
):
    game, other = new_game(), new_game()
    build, others = (each.upload(pack(tmp_path / "game.zip")) for each in (game, other))
    kept, size = other.quote(others), host.journal.path("host/ledger").stat().st_size
    quotes = [game.quote(build) for _ in range(101)]
    assert host.journal.path("host/ledger").stat().st_size == size
    files = (host.journal.root / "quotes").iterdir()
    assert sum(game.name in file.read_text() for file in files) == 100
    assert code(game.pay(quotes[0])) == "quote_not_accepted"
    for payer, quote in ((game, quotes[1]), (other, kept)):
        payer.api.post(f"runs/{payer.pay(quote)['admission_id']}/cancel")
        assert code(payer.pay(quote)) == "quote_not_accepted"


def test_a_body_that_keeps_dribbling_is_refused_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(_http, "BODY_WAIT_S", 0.05)

    async def dribble():
        await asyncio.sleep(0.01)
        return {"type": "http.request", "body": b" ", "more_body": True}

    with pytest.raises(_http.RequestRejected) as refused:
        asyncio.run(_http.read_body(Request({"type": "http"}, dribble), dict))
    assert refused.value.response.status_code == 400
    assert b"must arrive within 0.05 seconds" in refused.value.response.body


def test_a_silent_connection_is_dropped_at_any_stage_and_a_slow_upload_is_not(monkeypatch):
    monkeypatch.setattr(_connection, "SILENCE_S", 1)

    async def app(scope, receive, send):
        with suppress(ClientDisconnect):
            body = b"" if scope["path"] == "/refused" else await Request(scope, receive).body()
            await Response(bytes(32 << 20) if scope["path"] == "/big" else body)(
                scope, receive, send
            )

    async def is_answered(first, drip=b"", drips=0):
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(first)
        for _ in range(drips):
            await asyncio.sleep(0.1)
            writer.write(drip)
        answer = b""
        with suppress(ConnectionError):
            answer = await reader.read()  # It ends only when the server hangs up.
        writer.close()
        return answer.endswith(b"x" * 20)

    async def clients():
        put = b"PUT /%s HTTP/1.1\r\nHost: a\r\nContent-Length: 20\r\n\r\n"
        return await asyncio.gather(
            is_answered(put % b"", b"x", 20),
            is_answered(b""),
            is_answered(b"GET / HT"),
            is_answered(put[:-2] % b"", b"A: b\r\n", 20),
            is_answered(put % b"" + b"half"),
            is_answered(put % b"refused", b"x", 2),
        )

    config = uvicorn.Config(app, http=_connection.Connection, lifespan="off", log_config=None)
    server = uvicorn.Server(config)
    with listen("127.0.0.1", 0) as listener:
        serving = threading.Thread(target=server.run, args=([listener],))
        serving.start()
        try:
            with socket.create_connection(listener.getsockname()) as never_reads:
                never_reads.sendall(b"GET /big HTTP/1.1\r\nHost: a\r\n\r\n")
                until(lambda: server.server_state.total_requests)
                assert asyncio.run(clients()) == [True] + [False] * 5
                assert until(lambda: not server.server_state.connections)
        finally:
            server.should_exit = True
            serving.join()
