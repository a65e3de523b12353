"""What a model's name says about the requests that it takes.

A name that is not recognised still plays: the client learns the same things from the first replies.
"""

import re

from runtally.drivers.usage import Json

_SINCE_GPT_5_6 = r"gpt-(5\.([6-9]|\d\d)|[6-9]|[12]\d)"
_RESPONSES_ONLY = rf"{_SINCE_GPT_5_6}|(gpt-|o\d).*-(pro|codex|deep-research)|codex|computer-use"
_THINKING = r"gpt-([5-9]|[12]\d|oss)|o\d|claude-[a-z]+-[5-9]|gemini-(2\.5|[3-9])|grok-[4-9]"


def needs_responses(model: str) -> bool:
    """Whether Chat Completions refuses it, or refuses it tools while it reasons."""
    return _is(_RESPONSES_ONLY, model)


def thinks(model: str) -> bool:
    """Whether it thinks unless it is told not to."""
    return _is(_THINKING, model)


def is_claude(model: str) -> bool:
    return "claude" in model.lower()


def cache_marker(model: str) -> Json:
    """The field that ends a cached prefix. It is empty for models that cache any prefix."""
    if is_claude(model):
        return {"cache_control": {"type": "ephemeral"}}
    return {"prompt_cache_breakpoint": {"mode": "explicit"}} if _is(_SINCE_GPT_5_6, model) else {}


def _is(pattern: str, model: str) -> bool:
    return bool(re.match(pattern, model.lower().rpartition("/")[2]))
