"""A close as one ZIP file, which an outsider checks with the `check.py` inside it."""

import json
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import msgspec

from runtally.drivers.files import InputFile, open_input
from runtally.drivers.proof import (
    Pack,
    Seal,
    Trust,
    attestations_of,
    check,
    kept_statement,
    seal_of,
    seals,
)
from runtally.drivers.reading import archives, source_in
from runtally.journal import ARCHIVES, CLOSES, BadInput, DamagedJournal, Journal
from runtally.journal.events import PeriodClosed, Statement, StreamHead

_LINES_AT_ONCE = 2000


class Contents(NamedTuple):
    """`records` are the close, those before it and the archives, with their signatures' suffixes.

    `statements` gives each one's name in the pack.
    """

    heads: Sequence[StreamHead]
    records: list[tuple[Seal, list[str]]]
    statements: list[str]


def write_pack(
    journal: Journal,
    name: str,
    out: IO[bytes],
    page: Callable[[Contents], str],
    statements: Sequence[Path] = (),
) -> None:
    """`statements` are for a close whose own the journal did not keep."""
    records = list(_chain(journal, CLOSES.stream(name)))
    closed = records[0].event
    assert isinstance(closed, PeriodClosed)
    records += seals(journal, ARCHIVES)
    heads = [head for head in records[0].heads if journal.path(head.stream).exists()]
    with source_in(journal, records[0].head.stream).open() as file:
        parts = list(map(json.loads, islice(file, closed.seq - closed.parts - 1, closed.seq - 1)))
    listed = [each for part in parts for each in part.get("statements", ())]
    names = [check.statement_path(each) for each in listed]
    with ExitStack() as stack:
        originals = _originals(journal, msgspec.convert(listed, list[Statement]), statements, stack)
        pack = stack.enter_context(ZipFile(out, "w", ZIP_DEFLATED))

        def put(place: str, data: str | bytes) -> None:
            pack.writestr(ZipInfo(place, closed.at.timetuple()[:6]), data, ZIP_DEFLATED)

        for place, original in dict(zip(names, originals, strict=True)).items():
            with pack.open(place, "w", force_zip64=True) as copy:
                original.handle.seek(0)
                shutil.copyfileobj(original.handle, copy)
        for head in dict.fromkeys([*(record.head for record in records), *heads]):
            with (
                source_in(journal, head.stream).open() as file,
                pack.open(f"journal/{head.stream}.jsonl", "w", force_zip64=True) as copy,
            ):
                lines = islice(file, head.seq)
                while block := b"".join(islice(lines, _LINES_AT_ONCE)):
                    copy.write(block)
        attested = [(record, attestations_of(journal, record.head.stream)) for record in records]
        for record, files in attested:
            for suffix, data in files.items():
                put(f"journal/{record.head.stream}{suffix}", data)
        for result in sorted(
            {r.event.result for r in records if isinstance(r.event, PeriodClosed)}
        ):
            put(f"journal/evidence/{result}", _result(journal, result))
        put("result.json", _result(journal, closed.result))
        put("rates.json", json.dumps(check.rates_in(parts), indent=2))
        put("pack.json", json.dumps({"runtally_pack": 1, "close": name}))
        put("check.py", Path(check.__file__).read_bytes())
        put("index.html", page(Contents(heads, [(r, list(f)) for r, f in attested], names)))


def pack_problems(path: Path) -> list[str]:
    """What the pack's own check finds, short of who signed."""
    with ZipFile(path) as pack:
        return Pack(pack.namelist(), pack.open, Trust()).check().problems


def may_replace(journal: Journal, name: str, path: Path) -> bool:
    """Only this close's earlier pack. Any other may be the one copy of some journal's calls."""
    never_archived = all(each.record.close != name for each in archives(journal))
    return never_archived and _is_pack_of(journal, name, path)


def holds_runs(journal: Journal, name: str, path: Path, heads: Sequence[StreamHead]) -> bool:
    """Whether this is that close's pack, and has these of its streams as they were closed."""
    if not _is_pack_of(journal, name, path) or pack_problems(path):
        return False
    with ZipFile(path) as pack:
        return {f"journal/{head.stream}.jsonl" for head in heads} <= set(pack.namelist())


def _is_pack_of(journal: Journal, name: str, path: Path) -> bool:
    stream = CLOSES.stream(name)
    try:
        with ZipFile(path) as pack, pack.open(f"journal/{stream}.jsonl") as close:
            same = close.read().splitlines() == journal.path(stream).read_bytes().splitlines()
            return same and json.loads(pack.read("pack.json"))["close"] == name
    except (BadZipFile, zlib.error, KeyError, ValueError):
        return False


def _chain(journal: Journal, stream: str) -> Iterator[Seal]:
    """The close, and those before it."""
    waiting, unread = [stream], set(journal.streams(CLOSES))
    while waiting:
        if (stream := waiting.pop()) in unread:
            unread.remove(stream)
            if (seal := seal_of(journal, stream)) and isinstance(seal.event, PeriodClosed):
                waiting += (head.stream for head in seal.event.previous)
                yield seal


def _result(journal: Journal, name: str) -> bytes:
    try:
        return journal.evidence_path(name).read_bytes()
    except OSError as error:
        raise DamagedJournal(
            f"Cannot read evidence/{name} ({error.strerror}). Run `runtally verify`."
        ) from error


def _originals(
    journal: Journal, closed: Sequence[Statement], given: Sequence[Path], stack: ExitStack
) -> list[InputFile]:
    kept = [path for each in closed if (path := kept_statement(journal, each)).exists()]
    files = [stack.enter_context(open_input(path)) for path in (*kept, *given)]
    for file in files[len(kept) :]:
        if all(file.scan.sha256 != each.sha256 for each in closed):
            raise BadInput(f"{file.path} is not a statement that was closed: its SHA-256 differs.")
    by_hash = {file.scan.sha256: file for file in files}
    if lacking := [each.name for each in closed if each.sha256 not in by_hash]:
        raise BadInput(
            f"The journal has no copy of {', '.join(lacking)}. Add the file to this command.",
            code="no_statement",
        )
    return [by_hash[each.sha256] for each in closed]
