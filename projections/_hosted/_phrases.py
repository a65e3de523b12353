"""Cents, keys and a host's text, as a person reads them."""

MAX_REASON_CHARS = 240


def money(cents: int | None) -> str:
    if cents is None:
        return "unknown"
    whole, part = divmod(abs(cents), 100)
    return f"{'-' if cents < 0 else ''}${whole:,}.{part:02}"


def short_key(key: str) -> str:
    """Enough of its start to name it in a command."""
    return key[: 12 if key.startswith("run-") else 18]


def one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= MAX_REASON_CHARS else line[: MAX_REASON_CHARS - 1] + "…"
