"""What playing a run's actions again shows: whether a fault came back, and how soon."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from runtally.journal import MARK, Entry
from runtally.journal.events import Action, NoteAdded, Recurrence, ReplayEnded, ReplayStarted, Type
from runtally.projections.play._finding import Finding, failed_request
from runtally.projections.play._findings import UNUSABLE, sightings
from runtally.projections.play._identity import symptom
from runtally.projections.play._steps import DRIVER_FAULTS, Step, is_loss, script

Actions = tuple[Action, ...]

# Fewer steps would show these in a sound game too: any expectation fails if nothing led up to it.
_NEED_THEIR_STEPS = (*UNUSABLE, "expect")
_CODE_FILES = (".js", ".mjs", ".wasm")


def why_unplayable(finding: Finding, actions: Iterable[Action]) -> str | None:
    """Why no replay of these actions could show the finding."""
    if finding.kind in ("player", "dead_end"):
        return "it is a player's judgement, which a replay cannot make"
    if types_a_password(actions):
        return "a step types a password, which the journal does not keep"
    return None


def types_a_password(moves: Iterable[object]) -> bool:
    return any(isinstance(move, Type) and MARK in move.text for move in moves)


def can_shrink(finding: Finding) -> bool:
    return finding.kind not in _NEED_THEIR_STEPS


def obstacle(step: Step, original: Iterable[Step]) -> str | None:
    """Why a replayed step could not be played. A control may be as unusable as in the run."""
    if not (step.ended and (fault := step.ended.fault) in (*DRIVER_FAULTS, *UNUSABLE)):
        return None
    if fault in UNUSABLE and any(
        s.again == step.again and s.ended and s.ended.fault == fault for s in original
    ):
        return None
    why = (step.ended.detail or fault or "").rstrip(".")
    return f"step {step.number} could not {step.words}: {why}"


def recurrences(found: Iterable[Finding], replayed: Sequence[Step]) -> tuple[Recurrence, ...]:
    first: dict[str, int] = {}
    for seen in sorted(sightings("", replayed)[0], key=lambda seen: -seen.step):
        first |= dict.fromkeys(seen.aliases, len(seen.actions))
    return tuple(Recurrence(finding_id=f.id, steps=first[f.id]) for f in found if f.id in first)


def with_replays(
    found: Iterable[Finding], played: Sequence[Step], entries: Iterable[Entry]
) -> list[Finding]:
    """Each finding with the shortest actions that showed it again."""
    replays = list(_replays(played, entries))
    return [_replayed(finding, replays) for finding in found]


def size(actions: Actions) -> tuple[int, int]:
    """Fewer steps are shorter, and after that fewer inputs in their bursts."""
    return len(actions), sum(len(getattr(action, "inputs", "").split()) for action in actions)


def _replays(
    played: Sequence[Step], entries: Iterable[Entry]
) -> Iterator[tuple[Actions, ReplayEnded]]:
    own = {step.number: action for step in played if (action := step.again)}
    # Across a loss, an end may be another replay's.
    marks = (e for e in entries if isinstance(e, ReplayStarted | ReplayEnded) or is_loss(e))
    for started, ended in pairwise(marks):
        if isinstance(started, ReplayStarted) and isinstance(ended, ReplayEnded):
            actions = [own.get(a) if isinstance(a, int) else a for a in started.actions]
            if None not in actions:  # A damaged stream may have lost a step.
                yield tuple(filter(None, actions)), ended


def _replayed(finding: Finding, replays: Iterable[tuple[Actions, ReplayEnded]]) -> Finding:
    if finding.shared_with:  # A miss proves nothing: the players may not have met as before.
        again = any(r.finding_id == finding.id for _, ended in replays for r in ended.recurred)
        return replace(finding, confirmed=again or None)
    ways, missed = [], False
    for actions, ended in replays:
        whole = actions[: len(finding.actions)] == finding.actions
        if whole or can_shrink(finding):
            ways += [actions[: r.steps] for r in ended.recurred if r.finding_id == finding.id]
        missed |= whole and ended.outcome in ("played", "blocked")
    if ways:
        return replace(finding, actions=min(ways, key=size), confirmed=True)
    tried = missed and not why_unplayable(finding, finding.actions)
    return replace(finding, confirmed=False) if tried else finding


class Reproduction(Struct, frozen=True):
    """Whether a finding is in a build. `detail` says what was seen, or why nobody can tell."""

    result: Literal["present", "gone", "unknown"]
    detail: str | None = None


def reproduction(
    finding: Finding, original: Sequence[Step], replayed: Sequence[Step], stopped: str | None
) -> Reproduction:
    """`stopped` is why the replay ended early, if it did. In doubt, a fault is never gone."""
    before, now = sightings("", original)[0], sightings("", replayed)[0]
    signs = [sign for sign in finding.signs if sign.kind == finding.kind]
    others = {seen.id for seen in before} - {sign.id for sign in signs}
    # A fix that does not work changes the line, and so the id, but leaves the message.
    symptoms = {symptom(sign.kind, sign.title) for sign in signs}
    for seen in now:
        alike = seen.id not in others and symptom(seen.kind, seen.title) in symptoms
        if alike or finding.id in seen.aliases:
            return Reproduction("present", seen.title)
    doubts = [obstacle(step, original) for step in replayed]
    doubts += _excused(finding, replayed)
    doubts += [
        f"a new fault may have kept the steps from reaching it: {seen.title}"
        for seen in now
        if seen.step < max(len(finding.actions), 1) and _stops_code(seen)
        if not seen.is_among(before)
    ]
    doubts.append(stopped)
    if _went_unheard(finding, original, replayed):
        doubts.append("the game answered none of the steps, though it did in the finding's run")
    if finding.confirmed is False:
        doubts.append("it did not recur in the build where it was found either")
    doubt = next(filter(None, doubts), None)
    return Reproduction("unknown", doubt) if doubt else Reproduction("gone")


def _excused(finding: Finding, replayed: Iterable[Step]) -> list[str]:
    """Offline, the driver may lay this very error on a script that it blocked."""
    notes = (note for step in replayed for note in step.aftermath if isinstance(note, NoteAdded))
    texts = (note.text for note in notes if note.source == "driver")
    return [text for text in texts if f": {text.partition(', ')[0]}" in finding.title]


def _went_unheard(finding: Finding, original: Sequence[Step], replayed: Sequence[Step]) -> bool:
    """Keys and points can be played on any page. But a fix may make a lone input do nothing."""
    then = (s for s in original if s.number == finding.step or s.again in finding.actions)
    now = [step for step in replayed if step.is_input]
    answered = any(step.is_input and step.changed for step in then)
    return answered and max(size(tuple(script(now)))) > 1 and not any(s.changed for s in now)


def _stops_code(finding: Finding) -> bool:
    request = failed_request(finding)
    return finding.severity != "minor" or bool(request and request.address.endswith(_CODE_FILES))
