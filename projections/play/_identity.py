"""What makes two sightings the same fault: in one run, in two runs, and in two builds."""

import hashlib
import re
from collections.abc import Sequence

from runtally.journal.events import StackFrame

ID_DIGITS = 12

_WITH_NUMBERS = ("console", "exception", "bad_text", "frame_rate", "heap", "dead_end")
_VARYING_NUMBER = re.compile(r"(?<![\w:/.])\d+(?:\.\d+)?")  # not a line, or part of a name
_LOOPBACK_PORT = re.compile(r"(localhost|127\.0\.0\.1|\[::1\]):\d+")
_SITE = re.compile(r"https?://[^/\s]+")
_FOLDERS = re.compile(r"\S*/")
_PLACE = re.compile(r" \(at .+:\d+\)$")


def finding_id(kind: str, title: str, stack: Sequence[StackFrame] = ()) -> str:
    """An error goes by the text of its line, which stays while lines move and files are renamed.

    Ids are kept in baselines and journals, so what goes into one must never change.
    """
    words = stable_title(kind, title, stack)
    code = "".join((stack[0].code or "").split()) if stack else ""
    said = "\n".join((kind, words, code)).encode(errors="replace")
    return hashlib.sha256(said).hexdigest()[:ID_DIGITS]


def stable_title(kind: str, title: str, stack: Sequence[StackFrame], number: str = "0") -> str:
    """The part of a title that goes into an id, and so stays for as long as the id does."""
    return _SITE.sub("", gist(kind, _PLACE.sub("", title) if stack else title, number))


def symptom(kind: str, title: str) -> tuple[str, str]:
    """What stays of a fault when its line is rewritten, or its build is served somewhere else."""
    return kind, _FOLDERS.sub("", gist(kind, _PLACE.sub("", title)))


def gist(kind: str, title: str, number: str = "0") -> str:
    """A fault's words, without what differs from one sighting to the next."""
    if kind in _WITH_NUMBERS:
        return _VARYING_NUMBER.sub(number, without_ports(title))
    if kind == "player":
        return " ".join(re.findall(r"\w+", title.casefold()))
    return without_ports(title)


def without_ports(text: str) -> str:
    """Loopback ports are picked anew for each run, so they must not tell two runs apart."""
    return _LOOPBACK_PORT.sub(r"\1", text)
