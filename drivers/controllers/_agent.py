"""Claude Code or Codex as the player. It only chooses actions, and has no tool of its own."""

import json
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property, partial
from math import ceil
from typing import Self, TypeVar

from runtally.drivers.agents import PROGRAMS, ClaudeCode, Launch, Program, Session
from runtally.drivers.controllers._agent_calls import LONGEST_REPLY, AgentCalls
from runtally.drivers.controllers._controller import (
    Briefing,
    Controller,
    ControllerKind,
    ControllerSettings,
    Decision,
    Turn,
)
from runtally.drivers.controllers._model import ReportingController
from runtally.drivers.controllers._prompts import (
    decision,
    outcome,
    report_prompt,
    screen,
    turn_prompt,
    written_report,
)
from runtally.drivers.models import (
    HIGHEST_CEILING,
    MAX_ATTEMPTS,
    Endpoint,
    EndpointRates,
    Prompt,
    ProviderFailed,
    answer_in,
    parse_model,
    resolve_endpoint,
    says_no_credit,
)
from runtally.drivers.receipts import scratch_folder
from runtally.drivers.system import is_loopback, observe, require_found
from runtally.drivers.usage import Json, short
from runtally.journal import Append, BadInput
from runtally.journal.events import Billing, ReportWritten, RequirementsChecked
from runtally.projections import billing
from runtally.projections.play import Budget, least_cap_usd
from runtally.projections.providers import Provider, provider_named, vendor_of

T = TypeVar("T")

# About the size of a conversation's first call. The gateway counts a byte as a token.
_FIRST_CALL_BYTES = 12_000


@dataclass(repr=False)
class AgentKind(ControllerKind):
    """Nothing starts the program until its requirements are asked for."""

    program_type: type[Program]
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
        kind, program, environ = self.program_type, self._program, self.settings.environ
        title, oldest = kind.title, ".".join(map(str, kind.oldest))
        why = f"{title} is needed: put `{kind.command}` on PATH, or its path in {kind.variable}"
        parts = [super().requirements(), require_found(kind.command, program is not None, why)]
        if program:
            recent = program.is_recent(environ)
            why = f"{title} must be {oldest} or later: run `{kind.command} update`"
            parts.append(require_found("version", recent, why))
            if recent:
                parts += self._paying_requirements()
        rules = tuple(rule for part in parts for rule in part.rules)
        seen = tuple(each for part in parts for each in part.observations)
        return RequirementsChecked(rules=rules, observations=seen)

    def _paying_requirements(self) -> list[RequirementsChecked]:
        kind, mode = self.program_type, self._paying[0]
        why = f"{kind.title} must be signed in: run `{kind.login}`"
        if self._asked_mode:
            why += f". {billing.SETTING} asks for {self._asked_mode} billing"
        else:
            why += f", or set {self.provider.key_variable}"
        parts = [require_found("sign-in", mode is not None, why)]
        if mode and self.settings.cap_usd is not None:
            parts.append(self._cap_requirement(mode, self.settings.cap_usd))
        return parts

    def _cap_requirement(self, mode: Billing, cap_usd: Decimal) -> RequirementsChecked:
        title, instead = self.program_type.title, "drop the cap, and limit the run with --steps"
        dearest = self._rates.usd(_FIRST_CALL_BYTES, LONGEST_REPLY)
        if self._through_gateway and dearest and not self.program_type.takes_ceiling:
            least = ceil(least_cap_usd(dearest, self._report_usd or Decimal(0)) * 10) / Decimal(10)
            why = f"{title} sets no limit on a reply, so the least cap that holds is ${least:.2f}"
            return require_found("cap", cap_usd >= least, f"{why}: raise it, or {instead}")
        why = f"With {mode} billing, {title}'s calls do not pass through runtally"
        return require_found(
            "cap", self._through_gateway, f"{why}, so no cap can be held: {instead}"
        )

    @property
    def _asked_mode(self) -> str | None:
        return observe(billing.SETTING, self.settings.environ).word

    @cached_property
    def _paying(self) -> tuple[Billing | None, Mapping[str, str]]:
        """How it will pay, and the environment in which it does. A subscription comes first."""
        assert self._program
        whole, asked = self.settings.environ_for(self.provider), self._asked_mode
        keyless = {name: value for name, value in whole.items() if name not in self._program.keys}
        # A key that was set for someone else's server is used there, and not the user's sign-in.
        ours = self.endpoint.at_own_host or is_loopback(self.endpoint.base_url)
        if asked == "subscription" or (not asked and (ours or keyless == whole)):
            mode = self._program.sign_in(keyless)
            if mode == "subscription" or asked or keyless == whole:
                return mode if asked in (None, mode) else None, keyless
        mode = self._program.sign_in(whole)
        if mode == "api-key" and asked == "cloud":  # a key for the gateway at its base URL
            return "cloud", whole
        return mode if asked in (None, mode) else None, whole

    @property
    def _through_gateway(self) -> bool:
        """A cloud signs each request, and ChatGPT has an address and a protocol of its own."""
        mode, environ = self._paying
        if self.program_type is ClaudeCode:
            return all(
                observe(name, environ).state != "on" for name in self.provider.cloud_switches
            )
        return mode != "subscription"

    @asynccontextmanager
    async def open(
        self, briefing: Briefing, append: Append, budget: Budget
    ) -> AsyncIterator[Controller]:
        assert self._program
        from runtally.drivers import gateway  # It takes a while to load, and only agents need it.

        (mode, environ), options, rates = self._paying, self.settings.options, self.settings.rates
        endpoint, through = replace(self.endpoint, billing=mode), self._through_gateway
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
        environ = {name: value for name, value in environ.items() if name not in secrets}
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


