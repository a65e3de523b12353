"""What release 0.1 can read of a play's events."""

import json
from pathlib import Path

_INTERFACE = json.loads((Path(__file__).parents[1] / "release/interface-0.1.json").read_text())
_CLASSES = {*_INTERFACE["Events"]["runtally.journal.events"], "NoneType"}
_SOURCES = {"person", "controller", "console", "exception", "network", "refusal", "page", "driver"}
_FAULTS = {None, "disabled", "hidden", "not_editable", "covered", "hang", "crash"}
_FAULTS |= {"stale_ref", "not_found", "ambiguous", "invalid", "browser_closed"}


def is_readable(event):
    parts = (event, getattr(event, "action", None), getattr(event, "again", None))
    return (
        all(type(part).__name__ in _CLASSES for part in parts)
        and (event.type != "note.added" or event.source in _SOURCES)
        and (event.type != "action.ended" or event.fault in _FAULTS)
    )
