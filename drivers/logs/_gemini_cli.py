"""Gemini CLI: the chats under `.gemini/tmp`, as one document or as lines."""

from collections.abc import Iterable

from runtally.drivers.logs._counts import Counts
from runtally.drivers.logs._reader import Logged, Reader
from runtally.drivers.usage import Json, dig, items, text

_COUNTS = Counts(
    input="input",
    tool="tool",
    cache_read="cached",
    output="output",
    reasoning="thoughts",
    total="total",
)


def _is_answer(row: Json) -> bool:
    return row.get("type") == "gemini" or dig(row, "tokens", "thoughts") is not None


class GeminiCli(Reader):
    name = "Gemini CLI's chat"

    @staticmethod
    def claims(row: Json) -> bool:
        printed = isinstance(dig(row, "stats", "models"), dict)
        return _is_answer(row) or "$set" in row or printed

    def read(self, row: Json) -> Iterable[Logged]:
        if "stats" in row:
            raise ValueError(
                "it is Gemini CLI's output, which only sums its calls; import the chats "
                "under .gemini/tmp"
            )
        # An answer is written again as it grows, and a turn's further answers have no counts.
        for message in items(row, "$set", "messages") or [row]:
            if _is_answer(message) and message.get("tokens") is not None:
                model, name = text(message, "model"), text(message, "id")
                reading = _COUNTS.reading(message["tokens"], model, name, reasoning_apart=True)
                yield Logged(message.get("timestamp"), reading, key=message)
