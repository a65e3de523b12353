"""Reading a baseline: the ids of the findings that are already known."""

import re
from pathlib import Path

import msgspec

from runtally.drivers.files import plain_words, read_text
from runtally.journal import BadInput
from runtally.projections.play import ID_DIGITS, finding_id

_ID = re.compile(rf"""["']?([0-9a-f]{{{ID_DIGITS}}})\b""", re.IGNORECASE)
_FORMS = "A baseline is the output of `runtally report --json`, or a list of ids, one a line."


class Listed(msgspec.Struct):
    """A finding of a saved report. Release 0.1 gave no ids."""

    id: str | None = None
    kind: str = ""
    title: str = ""
    related: list["Listed"] = []


class SavedReport(msgspec.Struct):
    findings: list[Listed | str]


def read_baseline(path: Path) -> frozenset[str]:
    text = read_text(path)
    if text.lstrip().startswith(("{", "[")):
        return frozenset(_id(name, str(path)) for name in _in_json(text, path))
    lines = enumerate((line.partition("#")[0].strip() for line in text.split("\n")), 1)
    return frozenset(_id(line, f"{path}, line {number}") for number, line in lines if line)


def _in_json(text: str, path: Path) -> list[str]:
    try:
        saved = msgspec.json.decode(text, type=SavedReport | list[Listed | str])
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(f"{path}: {plain_words(error)}. {_FORMS}") from error
    items = saved.findings if isinstance(saved, SavedReport) else saved
    listed = [Listed(item) if isinstance(item, str) else item for item in items]
    signs = (sign for each in listed for sign in (each, *each.related))
    return [s.id or (s.kind and s.title and finding_id(s.kind, s.title)) for s in signs]


def _id(text: str, where: str) -> str:
    """Words may follow the id, to say what it is."""
    if not (found := _ID.match(text.strip())):
        raise BadInput(f"{where}: {text[:40]!r} is not a finding's id. {_FORMS}")
    return found[1].lower()
