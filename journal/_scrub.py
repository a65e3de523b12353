"""Taking secrets out of events. It happens before hashing, since nothing can be deleted later."""

import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote

from msgspec import Struct, inspect

S = TypeVar("S", bound=Struct)

MARK = "[redacted]"
MAX_TEXT_CHARS = 16_000
MIN_SECRET_CHARS = 4
KEY_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CODEX_API_KEY",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "RUNTALLY_HOST_TOKEN",
)

_SHAPES = re.compile(
    r"""
      -----BEGIN[A-Z ]*PRIVATE\ KEY[A-Z ]*-----.*?(?:-----END[A-Z ]*-----|\Z)
    | (?<![A-Za-z0-9])(?:
        sk-[\w-]{16,}                                       # OpenAI, Anthropic, OpenRouter
      | (?:e2b|gt_cli|gt_mcp|github_pat|gh[pousr])_[\w-]{16,}
      | hf_[A-Za-z0-9]{16,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}                           # AWS
      | AIza[\w-]{30,} | ya29\.[\w.-]{20,}                  # Google
      | (?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{10,}      # Stripe
      | (?:xox[a-z]|xapp)-[\w-]{10,}                        # Slack
      | (?<![_-])eyJ[\w-]{6,}+\.[\w-]{6,}+\.[\w-]*          # JWT
      | (?i:authorization["']?:\ *["']?(?:bearer|basic))\ +[\w.~+/=-]+
      | (?i:bearer)\ +(?=[\w.~+/=-]{20}|[\w.~+/=-]*\d)[\w.~+/=-]{8,}  # not "bearer of the ring"
    )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_URL = re.compile(r"""://(?:[^\s/?#"<>]*@)?([^\s?#"<>]*)(?:[?#][^\s"<>]*)?""")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Scrubber:
    """Knows the secret values, and keeps them where `repr`, pickle and encoders cannot reach."""

    __slots__ = ("_known", "learn")

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        known: list[str] = []

        def learn(secret: str) -> None:
            nonlocal known
            secret = _encodable(secret.strip())
            if len(secret) >= MIN_SECRET_CHARS:
                # Longest first, so that a secret inside another does not leave the rest behind.
                known = sorted({*known, secret, quote(secret, safe="")}, key=len, reverse=True)

        self.learn: Callable[[str], None] = learn
        self._known: Callable[[], list[str]] = lambda: known
        for secret in secrets:
            learn(secret)

    def text(self, text: str) -> str:
        text = _encodable(text)
        for secret in self._known():
            text = text.replace(secret, MARK)
        text = _SHAPES.sub(MARK, text)
        if "://" in text:
            text = _URL.sub(r"://\1", text)
        return text if len(text) <= MAX_TEXT_CHARS else text[: MAX_TEXT_CHARS - 1] + "…"

    def struct(self, value: S) -> S:
        """A scrubbed copy. Raises ValueError for a number that JSON cannot hold."""
        fields = {
            field: self._value(getattr(value, field), is_name)
            for field, is_name in _fields(type(value))
        }
        return type(value)(**fields)

    def _name(self, name: str) -> str:
        # A short secret can occur in an id by chance. A whole key was pasted there by mistake.
        for secret in self._known():
            if secret in name and _SHAPES.search(secret):
                name = name.replace(secret, MARK)
        return _encodable(name)

    def _value(self, value: Any, is_name: bool) -> Any:
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, str):
            return self._name(value) if is_name else self.text(value)
        if isinstance(value, Struct):
            return self.struct(value)
        if isinstance(value, list | tuple):
            return tuple(self._value(item, is_name) for item in value)
        if isinstance(value, dict):
            return {self._value(k, is_name): self._value(v, is_name) for k, v in value.items()}
        if isinstance(value, float | Decimal) and not math.isfinite(value):
            raise ValueError(f"{value} is not a finite number")
        return value


def _encodable(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


@cache
def _fields(kind: type[Struct]) -> tuple[tuple[str, bool], ...]:
    described = inspect.type_info(kind)
    assert isinstance(described, inspect.StructType)
    return tuple((field.name, _is_name(field.type)) for field in described.fields)


def _is_name(kind: inspect.Type) -> bool:
    match kind:
        case inspect.Metadata(extra=extra):
            return bool(extra and extra.get("name"))
        case inspect.UnionType(types=types):
            return any(map(_is_name, types))
        case inspect.CollectionType(item_type=item):
            return _is_name(item)
    return isinstance(kind, inspect.LiteralType)
