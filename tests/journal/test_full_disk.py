"""Wherever the disk fills up, no model call goes out unrecorded."""

import asyncio
from contextlib import suppress
from decimal import Decimal

from fakes.disk import FullDisk
from fakes.provider import anthropic_reply, error_reply, provider
from runtally.drivers.models import Endpoint, EndpointRates, Message, ModelClient, Prompt
from runtally.drivers.prices import load_rates
from runtally.journal import Journal, WriteFailed
from runtally.projections.costs import dispatches
from runtally.projections.play import Budget, JobBudget
from runtally.projections.providers import provider_named

PROMPT = Prompt("Be brief.", (Message("user", ("Play.",)),), "act", "Act.", {"type": "object"}, 100)
REPLIES = (error_reply(500, "again", retry_after="0"), anthropic_reply({}))


async def ask_twice(journal, url):
    endpoint = Endpoint(
        provider_named("anthropic"), "anthropic", "claude-haiku-4-5", url, "a-key", "api-key"
    )
    rates = load_rates()
    budget, tariff = Budget(None, Decimal(0), JobBudget(), rates), EndpointRates(endpoint, rates)
    async with (
        journal.async_writer("runs/a") as writer,
        ModelClient(endpoint, writer.append, budget, tariff) as client,
    ):
        for _ in range(2):
            with suppress(WriteFailed):  # A caller that does not give up must not get through.
                await client.ask(PROMPT, "play", dict)


def calls_with(room, root):
    """How many calls the provider got, having checked that each was on disk when it arrived."""
    journal, recorded = Journal(root), []
    journal._disk = FullDisk(room)

    def answer(_):
        recorded.append(len(dispatches(journal.read("runs/a"))))
        return REPLIES[len(recorded) > 1]

    with provider(answer) as server, suppress(WriteFailed):
        asyncio.run(ask_twice(journal, server.url))
    assert recorded == list(range(1, len(server.requests) + 1))
    assert len(dispatches(journal.read("runs/a"))) == len(server.requests)
    return len(server.requests)


def test_no_call_goes_out_unrecorded(tmp_path):
    assert calls_with(1 << 20, tmp_path / "roomy") == 3
    lines = Journal(tmp_path / "roomy").path("runs/a").read_bytes().splitlines(keepends=True)
    rooms = [len(b"".join(lines[:n])) + part for n in range(len(lines)) for part in (0, 100)]
    assert {calls_with(room, tmp_path / str(room)) for room in rooms} == {0, 1, 2, 3}
