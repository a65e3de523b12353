"""An agent's conversations: one for the turns of a run, and one for its report."""

import json
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import TypeVar

from runtally.drivers.agents import AgentProgram, Launch, Session
from runtally.drivers.controllers._agent_calls import AgentCalls
from runtally.drivers.controllers._controller import (
    Briefing,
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
    MAX_ATTEMPTS,
    Prompt,
    ProviderFailed,
    answer_in,
    says_no_credit,
)
from runtally.drivers.usage import Json, short
from runtally.journal.events import ReportWritten

T = TypeVar("T")


class AgentController(ReportingController):
    def __init__(
        self,
        program: AgentProgram,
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
