"""opencode: its messages, from its database, its storage folder, an export or its events."""

from collections.abc import Iterable

from runtally.drivers.logs._counts import Counts
from runtally.drivers.logs._reader import Logged, Reader, dollars, error_status, folder_name
from runtally.drivers.usage import Json, dig, text

_COUNTS = Counts(
    input="input",
    cache_read="cache.read",
    cache_write="cache.write",
    output="output",
    reasoning="reasoning",
    total="total",
)


class Opencode(Reader):
    name = "opencode's messages"
    time_field = "time.created"
    query = """
        SELECT json_set(data, '$.id', id, '$.sessionID', session_id) FROM message
        ORDER BY time_created, id
    """

    @staticmethod
    def claims(row: Json) -> bool:
        message = _message(row)
        return "sessionID" in message or ("modelID" in message and "providerID" in message)

    def read(self, row: Json) -> Iterable[Logged]:
        message = _message(row)
        if message.get("role") == "assistant":
            name, time = text(message, "id"), dig(message, "time", "created")
        elif row.get("type") == "step_finish":  # as `opencode run --format json` prints it
            name, time = text(message, "messageID"), row.get("timestamp")
        else:
            return ()
        # The counts are zeros until the answer has ended.
        tokens, model = message.get("tokens"), text(message, "modelID")
        counted = dig(tokens, "input") or dig(tokens, "output") or dig(tokens, "cache", "read")
        # With no total, it is a version that took Google's counts as they came.
        apart = "gemini" in (model or "")
        reading = _COUNTS.reading(
            tokens if counted else None, model, name, cache_apart=True, reasoning_apart=apart
        )
        call = Logged(
            time,
            reading,
            engine=text(message, "providerID"),
            failed=bool(message.get("error")),
            status=error_status(dig(message, "error", "data", "statusCode")),
            cost=dollars(message.get("cost")),
            labels={"project": folder_name(dig(message, "path", "cwd"))},
        )
        return (call,)


def _message(row: Json) -> Json:
    inner = (row.get("info"), dig(row, "properties", "info"), row.get("part"))
    return next((each for each in inner if isinstance(each, dict) and "sessionID" in each), row)
