"""A gateway inside another program's event loop, which keeps the events itself."""

import asyncio
from decimal import Decimal

import httpx

from fakes.gateway import ASK
from fakes.upstream import EVENTS, Answer, upstream
from fakes.wire import MESSAGE_EVENTS, named_sse
from runtally.drivers.gateway import Recorder, claude_code_environment, private_gateway, route_for
from runtally.drivers.prices import load_rates
from runtally.journal import Refused


class Keeper(Recorder):
    def __init__(self):
        self.events, self.projected = [], []

    async def start(self, started, estimate):
        self.projected.append(estimate.usd(started, load_rates()))
        if self.events:
            raise Refused("One call is enough.", code="budget")
        self.events.append(started)

    async def append(self, event):
        self.events.append(event)


def test_its_owner_gets_the_events_and_may_refuse_and_leaving_ends_what_is_open():
    def pieces():
        yield named_sse(MESSAGE_EVENTS[:1])
        server.closing.wait()

    async def play():
        routes = [route_for("anthropic", server.url)]
        async with httpx.AsyncClient(verify=False) as http, private_gateway(routes, keeper) as url:
            base = claude_code_environment(url)["ANTHROPIC_BASE_URL"]
            request = http.build_request("POST", f"{base}/v1/messages", json=ASK)
            arriving = (await http.send(request, stream=True)).aiter_raw()
            await anext(arriving)
            stranger = request.url.copy_with(path="/anthropic/v1/messages")
            return await http.send(request), await http.post(stranger, json=ASK)

    keeper = Keeper()
    with upstream(lambda _: Answer(pieces(), headers=EVENTS)) as server:
        refused, stranger = asyncio.run(play())
    assert (refused.status_code, stranger.status_code, len(server.seen)) == (402, 401, 1)
    assert "One call is enough." in refused.json()["error"]["message"]
    assert [e.type.partition(".")[2] for e in keeper.events] == ["started", "metered", "ended"]
    assert keeper.events[-1].outcome == "cancelled"
    # Its bytes and 1,000 more as cache writes at $1.25 a million, and 100 tokens at $5.
    sent = len(server.seen[0].body) + 1000
    assert keeper.projected[0] == (sent * Decimal("1.25") + 500) / 10**6
