"""A fault in the game, and the names that it goes by."""

import re
from collections.abc import Iterable
from typing import NamedTuple, get_args

from msgspec import Struct

from runtally.journal.events import Action, Severity, StackFrame
from runtally.projections.play._identity import finding_id

SEVERITIES: tuple[Severity, ...] = get_args(Severity)

_REQUEST = re.compile(r"A request for (\S+) (got status \d+|failed \(.*\))\.")
_IN_A_FOLDER = re.compile(r"((?:https?://[^/]+)?/[^/].*/)[^/]+")


class Related(Struct, frozen=True):
    """Another sign of the same cause."""

    id: str
    kind: str
    title: str


class Finding(Struct, frozen=True, kw_only=True):
    """`step`, `events` and `frames` are in the first of `runs`.

    `actions` lead to the fault from a load, with that run's `seed`. `confirmed` says whether they
    showed it again when they were replayed, and is None if that was not tried. `known` is true of a
    finding that a baseline lists. Unless it is `complete`, that run has lost lines, and its step
    and actions may be wrong. In a shared world, the runs in `shared_with` had a part in it too.
    """

    id: str
    kind: str
    title: str
    severity: Severity
    runs: tuple[str, ...]
    step: int
    events: tuple[int, ...] = ()
    frames: tuple[str, ...] = ()
    actions: tuple[Action, ...] = ()
    comments: tuple[str, ...] = ()
    stack: tuple[StackFrame, ...] = ()
    related: tuple[Related, ...] = ()
    seed: int | None = None
    confirmed: bool | None = None
    known: bool = False
    complete: bool = True
    shared_with: tuple[str, ...] = ()

    @property
    def aliases(self) -> set[str]:
        """Its id, the id that it has in a journal with no stacks, and its folder's id."""
        titles = filter(None, (self.title, folder_title(self)))
        return {self.id, *(finding_id(self.kind, title) for title in titles)}

    @property
    def signs(self) -> tuple[Related, ...]:
        return Related(self.id, self.kind, self.title), *self.related

    def is_among(self, others: Iterable["Finding"]) -> bool:
        """Whether another run found this fault too."""
        return any(
            other.id in self.aliases or self.id in other.aliases | {s.id for s in other.related}
            for other in others
        )


class FailedRequest(NamedTuple):
    address: str
    how: str


def failed_request(finding: Finding) -> FailedRequest | None:
    found = _REQUEST.fullmatch(finding.title) if finding.kind == "network" else None
    return FailedRequest(*found.groups()) if found else None


def folder_title(finding: Finding) -> str | None:
    """For a failed request, the title of the finding that stands for all those in its folder."""
    request = failed_request(finding)
    folder = request and _IN_A_FOLDER.fullmatch(request.address)
    return f"Requests in {folder[1]} {request.how}." if request and folder else None


def ranked(found: Iterable[Finding]) -> list[Finding]:
    return sorted(
        found, key=lambda f: (SEVERITIES.index(f.severity), -len(f.runs), f.step, f.title)
    )


def worst(*severities: Severity) -> Severity:
    return min(severities, key=SEVERITIES.index)
