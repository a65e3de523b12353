"""A model as the player, through runtally's own client."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from math import prod
from typing import Self

from runtally.drivers.agents import PROGRAMS
from runtally.drivers.controllers._controller import (
    Briefing,
    Controller,
    ControllerKind,
    ControllerSettings,
    Decision,
    Turn,
)
from runtally.drivers.controllers._memory import (
    MAX_PAST_CHARS,
    ROOM_WITH_TOOLS,
    ROOM_WITHOUT,
    Memory,
)
from runtally.drivers.controllers._prompts import (
    MAX_OUTCOME_CHARS,
    MAX_SCREEN_CHARS,
    account_of,
    decision,
    report_prompt,
    turn_prompt,
    written_report,
)
from runtally.drivers.models import (
    HIGHEST_CEILING,
    MAX_ATTEMPTS,
    Endpoint,
    EndpointRates,
    Image,
    Message,
    ModelClient,
    OverBudget,
    PromptTooLong,
    ProviderFailed,
    parse_model,
    resolve_endpoint,
)
from runtally.journal import Append
from runtally.journal.events import (
    EndReason,
    Event,
    ReportSkipped,
    ReportWritten,
    RequirementsChecked,
)
from runtally.projections.play import Budget, Step
from runtally.projections.providers import Provider, vendor_of


@dataclass(repr=False)
class ModelKind(ControllerKind):
    endpoint: Endpoint
    provider: Provider = field(init=False)

    calls_model = True

    def __post_init__(self) -> None:
        self.provider = self.endpoint.provider
        self._rates = EndpointRates(self.endpoint, self.settings.rates)
        self._room = ROOM_WITH_TOOLS if self.endpoint.tools else ROOM_WITHOUT
        self._ceiling = self._rates.first_ceiling(self.settings.cap_usd)
        self.has_price = self._rates.usd(1, 1) is not None

    @classmethod
    def claim(cls, name: str, settings: ControllerSettings) -> Self:
        provider, model = parse_model(name)
        endpoint = resolve_endpoint(
            provider, model, settings.environ_for(provider), settings.options
        )
        settings.journal.add_secret(endpoint.key or "")
        return cls(name, settings, endpoint)

    def requirements(self) -> RequirementsChecked:
        return self.settings.billing_requirements(self.provider, self._offer())

    def _offer(self) -> str:
        """An agent on PATH can play with no key. The model's own vendor's is offered first."""
        found = [] if self.endpoint.key else [p for p in PROGRAMS if p.find(self.settings.environ)]
        own = [program for program in found if vendor_of(program.engine) == self.provider.vendor]
        if not (program := next(iter(own or found), None)):
            return ""
        spec = f"{program.engine}:{self.endpoint.model if own else 'NAME'}"
        return f"Or play with no key through {program.title}, which you have: --model {spec}"

    @asynccontextmanager
    async def open(
        self, briefing: Briefing, append: Append, budget: Budget
    ) -> AsyncIterator[Controller]:
        rates = EndpointRates(self.endpoint, self.settings.rates)  # Each run journals its own.
        async with ModelClient(self.endpoint, append, budget, rates) as client:
            yield ModelController(
                client, briefing, Memory(briefing, self._room, self._ceiling), self._ceiling
            )

    def worst_case(self, briefing: Briefing) -> Decimal | None:
        """Every call as large as it can be, uncached, and tried as often as it can be."""
        ceiling = self.endpoint.max_output_tokens or HIGHEST_CEILING
        past = self._room.actions * (MAX_PAST_CHARS + MAX_OUTCOME_CHARS)
        blocks = ("x" * (past + MAX_SCREEN_CHARS), Image(b"", prod(briefing.game.size)))
        fresh = turn_prompt(briefing, [Message("user", blocks)], ceiling)
        turn = self._rates.usd(max(fresh.input_tokens, self._room.tokens), ceiling)
        report = self._rates.projection(report_prompt(briefing, ceiling))
        if turn is None or report is None:
            return None
        return ((briefing.steps or 0) * turn + report) * MAX_ATTEMPTS

    def report_usd(self, briefing: Briefing) -> Decimal | None:
        return self._rates.projection(report_prompt(briefing, self._ceiling))


class ReportingController(Controller):
    """A player that is afterwards asked for its report, from the journal's account of the run."""

    _failure: ProviderFailed | None = None

    async def decide(self, turn: Turn) -> Decision:
        try:
            return await self.choose(turn)
        except ProviderFailed as error:
            self._failure = error
            raise

    async def report(self, played: Sequence[Step], reason: EndReason) -> Event | None:
        if self._failure:
            what = "refused" if self._failure.code == "model_refused" else "failed"
            return ReportSkipped(reason=f"it had already {what} during play.")
        if len(played) <= 1 and reason != "quit":
            return None
        try:
            return await self.write_report(account_of(played))
        except (OverBudget, ProviderFailed) as error:
            return ReportSkipped(reason=str(error))

    @abstractmethod
    async def choose(self, turn: Turn) -> Decision: ...

    @abstractmethod
    async def write_report(self, account: str) -> ReportWritten: ...


class ModelController(ReportingController):
    def __init__(
        self, client: ModelClient, briefing: Briefing, memory: Memory, ceiling: int
    ) -> None:
        self._client, self._briefing = client, briefing
        self._memory, self._ceiling = memory, ceiling

    async def choose(self, turn: Turn) -> Decision:
        answer, longer = None, self._memory.continued(turn)
        # Near the cap, a fresh conversation may fit where the long one does not.
        if longer and self._client.affords(longer, "play"):
            try:
                answer = await self._client.ask(longer, "play", decision)
            except PromptTooLong:
                self._memory.shrink(longer)
        answer = answer or await self._client.ask(self._memory.fresh(turn), "play", decision)
        self._memory.keep(turn, answer)
        return answer.value

    async def write_report(self, account: str) -> ReportWritten:
        prompt = report_prompt(self._briefing, self._ceiling, account)
        return (await self._client.ask(prompt, "report", written_report)).value
