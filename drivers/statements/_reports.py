"""A provider's JSON report as a table: a row for each record, or for each result of a bucket."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from runtally.drivers.tables import Header, RawLine, Row, Spelling, Table
from runtally.journal import BadInput

_TIMES = ("starting_at", "ending_at", "start_time", "end_time")


class JsonTable(Table):
    """`unfinished` has the last bucket of each page that says there are more."""

    def __init__(self, path: Path, text: str, spelling: Spelling) -> None:
        records: list[tuple[int, dict[str, str]]] = []
        starts, unfinished = set[str](), set[int]()
        try:
            for page in _pages(text):
                for bucket in page["data"]:
                    if "results" not in bucket:
                        records.append((len(records) + 1, dict(_flat(bucket))))
                        continue
                    times = dict(_flat({key: bucket[key] for key in _TIMES if key in bucket}))
                    results = bucket["results"] or [{}]
                    if (start := str((times, results[0].get("object")))) in starts:
                        raise BadInput(
                            f"{path} holds the same days twice. Keep each page once.",
                            code="overlap",
                        )
                    starts.add(start)
                    records += [(len(starts), dict(_flat(item)) | times) for item in results]
                if page.get("has_more") in (True, "true"):
                    if not starts:
                        raise BadInput(f"{path} says has_more. Join its pages.", code="has_more")
                    unfinished.add(len(starts))
        except json.JSONDecodeError as error:
            raise BadInput(
                f"{path}, line {error.lineno}: this is not whole JSON ({error.msg}). "
                "Download it again."
            ) from error
        except (KeyError, TypeError, AttributeError, ValueError, InvalidOperation, RecursionError):
            records = []  # JSON of some other shape, which no format will claim.
        names = list(dict.fromkeys(name for _, record in records for name in record))
        lines = [RawLine(n, [record.get(name, "") for name in names]) for n, record in records]
        spelling, unit = spelling._replace(decimal="point"), "bucket" if starts else "record"
        super().__init__(path, Header(names), lines.__iter__, spelling, None, unit)
        self.unfinished = unfinished

    def __iter__(self) -> Iterator[Row]:
        return (Row(self, line) for line in self.lines())


def _pages(text: str) -> Iterator[Any]:
    """From one page, pages one after another, a list of pages, or a list of buckets."""
    decoder, at = json.JSONDecoder(parse_float=Decimal), 0
    while start := re.compile(r"\S").search(text, at):
        value, at = decoder.raw_decode(text, start.start())
        for item in value if isinstance(value, list) else [value]:
            yield item if "data" in item else {"data": [item]}


def _flat(record: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            yield prefix + name, json.dumps(value, default=str)
        else:
            yield prefix + name, "" if value is None else str(value)
