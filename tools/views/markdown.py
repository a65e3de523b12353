"""A report as Markdown, and saving it beside the journal, where CI can pick it up.

Text from a game or a model stays text. `runtally report` can make the files again.
"""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import asdict

from runtally.journal import Journal
from runtally.projections.money import cost_words
from runtally.projections.play import Finding, Report, RunReport, reach_words
from runtally.projections.replay import ending_words
from runtally.projections.wording import counted
from runtally.tools.output import inert, to_json
from runtally.tools.paths import shortest
from runtally.tools.views.finding import (
    frame_words,
    last_steps,
    related_words,
    replay_words,
    reproduce_command,
    steps_heading,
)

MAX_EVENTS = 8
MAX_NOTES = 20
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#!@]|\$(?!\d)|:(?=//)|(?<=www)\.|^[-+=]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)]( |$))")


def report_markdown(report: Report, evidence: str) -> str:
    """`evidence` is the path from the Markdown file to the folder of frames."""
    return "\n\n".join(_blocks(report, evidence)) + "\n"


def _blocks(report: Report, evidence: str) -> Iterator[str]:
    yield f"# Playtest of {_text(report.subject or report.id)}"
    actions = sum(run.actions for run in report.runs)
    totals = (
        f"{counted(len(report.findings), 'finding')} from {counted(actions, 'action')} in "
        f"{counted(len(report.runs), 'run')}. Model cost: {cost_words(report.cost)}."
    )
    if report.simulated:
        totals += " The provider was simulated: no money moved."
    if not report.complete:
        totals += " **The journal is incomplete, so this report may be too.**"
    yield totals
    yield "## Findings"
    for name, why in report.why_untested.items():
        yield f"**{_text(name)} tested nothing: {why}.**"
    if not report.findings and any(not run.untested for run in report.runs):
        yield "No fault was found in the part of the game that was played."
    for number, finding in enumerate(report.findings, 1):
        yield from _finding(number, finding, len(report.runs), evidence)
    if report.comparison:
        yield "## Controllers compared"
        yield "\n".join(f"| {' | '.join(cells)} |" for cells in _comparison(report))
    yield "## Players"
    for run in report.runs:
        yield from _player(run)
    if report.refusals:
        yield "## Refused exits"
        yield _list(
            f"{_text(r.host)}, {counted(r.count, 'time')} from step {r.step} of {_text(r.run)}"
            for r in report.refusals
        )
    if report.driver_faults:
        yield "## The driver's faults, not the game's"
        yield _list(
            f"Step {t.step} of {_text(t.run)}: {_text(t.text)}" for t in report.driver_faults
        )
    if report.dropped:
        yield "## Dropped for lack of evidence"
        yield _list(f"{_text(item.title)} ({item.reason})" for item in report.dropped)


def _finding(number: int, finding: Finding, runs: int, evidence: str) -> Iterator[str]:
    run = _text(finding.runs[0])
    yield f"### {number}. {finding.severity.capitalize()}: {_text(finding.title)}"
    for comment in finding.comments:
        yield f"> {_text(comment)}"
    if finding.stack:
        yield "\n".join(f"    {inert(frame_words(frame))}" for frame in finding.stack)
    if finding.related:
        yield "From the same cause:"
        yield _list(map(_text, related_words(finding)))
    known = ", in the baseline" if finding.known else ""
    seen = f" Seen in {len(finding.runs)} of {runs} runs." if runs > 1 else ""
    names = ("before", "after") if len(finding.frames) > 1 else ("frame",)
    frames = [f"[{n}]({evidence}/{frame})" for n, frame in zip(names, finding.frames, strict=False)]
    events = ", ".join(map(str, finding.events[:MAX_EVENTS]))
    links = f"; {', '.join(frames)}" if frames else ""
    yield f"Id `{finding.id}`{known}. Evidence: run {run}, event {events}{links}.{seen}"
    yield steps_heading(finding)
    if finding.actions:
        yield "\n".join(f"{n}. {_text(words)}" for n, words in last_steps(finding))
    command = reproduce_command(finding)
    yield replay_words(finding) + (f" To check a build: `{command}`" if command else "")


def _player(run: RunReport) -> Iterator[str]:
    yield f"### {_text(run.persona or run.run_id)} ({_text(run.controller or 'unknown')})"
    lines = [
        f"{counted(run.actions, 'action')}, of which {run.changed} changed something",
        reach_words(run.reach) or "How much of the game's code ran was not measured",
        f"Ended: {_text(ending_words(run.ended, run.detail))}",
        f"Cost: {cost_words(run.cost)}",
    ]
    if run.written_by == "model":
        going_on = "would go on playing" if run.would_continue else "would not go on playing"
        scores = f"Fun {run.fun}/5, clarity {run.clarity}/5, frustration {run.frustration}/5"
        lines.append(f"{scores}; {going_on}")
    yield _list([*lines, *(f"Noted: {_text(note)}" for note in run.notes[:MAX_NOTES])])
    quote = "> " if run.written_by == "model" else ""
    yield f"\n{quote.strip()}\n".join(
        quote + _text(part) for part in re.split(r"\n\s*\n", run.words)
    )


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _comparison(report: Report) -> Iterator[list[str]]:
    yield ["Controller", "Actions", "Changed", "Findings", "Found only here", "Cost"]
    yield ["---"] * 6
    for row in report.comparison:
        counts = map(str, (row.actions, row.changed, row.findings))
        only_here = "; ".join(map(_text, row.only_here)) or "none"
        yield [_text(row.controller), *counts, only_here, cost_words(row.cost)]


def _text(words: str) -> str:
    return _LIST_NUMBER.sub(r"\g<0>\\", _MARKUP.sub(r"\\\g<0>", inert(words).strip()))


def save_report(journal: Journal, report: Report) -> str:
    """Write the Markdown and the JSON, and return the path of the Markdown."""
    journal.store_file(f"reports/{report.id}.json", [f"{to_json(asdict(report))}\n".encode()])
    markdown = report_markdown(report, "../evidence").encode()
    return shortest(journal.store_file(f"reports/{report.id}.md", [markdown]))
