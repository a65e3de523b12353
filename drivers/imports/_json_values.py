"""The JSON values in a file: its lines, its documents and their elements, or a database's rows."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from decimal import Decimal
from itertools import islice

from runtally.drivers import tables
from runtally.drivers.files import InputFile
from runtally.drivers.imports._rows import NotALog
from runtally.drivers.logs import READERS
from runtally.journal import BadInput

# Of a line or a document. An agent's log holds whole screenshots, and an export may be one line.
MAX_JSON_CHARS = 256 << 20
_SQLITE = b"SQLite format 3\0"
# A list of objects, or an object that goes on in an indented line.
_DOCUMENT = re.compile(r'\[\s*[{\]]|\{ *[\r\n]\s*["/]|\{[^\r\n]*[,\[{] *[\r\n]+[ \t]+\S')
_NEXT = re.compile(r"[^\s,]")
_skip = json.JSONDecoder(parse_float=Decimal, parse_constant=str).raw_decode


def is_json(file: InputFile) -> bool:
    if file.start.startswith(tables.ZIP):
        return False
    first = islice(file.lines(MAX_JSON_CHARS), tables.MAX_TITLE_LINES)
    whole = file.start.startswith(_SQLITE) or _is_document(file)
    return whole or any(line.lstrip().startswith('{"') for line in first)


def json_texts(file: InputFile) -> Iterator[tuple[int, str]]:
    """Each value's line and its text, which may not be whole JSON."""
    if file.start.startswith(_SQLITE):
        return _selected(file)
    return (
        _elements(_whole(file)) if _is_document(file) else enumerate(file.lines(MAX_JSON_CHARS), 1)
    )


def _is_document(file: InputFile) -> bool:
    start = file.start.decode(file.encoding, "replace").lstrip("\ufeff \t\r\n")
    return bool(_DOCUMENT.match(start))


def _whole(file: InputFile) -> str:
    if file.size > MAX_JSON_CHARS:
        raise BadInput(
            f"{file.path} is a JSON document over the limit of 256 MiB. "
            "Write it with one object to a line, as `jq -c '.[]'` does."
        )
    return "".join(file.lines(MAX_JSON_CHARS))


def _elements(text: str) -> Iterator[tuple[int, str]]:
    """Values that follow one another. A list gives its elements, so a bad one costs only itself."""
    at, line, in_list = 0, 1, False
    while found := _NEXT.search(text, at):
        start = found.start()
        line += text.count("\n", at, start)
        if found[0] == ("]" if in_list else "["):
            at, in_list = start + 1, not in_list
            continue
        try:
            _, at = _skip(text, start)
        except (ValueError, ArithmeticError, RecursionError):
            at = _next_sibling(text, start)
            in_list &= text[at:].lstrip().startswith("{")
        yield line, text[start:at]
        line += text.count("\n", start, at)
    if in_list:
        yield line, "["


def _next_sibling(text: str, start: int) -> int:
    """Whatever is indented further is a part of the broken value, and not a row."""
    before = text[text.rfind("\n", 0, start) + 1 : start]
    indent = len(before) - len(before.lstrip())
    found = re.compile(rf"\n[ \t]{{0,{indent}}}[{{\[]").search(text, start)
    return found.start() if found else len(text)


def _selected(file: InputFile) -> Iterator[tuple[int, str]]:
    # By its path, since its latest rows may be in a file beside it.
    address = f"{file.path.absolute().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as db:
            for query in filter(None, (reader.query for reader in READERS)):
                if _fits(db, query):
                    yield from enumerate((text or "null" for (text,) in db.execute(query)), 1)
                    return
    except sqlite3.Error as error:
        raise BadInput(f"Cannot read the database {file.path}: {error}.") from error
    raise NotALog(f"{file.path} is not a database of model calls.", code="unknown_columns")


def _fits(db: sqlite3.Connection, query: str) -> bool:
    db.execute("SELECT 1 FROM sqlite_master")  # so that damage is not taken for other tables
    with suppress(sqlite3.OperationalError):
        return bool(db.execute(f"EXPLAIN {query}"))
    return False
