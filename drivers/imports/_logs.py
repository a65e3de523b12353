"""Reading one of an import's files, as a sequence that another process can make."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from runtally.drivers.files import STDIN, open_input
from runtally.drivers.imports._attempts import attempt_log
from runtally.drivers.imports._paths import Found
from runtally.drivers.imports._rows import ImportOptions, LogRow, NotALog, digest
from runtally.drivers.imports._usage_logs import usage_log
from runtally.drivers.tables import ZIP
from runtally.journal import BadInput


class Opened(NamedTuple):
    """A file's rows follow, and then its `Closed`. With no `sha256`, it could not be opened."""

    found: Found
    sha256: str = ""
    size: int = 0
    lines: int | None = None
    has_calls: bool = False
    fields: Mapping[str, str] = {}


class Closed(NamedTuple):
    """The rows that are not calls are only counted."""

    last_line: int = 0
    not_calls: int = 0
    formats: Sequence[str] = ()
    is_log: bool = True


Item = Opened | LogRow | Closed


def read_log(
    found: Found, hints: ImportOptions, *, alone: bool, with_fields: bool = False
) -> Iterator[Item]:
    """A file that is refused stops the import if it is `alone`. Else it is one unreadable row."""
    opened, line = False, 1
    try:
        with open_input(found.path) as file:
            labels = hints.label_columns if alone else {}
            log = attempt_log(file, hints) if found.stage else usage_log(file, hints, labels)
            has_calls = any(row.call for row in log.rows())
            lines = None if file.start.startswith(ZIP) else file.scan.lines
            fields = log.fields() if with_fields else {}
            yield Opened(found, file.scan.sha256, file.size, lines, has_calls, fields)
            opened, not_calls = True, 0
            for row in log.rows():
                line = max(line, row.line)
                if row.call or row.problem or row.repeat:
                    yield row._replace(aliases=tuple(row.aliases)) if row.aliases else row
                else:
                    not_calls += 1
            yield Closed(line, not_calls, sorted(log.formats))
    except BadInput as error:
        if alone:
            raise
        if not opened:
            yield Opened(found)
        if not isinstance(error, NotALog):
            yield _refused(found.path, line, error)
        yield Closed(is_log=not isinstance(error, NotALog))


def check_labels(files: Sequence[Found], hints: ImportOptions) -> None:
    """Of several files, any may lack a label's field. If they all do, its name is mistyped."""

    def has(found: Found, labels: Mapping[str, str]) -> bool:
        with suppress(BadInput), open_input(found.path) as file:
            return bool(usage_log(file, hints, labels))
        return False

    if all(found.path != STDIN and found.path.is_file() for found in files):  # A pipe reads once.
        for name, column in hints.label_columns.items():
            if not any(has(found, {name: column}) for found in files):
                raise BadInput(f"No log has a row with {column!r}. Check --map label:{name}.")


def _refused(path: Path, line: int, error: BadInput) -> LogRow:
    words = re.sub(rf"^{re.escape(str(path))}, line \d+: ", "", str(error)).rstrip(".")
    reason = f"the rest of the file was not read. {words}"
    return LogRow(line, digest(ascii((path.absolute(), reason)).encode()), problem=reason)
