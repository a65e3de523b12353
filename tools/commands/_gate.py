"""What `play` and `report` offer a CI job: a verdict, a baseline, and files for its tools."""

from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from runtally.drivers.reading import read_baseline
from runtally.journal import WriteFailed
from runtally.journal.events import Severity
from runtally.projections.play import SEVERITIES, Report
from runtally.projections.wording import counted
from runtally.tools.options import FILE, Command
from runtally.tools.output import Result
from runtally.tools.views.junit import junit_xml
from runtally.tools.views.sarif import sarif_json


@dataclass(frozen=True)
class Gate:
    fail_on: Severity | None
    baseline: frozenset[str] | None
    junit: Path | None
    sarif: Path | None

    def marked(self, report: Report) -> Report:
        return report.against(self.baseline or frozenset())

    def fails(self, report: Report) -> bool:
        return bool(self.fail_on and report.fails(self.fail_on))

    def messages(self, report: Report) -> list[str]:
        said = [
            f"warning: {run} tested nothing: {why}." for run, why in report.why_untested.items()
        ]
        if self.fail_on:
            broken = report.why_unfinished.items()
            said += (f"{run} did not finish: {why.rstrip('.')}." for run, why in broken)
        if self.fail_on and (failing := report.failing(self.fail_on)):
            count = counted(len(failing), "finding" if self.baseline is None else "new finding")
            said.append(f"--fail-on {self.fail_on}: {count}.")
        return said

    def write(self, report: Report, build: str) -> None:
        """`build` is where the game's files are, as far as that is known."""
        if self.junit:
            _save(self.junit, junit_xml(report, self.fail_on or SEVERITIES[-1]))
        if self.sarif:
            _save(self.sarif, sarif_json(report, Path(build), compared=self.baseline is not None))


def gate_options(command: Command) -> Command:
    """Gives the command `gate`. A baseline that cannot be read stops it before it plays."""

    @click.option(
        "--fail-on",
        type=click.Choice(SEVERITIES),
        help="Exit 1 on a finding at least this severe, or if a run broke off or tested nothing.",
    )
    @click.option("--baseline", type=FILE, help="Known findings, which --fail-on lets pass.")
    @click.option("--junit", type=FILE, help="Also write the findings here, as JUnit XML.")
    @click.option("--sarif", type=FILE, help="Also write the findings here, as SARIF 2.1.0.")
    @wraps(command)
    def with_gate(
        fail_on: Severity | None,
        baseline: Path | None,
        junit: Path | None,
        sarif: Path | None,
        **rest: Any,
    ) -> Result:
        files = [path.resolve() for path in (baseline, junit, sarif) if path]
        if len(set(files)) < len(files):
            raise click.UsageError("--baseline, --junit and --sarif each need a file of their own.")
        known = read_baseline(baseline) if baseline else None
        return command(gate=Gate(fail_on, known, junit, sarif), **rest)

    return with_gate


def _save(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        again = "`runtally report` can write it from the journal"
        raise WriteFailed(f"Cannot write {path}: {error.strerror}. {again}.") from error
