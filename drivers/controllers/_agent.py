"""Claude Code or Codex as the player. It only chooses actions, and has no tool of its own."""

import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from math import ceil
from typing import Self

from runtally.drivers.agents import PROGRAMS, AgentProgram, Launch
from runtally.drivers.controllers._agent_billing import AgentBilling, agent_billing
from runtally.drivers.controllers._agent_calls import LONGEST_REPLY, AgentCalls
from runtally.drivers.controllers._agent_controller import AgentController
from runtally.drivers.controllers._controller import (
    Briefing,
    Controller,
    ControllerKind,
    ControllerSettings,
)
from runtally.drivers.models import (
    HIGHEST_CEILING,
    Endpoint,
    EndpointRates,
    parse_model,
    resolve_endpoint,
)
from runtally.drivers.receipts import scratch_folder
from runtally.drivers.system import require_found
from runtally.journal import Append, BadInput
from runtally.journal.events import RequirementsChecked
from runtally.projections.play import Budget, all_required, least_cap_usd, requirements
from runtally.projections.providers import Provider, provider_named, vendor_of

# About the size of a conversation's first call. The gateway counts a byte as a token.
_FIRST_CALL_BYTES = 12_000


@dataclass(repr=False)
class AgentKind(ControllerKind):
    """Nothing starts the program until its requirements are asked for."""

    program_type: type[AgentProgram]
    endpoint: Endpoint
    provider: Provider = field(kw_only=True)

    calls_model = True

    def __post_init__(self) -> None:
        self._program = self.program_type.find(self.settings.environ)
        self._rates = EndpointRates(self.endpoint, self.settings.rates)
        self.has_price = self._rates.usd(1, 1) is not None
        # It cannot be raised in mid-conversation, so with no cap it starts at its highest.
        cap, own = self.settings.cap_usd, self.endpoint.max_output_tokens
        self._ceiling = (own or HIGHEST_CEILING) if cap is None else self._rates.first_ceiling(cap)
        self._report_usd = self._rates.usd(_FIRST_CALL_BYTES, self._ceiling)

    @classmethod
    def claim(cls, name: str, settings: ControllerSettings) -> Self | None:
        engine, _, model = name.partition(":")
        program = next((program for program in PROGRAMS if program.engine == engine), None)
        if not (program and (provider := provider_named(engine))):
            return None
        if not model.strip():
            raise BadInput(f"Name the model that {program.title} is to use, as in {engine}:NAME.")
        options, maker = settings.options, parse_model(f"{provider.vendor}:{model}")[0]
        unsendable = ["service_tier", "no_tools"]
        unsendable += [] if program.takes_ceiling else ["max_output_tokens"]
        for flag in unsendable:
            if getattr(options, flag) and options.model == name:
                raise BadInput(f"{program.title} cannot be given --{flag.replace('_', '-')}.")
        options = replace(options, service_tier=None, no_tools=False)
        environ = settings.environ_for(maker)
        if not (provider.url_variable or options.base_url):
            environ = {}  # The program ignores its maker's variable, so its key must not follow it.
        endpoint = resolve_endpoint(maker, model.strip(), environ, options)
        if vendor_of(endpoint.engine) == provider.vendor:
            endpoint = replace(endpoint, engine=engine)
        endpoint = replace(endpoint, provider=provider, key=None)
        return cls(name, settings, program, endpoint, provider=provider)

    def requirements(self) -> RequirementsChecked:
        """Each question is put to the program only if the one before it was answered well."""
        program, cap_usd = self._program, self.settings.cap_usd
        parts = [super().requirements(), self.program_type.presence(found=program is not None)]
        if program:
            parts.append(program.recency(self.settings.environ))
            if requirements(parts[-1]).ok:
                parts.append(self.billing.sign_in)
                if self.billing.mode and cap_usd is not None:
                    parts.append(self._cap_requirement(cap_usd))
        return all_required(*parts)

    def _cap_requirement(self, cap_usd: Decimal) -> RequirementsChecked:
        title, instead = self.program_type.title, "drop the cap, and limit the run with --steps"
        mode, through = self.billing.mode, self.billing.through_gateway
        dearest = self._rates.usd(_FIRST_CALL_BYTES, LONGEST_REPLY)
        if through and dearest and not self.program_type.takes_ceiling:
            least = ceil(least_cap_usd(dearest, self._report_usd or Decimal(0)) * 10) / Decimal(10)
            why = f"{title} sets no limit on a reply, so the least cap that holds is ${least:.2f}"
            return require_found("cap", cap_usd >= least, f"{why}: raise it, or {instead}")
        why = f"With {mode} billing, {title}'s calls do not pass through runtally"
        return require_found("cap", through, f"{why}, so no cap can be held: {instead}")

    @cached_property
    def billing(self) -> AgentBilling:
        assert self._program
        return agent_billing(self._program, self.endpoint, self.settings.environ_for(self.provider))

    @asynccontextmanager
    async def open(
        self, briefing: Briefing, append: Append, budget: Budget
    ) -> AsyncIterator[Controller]:
        assert self._program
        from runtally.drivers import gateway  # It takes a while to load, and only agents need it.

        options, rates, through = (
            self.settings.options,
            self.settings.rates,
            self.billing.through_gateway,
        )
        endpoint = replace(self.endpoint, billing=self.billing.mode)
        if not (through or options.base_url or options.engine):  # It finds its own way.
            endpoint = replace(endpoint, engine=self.provider.name)
        capped = self.settings.cap_usd is not None
        calls = AgentCalls(
            endpoint,
            append,
            budget,
            rates,
            through_gateway=through,
            capped=capped,
            has_ceiling=self._program.takes_ceiling,
        )
        secrets = set(briefing.variables) - set(self._program.keys)  # They are the game's.
        environ = {
            name: value for name, value in self.billing.environ.items() if name not in secrets
        }
        arguments = (
            ["-c", f"openai_base_url={json.dumps(endpoint.base_url)}"] if options.base_url else []
        )
        async with AsyncExitStack() as stack:
            folder = await stack.enter_async_context(scratch_folder(append))
            if through:
                route = gateway.route_for(self.provider.vendor, endpoint.base_url)
                url = await stack.enter_async_context(gateway.private_gateway([route], calls))
                environ = gateway.pointed_environment(url, [], environ)
                environ |= gateway.claude_code_environment(url)
                arguments = gateway.codex_arguments(url)
            launch = Launch(
                model=endpoint.model,
                rules="",
                effort=endpoint.effort,
                ceiling=self._ceiling,
                folder=folder,
                append=append,
                environ=environ,
                arguments=arguments,
            )
            sessions = await stack.enter_async_context(AsyncExitStack())
            yield AgentController(self._program, launch, briefing, calls, sessions)

    def worst_case(self, briefing: Briefing) -> Decimal | None:
        """The agent decides what it sends, so only a cap bounds it."""
        return self.settings.cap_usd

    def report_usd(self, briefing: Briefing) -> Decimal | None:
        return self._report_usd