class AgentController(ReportingController):
    """The turns are one conversation, and the report is another."""

    def __init__(
        self,
        program: Program,
        launch: Launch,
        briefing: Briefing,
        calls: AgentCalls,
        sessions: AsyncExitStack,
    ) -> None:
        self._program, self._launch, self._briefing = program, launch, briefing
        self._calls, self._sessions = calls, sessions
        self._playing: Session | None = None

    async def choose(self, turn: Turn) -> Decision:
        self._playing = self._playing or await self._begin(turn_prompt(self._briefing, (), 0))
        words = f"{outcome(turn)}\n{screen(turn)}"
        return await self._ask(self._playing, "play", words, turn.screen.image, decision)

    async def write_report(self, account: str) -> ReportWritten:
        await self._sessions.aclose()
        session = await self._begin(report_prompt(self._briefing, 0))
        return await self._ask(session, "report", f"The lines:\n{account}", None, written_report)

    async def _begin(self, prompt: Prompt) -> Session:
        form = "You have no tools. Reply with only the JSON object, whose schema is"
        rules = f"{prompt.system}\n\n{form} {json.dumps(prompt.schema)}"
        session = self._program.session(replace(self._launch, rules=rules))
        return await self._sessions.enter_async_context(session)

    async def _ask(
        self,
        session: Session,
        stage: str,
        words: str,
        jpeg: bytes | None,
        parse: Callable[[Json], T],
    ) -> T:
        self._calls.begin(stage)
        title = self._program.title
        try:
            for _ in range(MAX_ATTEMPTS):
                reply = await self._calls.turn(partial(session.ask, words, jpeg))
                if reply.error:
                    code = "no_credit" if says_no_credit(reply.error) else "agent_failed"
                    raise ProviderFailed(f"{title} failed: {short(reply.error)}", code=code)
                if not reply.text.strip():
                    raise ProviderFailed(
                        f"{title} gave no answer, as it does when its model refuses."
                    )
                try:
                    return answer_in(reply.text, parse)[0]
                except ValueError as error:
                    why, jpeg = str(error), None
                    words = f"Your last reply was not usable: {why}."
            raise ProviderFailed(f"{title} gave no usable answer ({why}); try another model.")
        except BaseException as error:  # Told of it, the session ends its program at once.
            await self._sessions.__aexit__(type(error), error, error.__traceback__)
            raise
