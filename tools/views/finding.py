"""A finding in plain words, as every kind of report gives it."""

import re
from collections.abc import Iterator

from runtally.journal.events import StackFrame
from runtally.projections.play import Finding, action_words, why_unplayable
from runtally.projections.wording import counted
from runtally.tools.output import inert

MAX_STEPS = 8
MAX_RELATED = 5
LOST_LINES = "Its run has lost lines, so its step and actions may be wrong."


def replay_words(finding: Finding) -> str:
    if finding.confirmed:
        return f"Confirmed by replay{' with every player' if finding.shared_with else ''}."
    if finding.confirmed is False:
        return "It did not recur when its steps were replayed."
    missing = "no replay of it was finished" if finding.complete else "no replay of it can be read"
    if finding.shared_with and finding.complete:
        missing = "no replay with every player showed it, which proves nothing on a live server"
    return f"Not confirmed: {why_unplayable(finding, finding.actions) or missing}."


def steps_heading(finding: Finding) -> str:
    doubt = "" if finding.complete else f"{LOST_LINES} "
    skipped = max(len(finding.actions) - MAX_STEPS, 0)
    if finding.shared_with:
        others = counted(len(finding.shared_with), "other player")
        own = f"Its own {'last ' if skipped else ''}steps:" if finding.actions else "It took none."
        return f"{doubt}Its player shared the game with {others}, whose steps count too. {own}"
    if not finding.actions:
        return f"{doubt}It happens as the game loads."
    seed = "" if finding.seed is None else f" with --seed {finding.seed}"
    after = f", after {counted(skipped, 'earlier action')}" if skipped else ""
    return f"{doubt}To reproduce it{seed}{after}:"


def last_steps(finding: Finding) -> list[tuple[int, str]]:
    return list(enumerate(map(action_words, finding.actions), 1))[-MAX_STEPS:]


def related_words(finding: Finding) -> list[str]:
    more = len(finding.related) - MAX_RELATED
    titles = [sign.title for sign in finding.related[:MAX_RELATED]]
    return [*titles, f"and {more} more"] if more > 0 else titles


def frame_words(frame: StackFrame) -> str:
    place = ":".join(str(part) for part in (frame.file, frame.line, frame.column) if part)
    words = f"at {frame.function} ({place})" if frame.function else f"at {place}"
    return f"{words}: {frame.code}" if frame.code else words


def reproduce_command(finding: Finding) -> str | None:
    playable = finding.complete and not why_unplayable(finding, finding.actions)
    return f"runtally reproduce {finding.id} TARGET" if playable else None


def finding_text(finding: Finding) -> str:
    """All but its title, on lines that any program can show."""
    return "\n".join(map(plain, _lines(finding)))


def plain(text: str) -> str:
    """One line, without the two further characters that XML cannot hold."""
    return re.sub("[\ufffe\uffff]", "\ufffd", inert(text))


def _lines(finding: Finding) -> Iterator[str]:
    yield from (f"  {frame_words(frame)}" for frame in finding.stack)
    yield from (f"Same cause: {words}" for words in related_words(finding))
    yield from (f"The player said: {comment}" for comment in finding.comments)
    yield steps_heading(finding)
    yield from (f"  {number}. {words}" for number, words in last_steps(finding))
    yield replay_words(finding)
    if command := reproduce_command(finding):
        yield f"To check a build: {command}"
