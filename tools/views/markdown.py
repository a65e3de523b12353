"""A report as Markdown, and saving it beside the journal, where CI can pick it up.

Text from a game or a model stays text. `runtally report` can make the files again.
"""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import asdict

from runtally.journal import Journal
from runtally.projections.money import cost_words
from runtally.projections.play import Finding, Report, RunReport, action_words
from runtally.projections.replay import ending_words
from runtally.projections.wording import counted
from runtally.tools.output import inert, to_json
from runtally.tools.paths import shortest

MAX_STEPS = 8
MAX_NOTES = 20
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#!@]|\$(?!\d)|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= |$)")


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
    if report.untested:
        yield f"**Nothing was played in {', '.join(map(_text, report.untested))}.**"
    if not report.findings and (actions or not report.untested):
        yield "No fault in the game was found."
    for number, finding in enumerate(report.findings, 1):
        yield from _finding(number, finding, len(report.runs), evidence)
    if report.comparison:
        yield "## Controllers compared"
        yield "\n".join(f"| {' | '.join(cells)} |" for cells in _comparison(report))
    yield "## Players"
    for run in report.runs:
        yield from _player(run)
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
    seen = f" Seen in {len(finding.runs)} of {runs} runs." if runs > 1 else ""
    names = ("before", "after") if len(finding.frames) > 1 else ("frame",)
    frames = [f"[{n}]({evidence}/{frame})" for n, frame in zip(names, finding.frames, strict=False)]
    events = ", ".join(map(str, finding.events[:MAX_STEPS]))
    links = f"; {', '.join(frames)}" if frames else ""
    yield f"Evidence: run {run}, event {events}{links}.{seen}"
    if not finding.actions:
        yield "It happens as the game loads."
        return
    skipped = max(len(finding.actions) - MAX_STEPS, 0)
    after = f", after {counted(skipped, 'earlier action')}" if skipped else ""
    yield f"To reproduce it{after}:"
    numbered = enumerate(finding.actions[skipped:], skipped + 1)
    yield "\n".join(f"{n}. {_text(action_words(action))}" for n, action in numbered)
    if re.fullmatch(r"[\w.-]+", finding.runs[0]):
        yield f"As a script: `runtally replay {finding.runs[0]} --actions --to {finding.events[0]}`"


def _player(run: RunReport) -> Iterator[str]:
    yield f"### {_text(run.persona or run.run_id)} ({_text(run.controller or 'unknown')})"
    lines = [
        f"{counted(run.actions, 'action')}, of which {run.changed} changed something",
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
    return _MARKUP.sub(r"\\\g<0>", inert(words).strip())


def save_report(journal: Journal, report: Report) -> str:
    """Write the Markdown and the JSON, and return the path of the Markdown."""
    journal.store_file(f"reports/{report.id}.json", [f"{to_json(asdict(report))}\n".encode()])
    markdown = report_markdown(report, "../evidence").encode()
    return shortest(journal.store_file(f"reports/{report.id}.md", [markdown]))
