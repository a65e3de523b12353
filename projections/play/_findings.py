"""The game's faults, each once, with its evidence and the actions that lead to it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal.events import Action, Claim, Click, Event, NoteAdded, Severity
from runtally.projections.play._steps import Step, script

SEVERITIES: tuple[Severity, ...] = get_args(Severity)

_CONTROL_ROLES = ("button", "link", "checkbox", "switch", "menuitem", "clickable")
_UNUSABLE = {
    "disabled": "is disabled",
    "hidden": "is hidden",
    "not_editable": "cannot be typed into",
    "covered": "is covered by something else",
}
_VARYING_NUMBER = re.compile(r"(?<![\w:/.])\d+(?:\.\d+)?")  # not a line, or part of a name
_LOOPBACK_PORT = re.compile(r"(localhost|127\.0\.0\.1|\[::1\]):\d+")


class Finding(Struct, frozen=True):
    """`events` and `frames` are in the first of `runs`, and `actions` lead there from a load."""

    kind: str
    title: str
    severity: Severity
    runs: tuple[str, ...]
    step: int
    events: tuple[int, ...]
    frames: tuple[str, ...]
    actions: tuple[Action, ...]
    comments: tuple[str, ...] = ()

    @property
    def identity(self) -> tuple[str, str]:
        """What makes two findings the same fault, in one run or in two."""
        return self.kind, gist(self.kind, self.title)


class Dropped(Struct, frozen=True):
    run: str
    title: str
    reason: str


def findings(
    run_id: str, played: Sequence[Step], claims: Iterable[Claim] = ()
) -> tuple[list[Finding], list[Dropped]]:
    """What the journal shows by itself, with the model's claims added where they cite it."""
    found: dict[tuple[str, str], Finding] = {}
    worked = {(step.ended.label, step.again) for step in played if step.ended and _had_effect(step)}
    notes = [note for step in played for note in step.aftermath if isinstance(note, NoteAdded)]
    failed_requests = {note.seq for note in notes if note.source == "network"}

    def add(index: int, kind: str, title: str, severity: Severity, cited: Iterable[int]) -> None:
        step = played[index]
        finding = Finding(kind, title, severity, (run_id,), step.number, (), (), ())
        if finding.identity not in found:
            frames = _frames(played[: index + 1])
            actions = tuple(script(played[: index + 1]))
            found[finding.identity] = replace(finding, frames=frames, actions=actions)
        first = found[finding.identity]
        found[finding.identity] = replace(first, events=tuple(sorted({*first.events, *cited})))

    def judge(index: int, title: str, severity: Severity, cited: set[int]) -> None:
        """A player's word on a fault that is already found adds to it, and is not a second one."""
        # A failed request is the same fault only if the player cites nothing else.
        fitting = (f for f in found.values() if cited & set(f.events))
        known = next((f for f in fitting if f.kind != "network" or cited <= failed_requests), None)
        if known is None:
            add(index, "player", title, severity, cited)
            return
        # A failed request says nothing of how much the player lost by it.
        severity = "minor" if known.kind == "network" else _worst(known.severity, severity)
        comments = tuple(dict.fromkeys((*known.comments, title)))
        found[known.identity] = replace(known, severity=severity, comments=comments)

    for index, step in enumerate(played):
        for kind, title, severity, event in _faults(step, worked):
            add(index, kind, title, severity, [event.seq])
        for note in step.aftermath:
            if isinstance(note, NoteAdded) and note.source == "controller" and note.severity:
                # It speaks of the action, and not of whatever the page logged meanwhile.
                cited = {event.seq for event in (step.ended, note) if event}
                judge(index, note.text, note.severity, cited)

    places = {event.seq: index for index, step in enumerate(played) for event in _events(step)}
    dropped = []
    for claim in claims:
        if cited := places.keys() & set(claim.evidence):
            judge(places[max(cited)], claim.title, claim.severity, cited)
        else:
            dropped.append(Dropped(run_id, claim.title, "it cites no event of this run"))
    return ranked(found.values()), dropped


def merged(groups: Iterable[Iterable[Finding]]) -> list[Finding]:
    """Several runs' findings as one list. Each keeps the evidence with the shortest way there."""
    same: dict[tuple[str, str], list[Finding]] = {}
    for finding in (finding for group in groups for finding in group):
        same.setdefault(finding.identity, []).append(finding)
    return ranked(_merge(sorted(f, key=lambda f: (len(f.actions), f.runs))) for f in same.values())


def ranked(found: Iterable[Finding]) -> list[Finding]:
    return sorted(
        found, key=lambda f: (SEVERITIES.index(f.severity), -len(f.runs), f.step, f.title)
    )


def gist(kind: str, title: str) -> str:
    """A fault's words, without what differs from one sighting to the next."""
    if kind in ("console", "exception"):
        return _VARYING_NUMBER.sub("0", without_ports(title))
    if kind == "player":
        return " ".join(re.findall(r"\w+", title.casefold()))
    return without_ports(title)


def without_ports(text: str) -> str:
    """Loopback ports are picked anew for each run, so they must not tell two runs apart."""
    return _LOOPBACK_PORT.sub(r"\1", text)


def _merge(same: Sequence[Finding]) -> Finding:
    return replace(
        same[0],
        severity=_worst(*(finding.severity for finding in same)),
        runs=tuple(run for finding in same for run in finding.runs),
        comments=tuple(dict.fromkeys(text for finding in same for text in finding.comments)),
    )


def _faults(
    step: Step, worked: set[tuple[str | None, Action | None]]
) -> Iterator[tuple[str, str, Severity, Event]]:
    for note in step.aftermath:
        if isinstance(note, NoteAdded) and note.severity and note.source != "controller":
            yield note.source, note.text, note.severity, note
    if not (step.started and (ended := step.ended) and ended.label):
        return
    if (ended.label, step.again) in worked:
        return
    if ended.fault in _UNUSABLE:
        yield ended.fault, f'"{ended.label}" {_UNUSABLE[ended.fault]}', "minor", ended
    elif (
        isinstance(step.started.action, Click) and ended.role in _CONTROL_ROLES and not ended.fault
    ):
        yield "dead_control", f'Clicking "{ended.label}" does nothing', "minor", ended


def _had_effect(step: Step) -> bool:
    automatic = (getattr(event, "source", None) != "controller" for event in step.aftermath)
    return bool(
        step.ended
        and not step.ended.fault
        and (step.ended.changed or step.ended.detail or any(automatic))
    )


def _events(step: Step) -> list[Event]:
    return [event for event in (step.started, step.ended, step.screen, *step.aftermath) if event]


def _frames(played: Sequence[Step]) -> tuple[str, ...]:
    """The screen before the last step and after it."""
    frames = (step.screen.frame for step in played[-2:] if step.screen)
    return tuple(dict.fromkeys(frame for frame in frames if frame))


def _worst(*severities: Severity) -> Severity:
    return min(severities, key=SEVERITIES.index)
