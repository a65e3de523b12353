"""Reading what a post-mortem shows: its streams, live or past, and its frames."""

import pickle
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from io import BytesIO
from time import sleep
from typing import NamedTuple

from msgspec import msgpack
from PIL import Image

from runtally.drivers import reading
from runtally.drivers.reading import Source, find_admission, read_admissions
from runtally.drivers.spool import DiskSpool
from runtally.drivers.system import is_alive
from runtally.journal import ADMISSIONS, JOBS, RUNS, BadInput, Entry, Head, Journal, Problem
from runtally.journal.events import Event, JobStarted, RunEnded, RunStarted, StreamHead
from runtally.projections.costs import Dispatch, Rates
from runtally.projections.replay import (
    Cut,
    Recording,
    RecordingFold,
    TimelineEntry,
    belonging,
    is_after,
)
from runtally.projections.runs import RunFold

POLL_S = 0.2
BUDGET_BYTES = 14 << 20  # a third more as base64
_LARGEST_BYTES = 400 << 10
_LADDER = ((1280, 75), (960, 60), (640, 50), (400, 40), (240, 30), (120, 20))  # width, quality


def find_story(journal: Journal, wanted: str) -> Source:
    """A run, a job or an admission. An admission's stream is named by its key, and not its id."""
    if wanted.startswith("ha_"):
        return reading.source_in(journal, find_admission(read_admissions(journal), wanted).stream)
    return reading.find(journal, wanted, (RUNS, JOBS, ADMISSIONS))


def recordings(
    source: Source, rates: Rates, at: Cut | None = None
) -> tuple[list[Recording], datetime]:
    """The stream and those that belong to it, and the time that they speak for."""
    if isinstance(at, int) and JOBS.holds(source.stream):
        raise BadInput("Each run of a job numbers its own events. Give --at a time, or name a run.")
    first = _read(source, rates, at)
    if at is not None and first.last_at is None:
        raise BadInput(f"{source.id} had not started by then. Give a later --at.")
    then = first.last_at if isinstance(at, int) else at
    others = reading.present(source, belonging(first.fold.outline.view()))
    read = [first, *(_read(other, rates, then) for other in others)]
    now = then or datetime.now(UTC)
    main, *rest = (each.fold.finish(each.head, now, each.runner_alive) for each in read)
    return [main, *(other for other in rest if other.entries)], now


class _Read(NamedTuple):
    fold: RecordingFold
    head: StreamHead
    last_at: datetime | None
    runner_alive: bool | None


def _read(source: Source, rates: Rates, at: Cut | None) -> _Read:
    moments = DiskSpool(msgpack.Encoder().encode, msgpack.Decoder(TimelineEntry).decode)
    troubled = DiskSpool[Dispatch](pickle.dumps, pickle.loads)  # Only this process sees them.
    head, fold = Head(), RecordingFold(source.stream, rates, moments, troubled)
    seq, digest, last_at, runner = head.seq, head.hash, None, None
    for entry in source.scan(head):
        if isinstance(entry, Event):
            if at is not None and is_after(entry.seq, entry.at, at):
                break
            seq, digest, last_at = head.seq, head.hash, entry.at
            if isinstance(entry, (RunStarted, RunEnded)):
                runner = getattr(entry, "runner", None)
        fold.step(entry)
        if seq == at:
            break
    reached = StreamHead(stream=source.stream, seq=seq, hash=digest.decode())
    return _Read(fold, reached, last_at, is_alive(runner) if at is None else None)


class _Tail:
    def __init__(self, source: Source) -> None:
        self.source, self.run = source, RunFold(source.stream)
        self._head = Head()
        self._told: set[int] = set()

    def read(self) -> Iterator[Entry]:
        """What is new. A half-written line is left until its end arrives."""
        for entry in filter(self._is_news, self.source.scan(self._head)):
            self.run.step(entry)
            yield entry

    def _is_news(self, entry: Entry) -> bool:
        if not isinstance(entry, Problem):
            return True
        news = entry.is_damage and entry.line not in self._told
        if news:
            self._told.add(entry.line)
        return news


def follow(source: Source) -> Iterator[tuple[str, Entry]]:
    """Each entry with its stream's name, from the first until the run ends or its runner goes."""
    tails, planned, over = {source.stream: _Tail(source)}, list[str](), False
    while True:
        tails |= {
            s.stream: _Tail(s) for s in reading.present(source, planned) if s.stream not in tails
        }
        news, pointers = False, list[Entry]()
        for stream, tail in tails.items():
            for entry in tail.read():
                news = True
                pointers += [entry] if isinstance(entry, JobStarted) else []
                yield stream, entry
        planned += belonging(pointers)
        if over and not news:
            return
        # One more round follows, for what was written just before the runner went.
        over = _is_over([tails.get(stream) for stream in planned or [source.stream]])
        sleep(0 if news or over else POLL_S)


def _is_over(tails: list[_Tail | None]) -> bool:
    runs = [reading.as_of_now(tail.run.view()) for tail in tails if tail]
    if any(not run.complete and run.started_at is None for run in runs):  # It is not a stream.
        return True
    if any(run.may_go_on for run in runs):
        return False
    # A job's later runs will never start if it was stopped, or if its runner is gone.
    cut_short = (r.state in ("interrupted", "stopped") or is_alive(r.runner) is False for r in runs)
    return all(tails) or any(cut_short)


class Picture(NamedTuple):
    media_type: str
    data: bytes


def pictures(journal: Journal, frames: Iterable[str]) -> dict[str, Picture | str]:
    """Each frame's picture, made small enough that all fit a page, or else why there is none."""
    names = list(dict.fromkeys(frames))
    allowance = min(BUDGET_BYTES // max(len(names), 1), _LARGEST_BYTES)
    with ThreadPoolExecutor() as pool:
        found = pool.map(partial(_picture, journal, allowance), names)
        return dict(zip(names, found, strict=True))


def _picture(journal: Journal, allowance: int, name: str) -> Picture | str:
    try:
        data = journal.evidence_path(name).read_bytes()
    except OSError:
        return "This frame is missing from the evidence folder."
    if sha256(data).hexdigest() != name.partition(".")[0]:
        return "This frame does not match its hash, so it is not shown."
    try:
        image = Image.open(BytesIO(data), formats=["PNG"])
        return Picture("image/png", data) if len(data) <= allowance else _shrunk(image, allowance)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return "This frame is not a picture that can be shown."


def _shrunk(image: Image.Image, allowance: int) -> Picture:
    image = image.convert("RGB")
    for width, quality in _LADDER:
        image.thumbnail((width, width))
        image.save(encoded := BytesIO(), "WEBP", quality=quality, method=1)
        if encoded.tell() <= allowance:
            break
    return Picture("image/webp", encoded.getvalue())
