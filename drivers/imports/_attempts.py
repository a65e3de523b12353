"""Attempt-row folders: `_driver/<stage>.jsonl`, with a row for each attempt at that stage."""

from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from runtally.drivers.files import InputFile
from runtally.drivers.imports._json_rows import (
    JsonReading,
    Times,
    json_digest,
    json_objects,
    json_rows,
    misread,
)
from runtally.drivers.imports._rows import ImportOptions, LogFile, LogRow, call
from runtally.drivers.usage import MAX_COUNT, Json, count, dig, short, text
from runtally.journal.events import DispatchEnded, Outcome, Usage

FOLDER = "_driver"
_TOKENS = ("input", "cacheRead", "cacheWrite", "output")


def stage_paths(path: Path) -> list[Path]:
    """`path` is a run's folder, its `_driver`, or one file in that."""
    folder = path if path.name == FOLDER else path / FOLDER
    found = [path] if path.is_file() else sorted(folder.glob("*.jsonl"))
    return [file for file in found if file.name != "run.jsonl" and file.is_file()]


def attempt_log(file: InputFile, hints: ImportOptions) -> LogFile:
    return LogFile(lambda: json_rows(file, _Stage(file, hints)))


class _Stage(JsonReading):
    def __init__(self, file: InputFile, hints: ImportOptions) -> None:
        self._stage, self._hints = file.path.stem, hints
        self._at = hints.noon or datetime.fromtimestamp(file.path.stat().st_mtime, UTC)
        self._times = Times(
            hints.spelling.date_order, lambda: (row.get("ts") for row in json_objects(file, self))
        )
        self._last: Json = {}

    def read(self, line: int, found: Json, source: str | None) -> Iterable[LogRow]:
        if not isinstance(found.get("model"), str) and found.get("modelActual", "") is not None:
            return (LogRow(line),)
        if found.get("ts") is not None:  # An attempt with no time still counts.
            self._at = self._times.read(found["ts"])
        model = text(found, "modelUsed") or text(found, "model") or self._hints.model
        attempt = call(
            self._at,
            _ended(found, short(model)),
            self._hints,
            model=model,
            engine=text(found, "engine"),
            billing=text(found, "authMode"),
            stage=self._stage,
            attempt=_whole(found.get("attempt")),
            code_side=found.get("model") == "code" or (model or "").startswith("code:"),
        )
        last, self._last = self._last, found
        row = LogRow(line, json_digest(found, source), attempt, supersedes=_supersedes(found, last))
        return (row._replace(aliases=misread(source, self.response_id)),)


def _ended(found: Json, model: str | None) -> DispatchEnded:
    usage, failure = _usage(found.get("usage"), model), _failure(found)
    floor = dig(found, "signals", "usageStreamed") is True or (
        bool(usage) and any(found["usage"].get(key, 0) is None for key in ("input", "output"))
    )
    outcome: Outcome = "completed"
    if failure and usage:
        outcome = "discarded"
    elif failure:
        outcome = "timeout" if "timeout" in failure.lower() else "error"
    return DispatchEnded(
        dispatch_id="",
        outcome=outcome,
        usage=usage,
        usage_final=bool(usage) and not floor,
        error=short(failure),
        elapsed_ms=_whole(found.get("wall"), 1000),
        wrote_bytes=_wrote_bytes(found),
    )


def _usage(raw: Any, model: str | None) -> tuple[Usage, ...]:
    if raw is None or raw == {}:
        return ()
    counts = [count(raw, key) for key in _TOKENS]
    if counts == [None] * len(_TOKENS):
        raise ValueError(f"its usage holds none of {', '.join(_TOKENS)}")
    sent, read, written, got = (each or 0 for each in counts)
    return (Usage(model=model, input=sent, cache_read=read, cache_write=written, output=got),)


def _failure(found: Json) -> str | None:
    if found.get("fail"):
        return text(found, "fail") or "it failed"
    code = found.get("code")
    return f"exit code {code}" if type(code) is int and code else None


def _wrote_bytes(found: Json) -> int | None:
    wrote = found.get("wrote")
    if wrote is False or (wrote is True and dig(found, "output", "present") is False):
        return 0
    return _whole(dig(found, "output", "size")) if wrote is True else None


def _supersedes(found: Json, last: Json) -> bool:
    """A retry does, and so does an attempt that writes the same file again."""
    before, now = _whole(last.get("attempt")), _whole(found.get("attempt"))
    same_file = dig(found, "output", "name") == dig(last, "output", "name")
    rewrote = same_file and bool(_wrote_bytes(found) and _wrote_bytes(last))
    return rewrote or (before is not None and now is not None and now > before)


def _whole(value: Any, scale: int = 1) -> int | None:
    """For figures that no total rests on, where a bad one should not cost the row."""
    usable = type(value) in (int, Decimal) and 0 <= value < MAX_COUNT
    return round(value * scale) if usable else None
