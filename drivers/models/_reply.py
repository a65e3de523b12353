"""A model's reply, put together from its pieces, and the one JSON answer in it."""

import json
from dataclasses import dataclass, field
from typing import Any

import msgspec


@dataclass
class _Call:
    id: str = ""
    arguments: str = ""


@dataclass
class Reply:
    text: str = ""
    _calls: dict[str, _Call] = field(default_factory=dict)

    def add_text(self, piece: str | None) -> None:
        self.text += piece or ""

    def add_call(self, index: object, call_id: str | None = None, arguments: object = None) -> None:
        call = self._calls.setdefault(str(index), _Call())
        call.id = call_id or call.id
        if arguments is not None:
            whole = not isinstance(arguments, str)
            call.arguments += json.dumps(arguments, default=float) if whole else str(arguments)

    @property
    def call_id(self) -> str:
        return next((call.id for call in self._calls.values()), "")

    def answer(self) -> dict[str, Any]:
        """The first tool call's arguments, else the JSON object in the text. Raises ValueError."""
        raw = next((call.arguments for call in self._calls.values()), self.text)
        try:
            return msgspec.json.decode(raw[raw.find("{") : raw.rfind("}") + 1], type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError("it held no whole JSON object") from error
