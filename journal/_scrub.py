"""Taking secrets out of events. It happens before hashing, since nothing can be deleted later."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus

from msgspec import Struct, inspect
from msgspec.structs import replace

S = TypeVar("S", bound=Struct)

MARK = "[redacted]"
MAX_TEXT_CHARS = 16_000
MAX_DEPTH = 32
MIN_SECRET_CHARS = 4
# A shorter secret can occur in an id or a model's name by chance. One this long was put there.
MIN_SECRET_CHARS_IN_NAME = 12
# Variables are known by how their names end, so that a new provider needs no entry here.
_KEY_SUFFIXES = ("_API_KEY", "_AUTH_TOKEN", "_OAUTH_TOKEN", "HF_TOKEN", "RUNTALLY_GATEWAY_TOKEN")
MIN_KEY_CHARS = 8  # Shorter ones are placeholders such as "none", and occur in ordinary text.

_SHAPES = re.compile(
    r"""
      -----BEGIN[A-Z0-9 ]{0,32}PRIVATE\ KEY[A-Z ]{0,32}-----.*?(?:-----END[A-Z0-9 ]{0,64}-----|\Z)
    | (?:(?<![A-Za-z0-9]) | (?<=\\[nrt]) | (?<=%[0-9A-F]{2}))(?:  # at a word's start, or an escape
        sk-[\w-]{16,}                                       # OpenAI, Anthropic, OpenRouter
      | (?:e2b|gt_cli|gt_mcp|rt_game|github_pat|gh[pousr])_[\w-]{16,}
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
_SHORTEST_SHAPE = len("xoxb-0123456789")
# Every shape holds one of these, in lower case. Looking for them first is much faster.
_HINTS = re.compile(
    r"-----b|sk-|e2b_|gt_|rt_game_|github_|gh[pousr]_|hf_|k_live|k_test|whsec_"
    r"|akia|asia|aiza|ya29|xox|xapp|eyj|bearer|basic"
)
_URL = re.compile(
    r"""://
    (?:[^\s/?#:@"<>\[]*:(?!\d+[/?#])[^\s@"<>]*@)?  # a password may hold a slash; a port is digits
    (?:[^\s/?#"<>]*@)?
    ([^\s?#"<>]*)
    (?:[?#][^\s"<>]*)?
    """,
    re.VERBOSE,
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_CLEAN, _MAX_CLEAN_CHARS = 4096, 40
_HARMLESS = frozenset({bool, int, datetime})

Rule = Callable[["Scrubber", str], str]


def keys_in(environ: Mapping[str, str]) -> list[str]:
    """The secrets in an environment: providers' keys, and a host's token even if it is short."""
    values = (environ[name] for name in environ if name.endswith(_KEY_SUFFIXES))
    keys = [value for value in values if len(value.strip()) >= MIN_KEY_CHARS]
    return [*keys, environ.get("RUNTALLY_HOST_TOKEN", "")]


class Scrubber:
    """Knows the secret values, and keeps them where `repr`, pickle and encoders cannot reach."""

    __slots__ = ("_clean", "_known", "_known_in_names", "learn")

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        known: list[str] = []  # It only grows, so one thread may read it while another adds.
        known_in_names: list[str] = []

        def learn(secret: str, in_names: bool = True) -> None:
            secret = _encodable(secret.strip())
            if len(secret) >= MIN_SECRET_CHARS:
                spellings = _spellings(secret)
                known.extend(sorted(spellings.difference(known)))
                if in_names:
                    long = {each for each in spellings if len(each) >= MIN_SECRET_CHARS_IN_NAME}
                    known_in_names.extend(sorted(long.difference(known_in_names)))

        self.learn = learn
        self._known_in_names: Callable[[], list[str]] = lambda: known_in_names
        self._known: Callable[[], list[str]] = lambda: known
        # Short texts that held nothing, and how many spellings were known then.
        self._clean: dict[str, int] = {}
        for secret in secrets:
            learn(secret)

    def copy(self) -> "Scrubber":
        """A scrubber with the same secrets. Those that either learns later are not shared."""
        copied = Scrubber()
        copied._known().extend(self._known())
        copied._known_in_names().extend(self._known_in_names())
        return copied

    def text(self, text: str) -> str:
        if self._clean.get(text) == (known := len(self._known())):
            return text
        scrubbed = self._scrubbed(text)
        if scrubbed is text and len(text) <= _MAX_CLEAN_CHARS and len(self._clean) < _MAX_CLEAN:
            self._clean[text] = known
        return scrubbed

    def _scrubbed(self, text: str) -> str:
        known, text = self._known(), _encodable(text)
        # All are found before any is replaced, or one inside another would leave the rest behind.
        given, spans = text, _occurrences(known, text) if known else []
        if len(text) >= _SHORTEST_SHAPE and _HINTS.search(text.lower()):
            spans += [found.span() for found in _SHAPES.finditer(text)]
        if spans:
            text = _redact(text, spans)
        if "://" in text:
            text = _URL.sub(r"://\1", text)
        if len(text) > MAX_TEXT_CHARS:
            text = text[: MAX_TEXT_CHARS - 1] + "…"
        return text if text is given else _remove_leftovers(known, text)

    def name(self, name: str) -> str:
        name = _encodable(name)
        known = self._known_in_names()
        for secret in known:
            if secret in name:
                return _remove_leftovers(known, _redact(name, _occurrences(known, name)))
        return name

    def struct(self, value: S, depth: int = 0) -> S:
        """The value, scrubbed. Raises ValueError for what cannot be scrubbed or stored."""
        changes = {}
        for field, rule in _rules(type(value)):
            given = getattr(value, field)
            if given is None or (kind := type(given)) in _HARMLESS:
                continue
            scrubbed = rule(self, given) if kind is str else self._value(given, rule, depth + 1)
            if scrubbed is not given:
                changes[field] = scrubbed
        return replace(value, **changes) if changes else value

    def _value(self, value: Any, rule: Rule, depth: int) -> Any:
        if isinstance(value, str):
            return rule(self, value)
        if value is None or isinstance(value, (int, date, time)):
            return value
        if isinstance(value, (float, Decimal)):
            if not math.isfinite(value):
                raise ValueError(f"{value} is not a finite number")
            return value
        if depth > MAX_DEPTH:  # How deep a reader can go depends on its stack.
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        if isinstance(value, Struct):
            return self.struct(value, depth)
        if isinstance(value, (list, tuple, set, frozenset)):
            return tuple([self._value(item, rule, depth + 1) for item in value])
        if isinstance(value, dict):
            return {
                self._value(key, rule, depth + 1): (
                    item if type(item) is int else self._value(item, rule, depth + 1)
                )
                for key, item in value.items()
            }
        raise ValueError(f"a value of type {type(value).__name__} cannot be checked for secrets")


def _spellings(secret: str) -> set[str]:
    """The secret, and what Python and JavaScript make of it in a URL or in JSON."""
    in_urls = (quote(secret, safe) for safe in ("", "/", "!'()*", "!'()*#$&+,/:;=?@"))
    in_forms = (quote_plus(secret), quote_plus(secret, "*").replace("~", "%7E"))
    in_json = (json.dumps(secret, ensure_ascii=only)[1:-1] for only in (True, False))
    return {secret, *in_urls, *in_forms, *in_json}


def _occurrences(secrets: list[str], text: str) -> list[tuple[int, int]]:
    spans = []
    for secret in secrets:
        end = 0  # No regular expression: `re` would keep the secret in its cache.
        while (start := text.find(secret, end)) >= 0:
            end = start + len(secret)
            spans.append((start, end))
    return spans


def _redact(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MARK]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _remove_leftovers(secrets: list[str], text: str) -> str:
    """Redacting or cutting can form a new secret. Each round shortens the text, so this ends."""
    while found := next((secret for secret in secrets if secret in text), None):
        text = text.replace(found, "*")
    return text


def _encodable(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


@cache
def _rules(kind: type[Struct]) -> tuple[tuple[str, Rule], ...]:
    described = inspect.type_info(kind)
    assert isinstance(described, inspect.StructType)
    return tuple((field.name, _rule(field.type)) for field in described.fields)


def _rule(kind: inspect.Type) -> Rule:
    match kind:
        case inspect.Metadata(extra={"name": True}):
            return Scrubber.name
        case inspect.UnionType(types=types):
            return next((r for r in map(_rule, types) if r is not Scrubber.text), Scrubber.text)
        case inspect.CollectionType(item_type=item):
            return _rule(item)
        case inspect.LiteralType():
            return lambda _, word: word  # Decoding refuses any word that is not on the list.
    return Scrubber.text
