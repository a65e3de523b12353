"""Codex: the rollouts under `.codex/sessions`, and what `codex exec --json` prints."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from runtally.drivers.logs._counts import Counts
from runtally.drivers.logs._reader import Logged, Reader, first, first_text, folder_name
from runtally.drivers.logs._sessions import session_total
from runtally.drivers.usage import Json, count, dig, text
from runtally.journal.events import Billing

_COUNTS = Counts(
    input="input_tokens",
    cache_read="cached_input_tokens",
    cache_write="cache_write_input_tokens",
    output="output_tokens",
    reasoning="reasoning_output_tokens",
    total="total_tokens",
)
_ROWS = ("session_meta", "turn_context", "event_msg", "response_item", "token_usage_record")
_PRINTED = ("thread.started", "turn.started", "turn.completed", "turn.failed")
# A fork copies its parent's counts in one burst, under new times. No real call is this quick.
_BURST = timedelta(seconds=1)


class CodexRollout(Reader):
    name = "Codex's rollout"
    needles = ("token", '"turn_context"', '"session_meta"')

    def __init__(self) -> None:
        self._start({}, None)

    def _start(self, meta: Json, time: object) -> None:
        self._meta, self._ancestors = meta, _parents(meta)
        self._context: Json = {}
        self._billing: Billing | None = None
        self._running: Json = {}
        self._unpaired: tuple[str, Json] | None = None
        spawned = dig(meta, "source", "subagent", "thread_spawn")
        self._copied_at: object = (meta.get("forked_from_id") or spawned) and time

    @staticmethod
    def claims(row: Json) -> bool:
        return row.get("type") in _ROWS and isinstance(row.get("payload"), dict)

    def read(self, row: Json) -> Iterable[Logged]:
        kind, payload = row["type"], row["payload"]
        if kind == "session_meta":
            self._meet(payload, row.get("timestamp"))
        elif kind == "turn_context":
            self._context = payload
        elif kind == "token_usage_record":
            return self._once(kind, row, payload.get("usage"), text(payload, "response_id"))
        elif payload.get("type") == "token_count":
            if dig(payload, "rate_limits", "plan_type"):
                self._billing = "subscription"
            return self._count(row, payload.get("info", payload))
        return ()

    def _meet(self, meta: Json, time: object) -> None:
        """It is the next of several joined files, unless a fork copied it or it is said again."""
        copied = self._copied_at and abs(_between(self._copied_at, time)) < _BURST
        if copied and text(meta, "id") in (text(self._meta, "id"), *self._ancestors):
            self._ancestors += _parents(meta)
        elif not self._meta or any(meta.get(n) != self._meta.get(n) for n in ("id", "timestamp")):
            self._start(meta, time)

    def _count(self, row: Json, info: object) -> Iterable[Logged]:
        """The same count is written again whenever the rate limits are."""
        running, last = dig(info, "total_token_usage"), dig(info, "last_token_usage")
        if not (running or last):
            return self._once("count", row, _bare(info), None)
        _COUNTS.reading(running, None)  # A bad total must not make a repeat look new.
        before, self._running = self._running, running or {}
        if (running and running == before) or self._is_copy(row):
            return ()
        usage = last or {n: (count(running, n) or 0) - (count(before, n) or 0) for n in running}
        key = (self._meta.get("id"), running) if running and self._meta.get("id") else None
        return self._once("count", row, usage, None, key)

    def _is_copy(self, row: Json) -> bool:
        if self._copied_at:
            now, last = row.get("timestamp"), str(self._copied_at)
            self._copied_at = max(str(now), last) if _between(last, now) < _BURST else None
        return bool(self._copied_at)

    def _once(
        self, kind: str, row: Json, usage: object, response_id: str | None, key: object = None
    ) -> Iterable[Logged]:
        """Newer versions write both a record and a count for each call."""
        if not isinstance(usage, dict) or not (usage.get("input_tokens") or response_id):
            return ()
        if self._unpaired and self._unpaired[0] != kind and _alike(self._unpaired[1], usage):
            self._unpaired = None
            return ()
        self._unpaired, payload = (kind, usage), row["payload"]
        model = first_text(payload, "model") or first_text(self._context, "model")
        reading = _COUNTS.reading(usage, model or text(payload, "info", "model"), response_id)
        reading.tier = text(payload, "service_tier") or text(self._context, "service_tier")
        folder = first(self._context, "cwd") or self._meta.get("cwd")
        call = Logged(
            row.get("timestamp"),
            reading,
            engine=text(self._meta, "model_provider"),
            billing=self._billing,
            labels={"project": folder_name(folder)},
            key=key,
            session=text(self._meta, "id"),
        )
        return (call,)


class CodexOutput(Reader):
    """Each turn ends with the totals of its thread so far."""

    name = "Codex's output"

    def __init__(self) -> None:
        self._thread: str | None = None

    @staticmethod
    def claims(row: Json) -> bool:
        return row.get("type") in _PRINTED

    def read(self, row: Json) -> Iterable[Logged]:
        self._thread = text(row, "thread_id") or self._thread
        if row["type"] != "turn.completed":
            return ()
        reading = _COUNTS.reading(row.get("usage"), text(row, "model"))
        total = session_total(self._thread, row.get("timestamp"), reading)
        total.key = self._thread, row
        return (total,)


def _parents(meta: Json) -> list[str | None]:
    spawn = dig(meta, "source", "subagent", "thread_spawn")
    return [text(meta, "forked_from_id"), text(spawn, "parent_thread_id")]


def _between(earlier: object, later: object) -> timedelta:
    return datetime.fromisoformat(str(later)) - datetime.fromisoformat(str(earlier))


def _bare(info: object) -> Json | None:
    """The oldest versions put one call's counts in the event itself."""
    pairs = info.items() if isinstance(info, dict) else ()
    return {name: value for name, value in pairs if name.endswith("_tokens")}


def _alike(one: Json, other: Json) -> bool:
    return all(one.get(name) == other.get(name) for name in ("input_tokens", "output_tokens"))
