"""For each parser that we wrote: what must hold for any bytes, and inputs to start from."""

import io
import json
import re
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import openpyxl

from fakes.answers import conversed, frame, invoked, on_a_fixed_day
from fakes.month import bill
from fakes.wire import MESSAGE_EVENTS, OWN
from runtally.drivers.builds import rejection, resolve_target
from runtally.drivers.imports import ImportOptions
from runtally.drivers.imports._logs import read_log
from runtally.drivers.imports._paths import Found
from runtally.drivers.prices import load_rates
from runtally.drivers.usage import READERS, Meter
from runtally.drivers.usage._splitters import EventSplitter
from runtally.journal import (
    GENESIS,
    BadInput,
    Head,
    Journal,
    Problem,
    Scrubber,
    draft,
    salvage,
    scan,
)
from runtally.journal._line import HASH_KEY, chain
from runtally.journal.events import DispatchStarted
from runtally.projections.costs import economics, tally
from runtally.projections.wallet import ArchiveLimits

TESTS = Path(__file__).parents[1]
_FROZEN = TESTS / "release/format1"
_APIS = sorted(READERS)
_ENGINES = ("anthropic", "openai", "google", "openrouter", "bedrock", "xai", "deepseek", "groq")
_STREAM = "runs/a"
_scrubber = Scrubber()
_rates = cache(load_rates)


def lines(data, folder):
    """A reader gives no changed event under its old hash, and a salvage keeps all that it gives."""
    journal = Journal(folder)
    (folder / "runs").mkdir()
    resealed, text = data[:1] == b"r", data[1:]
    if resealed:  # A fuzzer seldom finds a hash, so this lets it past that check.
        text = _resealed(text)
    journal.path(_STREAM).write_bytes(text)
    events = [e for e in journal.scan(_STREAM) if not isinstance(e, Problem)]
    # It can learn a new hash by watching the comparison, and anyone may write one.
    for entry in scan(io.BytesIO(text), _STREAM, head := Head()):
        assert isinstance(entry, Problem) or _written().get(head.hash, entry) == entry
    economics(tally(_STREAM, events, _rates()))
    # A gap is filled line by line, which would take up all of the fuzzer's time.
    if all(event.seq < 1000 for event in events):
        with suppress(BadInput):
            if salvage(journal, _STREAM):
                assert not any(isinstance(entry, Problem) for entry in journal.scan(_STREAM))


def _resealed(text):
    sealed, previous = [], GENESIS
    for line in text.split(b"\n"):
        if HASH_KEY in line:
            line, previous = chain(previous, line.rpartition(HASH_KEY)[0] + HASH_KEY)
        sealed.append(line)
    return b"".join(sealed)


def _streams():
    paths = sorted((_FROZEN / "journal").glob("*/*.jsonl"))
    return [b"".join(path.read_bytes().splitlines(True)[:8]) for path in paths]


@cache
def _written():
    found = {}
    for text in _streams():
        for event in scan(io.BytesIO(text), _STREAM, head := Head(), check_name=False):
            found.setdefault(head.hash, event)  # A problem leaves the head where it was.
    return found


def sse(data, _folder):
    """In chunks of any size, the events are those of the standard's own algorithm."""
    splitter, body = EventSplitter(), data[1:]
    found = [event for chunk in _chunks(data) for event in splitter.feed(chunk)]
    expected, held = [], []
    for line in (*re.split(rb"\r\n|\r|\n", body), b""):
        name, _, value = line.partition(b":")
        if name == b"data":
            held.append(value.removeprefix(b" "))
        elif not line and held:
            expected.append(b"\n".join(held))
            held = []
    assert found + splitter.finish() == expected


def _chunks(data):
    size = data[0] + 1 if data else 1
    return [data[at : at + size] for at in range(1, len(data), size)]


def usage(data, _folder):
    """Any answer can be journalled and priced, and how it arrives changes nothing."""
    kind, engine = data[:2].ljust(2)
    api, ends = _APIS[kind % len(_APIS)], []
    for chunks in (_chunks(data[2:]), [data[3:]]):
        meter = Meter("d", api)
        meter.open(200, {})
        for metered in filter(None, map(meter.feed, chunks)):
            draft(metered, _scrubber)
        ends.append(meter.end())
    assert len({(end.usage_final, repr(end.usage_final and end.usage)) for end in ends}) == 1
    _price(DispatchStarted(dispatch_id="d", engine=_ENGINES[engine % len(_ENGINES)]), ends[0])


def _price(*events):
    written = [on_a_fixed_day(draft(event, _scrubber).event) for event in events]
    assert (economics(tally(_STREAM, written, _rates())).cost.usd or 0) >= 0


def _answers():
    bodies = [(wire.api, wire.body) for wire in OWN]
    bodies += [("messages", invoked(MESSAGE_EVENTS)), ("converse", frame(conversed()))]
    bodies += [("converse", json.dumps(conversed()).encode())]
    return [bytes([_APIS.index(api), n, 40]) + body for n, (api, body) in enumerate(bodies)]


def tables(data, folder):
    """A statement is read into lines that a close can hold, or is refused."""
    (path := folder / "bill.csv").write_bytes(data)
    with suppress(BadInput):
        for line in getattr(bill(path), "lines", ()):
            assert line.usd is None or line.usd.is_finite()


def _bills():
    text, book, saved = (_FROZEN / "june.csv").read_text(), openpyxl.Workbook(), io.BytesIO()
    for line in text.splitlines():
        book.active.append(line.split(","))
    book.save(saved)
    european = text.replace(",", ";").replace(".", ",").replace("2026-06-21", "21.06.2026")
    return [text.encode(), text.encode("utf-16"), european.encode(), saved.getvalue()]


def logs(data, folder):
    """Each call in a log can be journalled and priced, or the file is refused."""
    (path := folder / "log.jsonl").write_bytes(data)
    try:
        items = list(read_log(Found(path, named=True), ImportOptions(), alone=True))
    except BadInput:
        return
    for call in filter(None, (getattr(item, "call", None) for item in items)):
        _price(call.started, call.ended)


def _logs():
    return [path.read_bytes() for path in sorted((TESTS / "drivers/logs/files").glob("*.*"))]


def archives(data, folder):
    """An archive that a host accepts is within its limits, and every file in it can be served."""
    (path := folder / "build.zip").write_bytes(data)
    if rejection(path, ArchiveLimits(unpacked_bytes=2000, entries=5, depth=3)):
        with suppress(BadInput):  # `play` takes any ZIP, so it must refuse this one cleanly.
            resolve_target(str(path))
        return
    files = resolve_target(str(path)).files
    with files.reader() as read:
        assert sum(len(read(name)) for name in files.members) <= 2000
    assert len(files.members) <= 5
    assert not any(name.startswith("/") or ".." in name.split("/") for name in files.members)


def _archives():
    for method, top in ((zipfile.ZIP_STORED, ""), (zipfile.ZIP_DEFLATED, "game/")):
        with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
            archive.writestr(f"{top}index.html", "<p>A game")
            with archive.open(f"{top}js/é.js", "w", force_zip64=True) as member:
                member.write(b"play();" * 20)
        yield packed.getvalue()


TARGETS = {
    "lines": (lines, lambda: [mode + text for text in _streams() for mode in (b"r", b"-")]),
    "sse": (sse, lambda: [b"\x05" + wire.body for wire in OWN if wire.streamed]),
    "usage": (usage, _answers),
    "tables": (tables, _bills),
    "logs": (logs, _logs),
    "archives": (archives, _archives),
}
