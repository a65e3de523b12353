"""Small pieces of the text that projections give to people."""

from typing import Literal

MAX_REASON_CHARS = 240

# A `quiet` line is bookkeeping, shown only when asked for.
Tone = Literal["quiet", "plain", "warning", "bad"]
Description = tuple[str, str, Tone]  # a label, the text and its tone


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def short_key(key: str) -> str:
    """Enough of an admission's key to name it in a command."""
    return key[: 12 if key.startswith("run-") else 18]


def one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= MAX_REASON_CHARS else line[: MAX_REASON_CHARS - 1] + "…"
