"""What a model remembers of a run.

The conversation only grows, so that each request begins with the last one: a provider's cache then
serves it, and thinking that is bound to its history stays valid. When it is full it starts afresh,
from a list of the latest actions.
"""

import json
from collections import deque
from dataclasses import dataclass

from runtally.drivers.controllers._controller import Briefing, Turn
from runtally.drivers.controllers._prompts import outcome, picture, screen, turn_prompt
from runtally.drivers.models import Answer, Message, Prompt, ToolResult

MAX_PICTURES = 20
MAX_PAST_CHARS = 900


@dataclass(frozen=True)
class Room:
    """The most input tokens in a conversation, and the actions that a fresh one begins with."""

    tokens: int
    actions: int


# Without tools the model is likely a small one, which has room for one screen.
ROOM_WITH_TOOLS, ROOM_WITHOUT = Room(tokens=60_000, actions=40), Room(tokens=0, actions=6)


class Memory:
    def __init__(self, briefing: Briefing, room: Room, ceiling: int) -> None:
        self._briefing, self._tokens, self._ceiling = briefing, room.tokens, ceiling
        self._messages: tuple[Message, ...] = ()
        self._past: deque[str] = deque(maxlen=room.actions)

    def continued(self, turn: Turn) -> Prompt | None:
        """The conversation with this turn added, if there is room."""
        if not self._messages:
            return None
        # A result that answers no call is sent as plain text.
        call_id = next((call.id for call in self._messages[-1].calls), "")
        words, failed = f"{outcome(turn)}\n{screen(turn)}", bool(turn.last and turn.last.fault)
        result = ToolResult(call_id, words, picture(self._briefing, turn), failed)
        prompt = self._prompt(*self._messages, Message("user", (result,), settled=True))
        fits = prompt.input_tokens <= self._tokens and len(prompt.pictures) <= MAX_PICTURES
        return prompt if fits else None

    def fresh(self, turn: Turn) -> Prompt:
        words = "\n".join((*self._past, outcome(turn), screen(turn)))
        words = f"Your latest actions, each after what led to it:\n{words}" if self._past else words
        blocks = (words, image) if (image := picture(self._briefing, turn)) else (words,)
        return self._prompt(Message("user", blocks, settled=self._tokens > 0))

    def keep(self, turn: Turn, answer: Answer[object]) -> None:
        self._messages = (*answer.sent, answer.message)
        chosen = json.dumps(answer.arguments, ensure_ascii=False)[:MAX_PAST_CHARS]
        self._past.append(f"{outcome(turn)}\nYou: {chosen}")

    def shrink(self, refused: Prompt) -> None:
        """Stay well under a conversation that was too long for the model."""
        self._tokens = refused.input_tokens * 3 // 4

    def _prompt(self, *messages: Message) -> Prompt:
        return turn_prompt(self._briefing, messages, self._ceiling)
