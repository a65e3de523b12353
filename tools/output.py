"""What every command shares on the way out: exit codes, JSON, and text made inert."""

import json
import re
import sys
from collections.abc import Iterable
from decimal import Decimal
from enum import IntEnum
from typing import Any

import msgspec

from runtally.journal import BadInput, DamagedJournal, Entry, Problem, Refused, RuntallyError


class Exit(IntEnum):
    DONE = 0
    NO = 1
    BAD_INPUT = 2
    DAMAGED = 3
    REFUSED = 4
    PAYMENT_UNKNOWN = 5
    INTERRUPTED = 130


# Control characters move a terminal's cursor, and direction marks reorder what a person reads.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def exit_for(error: RuntallyError) -> Exit:
    if error.code == "payment_unknown":
        return Exit.PAYMENT_UNKNOWN
    kinds = {BadInput: Exit.BAD_INPUT, DamagedJournal: Exit.DAMAGED, Refused: Exit.REFUSED}
    return next((status for kind, status in kinds.items() if isinstance(error, kind)), Exit.NO)


def damage_status(entries: Iterable[Entry]) -> Exit:
    """Warn of the first damage, for a command whose answer has no place to show it."""
    for entry in entries:
        if isinstance(entry, Problem) and entry.is_damage:
            warn(f"warning: this answer is incomplete. {entry}.")
            return Exit.DAMAGED
    return Exit.DONE


def inert(text: str) -> str:
    """The text on one line, with anything that a terminal would obey spelled out."""
    return _ACTIVE.sub(lambda found: " " if found[0] in "\t\n" else ascii(found[0])[1:-1], text)


def warn(text: str) -> None:
    print(inert(text), file=sys.stderr)


def fields(value: msgspec.Struct) -> dict[str, Any]:
    """A struct's fields, to merge into a JSON document."""
    return msgspec.structs.asdict(value)


def to_json(document: object) -> str:
    plain = msgspec.to_builtins(document, builtin_types=(Decimal,), str_keys=True)
    return json.dumps(plain, indent=2, default=decimal_text)


def emit_json(document: object) -> None:
    print(to_json(document))


def decimal_text(amount: Decimal) -> str:
    """Every digit, with no exponent and no trailing zeros."""
    text = f"{amount:f}"
    return (text.rstrip("0").rstrip(".") if "." in text else text) if amount else "0"
