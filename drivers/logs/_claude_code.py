"""Claude Code: the logs under `.claude/projects`, and what `claude -p` prints as JSON."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from runtally.drivers.logs._counts import Counts, provider_reading
from runtally.drivers.logs._reader import Logged, Reader, dollars, folder_name
from runtally.drivers.logs._sessions import NOTHING, minus, plus, session_total
from runtally.drivers.usage import Json, Reading, dig, text
from runtally.journal.events import Usage

_PRINTED = ("system", "assistant", "user", "result", "stream_event", "rate_limit_event")
_BOOKKEEPING = ("file-history-snapshot", "queue-operation")
_TOTALS = Counts(
    input="inputTokens",
    cache_read="cacheReadInputTokens",
    cache_write="cacheCreationInputTokens",
    cache_write_1h="cacheCreationEphemeral1hInputTokens",
    output="outputTokens",
    reasoning="thinkingTokens",
    web_searches="webSearchRequests",
    free="costUSD contextWindow maxOutputTokens cacheCreationEphemeral5mInputTokens",
)


class ClaudeCodeLog(Reader):
    name = "Claude Code's log"
    needles = ('okens"', '"assistant"', '"session_meta"')  # Codex's rollout may be joined on.
    snapshots = True
    old_maps = ()  # Its response ids show which calls are known.

    def __init__(self) -> None:
        self._last: object = None

    @staticmethod
    def claims(row: Json) -> bool:
        kind = row.get("type")
        if kind == "assistant":
            return isinstance(dig(row, "message"), dict) and "sessionId" in row
        return kind is not None and _is_bookkeeping(row)

    def read(self, row: Json) -> Iterable[Logged]:
        # A sub-agent's call is nested in a row that reports its progress.
        inner = dig(row, "data", "message") if row["type"] == "progress" else row
        if dig(inner, "type") != "assistant" or not _is_call(message := dig(inner, "message")):
            return ()
        # Each block of an answer has a row, and all carry its usage.
        said = message.get("id"), message.get("usage"), message.get("stop_reason")
        if said == self._last and message.get("id"):
            return (Logged(None, Reading(), repeat=True),)
        call = _call(message, dig(inner, "timestamp") or row.get("timestamp"))
        call.session, call.labels = text(row, "sessionId"), {"project": folder_name(row.get("cwd"))}
        call.key, self._last = None if inner is row else inner, said
        return (call,)


class ClaudeCodeOutput(Reader):
    """Its answers hold only opening counts, so a session is one dispatch with its totals."""

    name = "Claude Code's output"

    def __init__(self) -> None:
        self._session: str | None = None
        self._start()

    def _start(self) -> None:
        self._time: object = None
        self._model: str | None = None
        self._project: str | None = None
        self._totals: tuple[Usage, ...] = ()
        self._answers: dict[str | None, Logged] = {}  # since the last result
        self._for_an_hour: Counter[str | None] = Counter()

    @staticmethod
    def claims(row: Json) -> bool:
        if "session_id" not in row or "sessionId" in row:  # The log's rows may have both.
            return False
        if row.get("type") == "assistant":
            return "message" in row
        return row.get("type") in _PRINTED and _is_printed(row)

    def read(self, row: Json) -> Iterable[Logged]:
        calls: list[Logged] = []
        if (session := text(row, "session_id")) != self._session:
            calls += self.finish()
            self._session = session
            self._start()
        self.glance(row)
        if row.get("subtype") == "init":
            self._model, self._project = text(row, "model"), folder_name(row.get("cwd"))
        elif row["type"] == "result":
            calls += self._result(row)
        elif row["type"] == "assistant" and _is_call(message := row["message"]):
            answer = _call(message, row.get("timestamp"))
            answer.key = message.get("id"), message.get("usage")
            self._answers[answer.reading.response_id] = answer
            self._model = self._model if row.get("parent_tool_use_id") else answer.reading.model
        return calls

    def glance(self, row: Json) -> None:
        self._time = self._time or row.get("timestamp")

    def finish(self) -> Iterable[Logged]:
        """It was stopped, or is still running, so the opening counts are all there is."""
        opened = [line for answer in self._answers.values() for line in answer.reading.usage]
        if not opened:
            return ()
        models = dict.fromkeys(line.model for line in opened)
        lines = [plus(line for line in opened if line.model == model) for model in models]
        total = self._total(Reading(usage=(*self._totals, *lines, NOTHING), model=self._model))
        total.final, total.key = False, (self._session, total.reading.usage)
        return (total,)

    def _result(self, row: Json) -> Iterable[Logged]:
        for line in (line for each in self._answers.values() for line in each.reading.usage):
            self._for_an_hour[line.model] += line.cache_write_1h
        # `usage` is this turn's, without sub-agents, and its `iterations` are the last call's.
        raw = {key: value for key, value in (row.get("usage") or {}).items() if key != "iterations"}
        reading = provider_reading("messages", {}, raw or None, self._model)
        turn = reading.usage[0] if reading.usage else NOTHING
        totals = [self._line(*pair) for pair in (row.get("modelUsage") or {}).items()]
        reading.usage = self._totals = _with_turn_last(totals, turn, self._model)
        if not any(line.input or line.cache_read or line.output for line in reading.usage):
            return ()
        reading.model = self._model or reading.usage[-1].model
        total = self._total(reading)
        total.cost = dollars(row.get("total_cost_usd"))
        return (total,)

    def _line(self, model: str, raw: object) -> Usage:
        [line] = _TOTALS.reading(raw, model, cache_apart=True).usage or [NOTHING]
        long = min(line.cache_write, max(line.cache_write_1h, self._for_an_hour[model]))
        return replace(line, cache_write_1h=long)

    def _total(self, reading: Reading) -> Logged:
        total = session_total(self._session, self._time, reading)
        total.parts, total.labels = list(self._answers.values()), {"project": self._project}
        for part in total.parts:
            part.time, part.labels = part.time or self._time, total.labels
        self._answers = {}
        return total


def _with_turn_last(totals: list[Usage], turn: Usage, model: str | None) -> tuple[Usage, ...]:
    """The totals, with what the last turn used on a line of its own."""
    holding = (line for line in totals if minus(line, turn))
    main = max(holding, key=lambda line: (line.model == model, line.cache_read), default=None)
    if main is None:
        return (*totals, NOTHING) if totals else (NOTHING, turn)
    rest = minus(main, turn) or NOTHING
    return (*(line for line in totals if line is not main), rest, replace(turn, model=main.model))


def _is_bookkeeping(row: Json) -> bool:
    if row["type"] == "progress":
        return "data" in row
    return row["type"] in _BOOKKEEPING or ("sessionId" in row and "parentUuid" in row)


def _is_printed(row: Json) -> bool:
    return "subtype" in row or "uuid" in row or "message" in row


def _is_call(message: object) -> bool:
    """Claude Code writes its own notices as answers of the model `<synthetic>`."""
    return isinstance(message, dict) and message.get("model") != "<synthetic>"


def _call(message: Json, time: object) -> Logged:
    reading = provider_reading("messages", message, message.get("usage"), text(message, "model"))
    reading.response_id = text(message, "id")
    # With a null stop reason, the counts are those that opened the stream.
    return Logged(time, reading, final=message.get("stop_reason", "") is not None)
