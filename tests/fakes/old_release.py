"""What release 0.1 can read of a play's events."""

from fakes.frozen import promised

_CLASSES = {*promised("0.1")["Events"]["runtally.journal.events"], "NoneType"}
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
