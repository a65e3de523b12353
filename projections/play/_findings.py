"""The faults that a run's steps show, each with its evidence and the actions that lead to it."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal.events import Action, Claim, Click, Event, Expect, NoteAdded, Severity, Wait
from runtally.projections.play._finding import Finding, ranked, worst
from runtally.projections.play._identity import finding_id
from runtally.projections.play._steps import Step, script

_CONTROL_ROLES = ("button", "link", "checkbox", "switch", "menuitem", "clickable")
UNUSABLE = {
    "disabled": "is disabled",
    "hidden": "is hidden",
    "not_editable": "cannot be typed into",
    "covered": "is covered by something else",
}


class Dropped(Struct, frozen=True):
    run: str
    title: str
    reason: str


def sightings(
    run_id: str, played: Sequence[Step], claims: Iterable[Claim] = ()
) -> tuple[list[Finding], list[Dropped]]:
    """What the journal shows by itself, with the model's claims added where they cite it."""
    found: dict[str, Finding] = {}
    worked = {(step.ended.label, step.again) for step in played if step.ended and _had_effect(step)}
    notes = [note for step in played for note in step.aftermath if isinstance(note, NoteAdded)]
    events = {event.seq: event for step in played for event in step.known}
    failed_requests = {note.seq for note in notes if note.source == "network"}

    def add(index: int, kind: str, title: str, severity: Severity, *cited: Event) -> None:
        stack = cited[0].stack if isinstance(cited[0], NoteAdded) else ()
        name = finding_id(kind, title, stack)
        first = found.get(name) or Finding(
            id=name,
            kind=kind,
            title=title,
            severity=severity,
            runs=(run_id,),
            step=played[index].number,
            frames=_frames(played[: index + 1]),
            actions=tuple(script(played[: index + 1])),
            stack=stack,
        )
        numbers = {*first.events, *(event.seq for event in cited)}
        found[name] = replace(first, events=tuple(sorted(numbers)))

    def judge(index: int, title: str, severity: Severity, cited: set[int]) -> None:
        """A player's word on a fault that is already found adds to it, and is not a second one."""
        # A failed request is the same fault only if the player cites nothing else.
        fitting = (f for f in found.values() if cited & set(f.events))
        known = next((f for f in fitting if f.kind != "network" or cited <= failed_requests), None)
        if known is None:
            add(index, "player", title, severity, *(events[seq] for seq in cited))
            return
        # A failed request says nothing of how much the player lost by it.
        severity = "minor" if known.kind == "network" else worst(known.severity, severity)
        comments = tuple(dict.fromkeys((*known.comments, title)))
        found[known.id] = replace(known, severity=severity, comments=comments)

    for index, step in enumerate(played):
        for kind, title, severity, event in _faults(step, worked):
            if not (kind == "hidden" and index and _was_leaving(played[index - 1], step)):
                add(index, kind, title, severity, event)
        for note in step.aftermath:
            if isinstance(note, NoteAdded) and note.source == "controller" and note.severity:
                # It speaks of the action, and not of whatever the page logged meanwhile.
                cited = {event.seq for event in (step.ended, note) if event}
                judge(index, note.text, note.severity, cited)

    places = {event.seq: index for index, step in enumerate(played) for event in step.known}
    dropped = []
    for claim in claims:
        if cited := places.keys() & set(claim.evidence):
            judge(places[max(cited)], claim.title, claim.severity, cited)
        else:
            dropped.append(Dropped(run_id, claim.title, "it cites no event of this run"))
    return ranked(found.values()), dropped


def _faults(
    step: Step, worked: set[tuple[str | None, Action | None]]
) -> Iterator[tuple[str, str, Severity, Event]]:
    for note in step.aftermath:
        if not isinstance(note, NoteAdded) or note.source == "controller":
            continue
        if note.severity and not (note.source == "refusal" and _may_follow_a_link(step)):
            yield note.source, note.text, note.severity, note
    if not (step.action and (ended := step.ended) and ended.label):
        return
    if ended.excused or (ended.label, step.again) in worked:
        return
    if ended.fault in UNUSABLE:
        yield ended.fault, f'"{ended.label}" {UNUSABLE[ended.fault]}', "minor", ended
    elif _is_plain_click(step.action) and ended.role in _CONTROL_ROLES and not ended.fault:
        yield "dead_control", f'Clicking "{ended.label}" does nothing', "minor", ended


def _was_leaving(before: Step, step: Step) -> bool:
    """A menu that slides or fades away can be seen at one look, and be gone by the click."""
    if not (before.screen and step.screen and step.ended and (label := step.ended.label)):
        return False
    seen, left = (
        {line for line in screen.text.splitlines() if label in line}
        for screen in (before.screen, step.screen)
    )
    return bool(seen - left)


def _is_plain_click(action: Action) -> bool:
    return isinstance(action, Click) and action.button == "left" and action.count == 1


def _may_follow_a_link(step: Step) -> bool:
    """A game is at fault only if it leaves its site while the player does nothing."""
    return bool(step.number and not isinstance(step.action, Wait | Expect))


def _had_effect(step: Step) -> bool:
    automatic = (getattr(event, "source", None) != "controller" for event in step.aftermath)
    return bool(
        step.ended
        and not step.ended.fault
        and (step.ended.changed or step.ended.detail or any(automatic))
    )


def _frames(played: Sequence[Step]) -> tuple[str, ...]:
    """The screen before the last step and after it."""
    frames = (step.screen.frame for step in played[-2:] if step.screen)
    return tuple(dict.fromkeys(frame for frame in frames if frame))
