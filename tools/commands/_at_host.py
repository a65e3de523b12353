"""What `build` and `hosted` share: reaching a host, consent to pay it, and following a run."""

import os
import sys
from datetime import UTC, datetime

import click

from runtally.drivers import host_client
from runtally.drivers.host_client import Host
from runtally.drivers.prices import load_rates
from runtally.journal import DamagedJournal, Journal, Refused, RuntallyError
from runtally.journal.events import Consent
from runtally.projections.admissions import Admission, HostedStatus, status
from runtally.projections.play import Report
from runtally.tools.commands._report_files import save_report
from runtally.tools.output import warn
from runtally.tools.views.hosted import progress_line
from runtally.tools.views.terminal import show


def connect(url: str | None, game: str | None) -> Host:
    if url is None or game is None:
        raise click.UsageError("Give both --host and --game.")
    return Host(url, game, os.environ)


def ask_consent(question: str, yes: bool) -> Consent:
    if yes:
        return "flag"
    if not (sys.stdin and sys.stdin.isatty()):
        raise Refused(
            "Nothing was charged, because there is no terminal to ask at and piped input is not "
            "consent. Pass --yes to agree.",
            code="no_consent",
        )
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise RuntallyError("Declined. Nothing was charged.", code="declined")
    return "terminal"


def status_now(admission: Admission) -> HostedStatus:
    return status(admission, datetime.now(UTC))


def refreshed_runs(journal: Journal, host: Host) -> list[Admission]:
    """Ask the host about all that is under way, and give this journal's runs there."""
    for admission in host_client.admissions_at(journal, host):
        if host_client.is_under_way(admission, host):
            host_client.poll(journal, host, admission)
    return [each for each in host_client.admissions_at(journal, host) if each.is_run]


def follow(
    journal: Journal, host: Host, admission: Admission
) -> tuple[Admission, tuple[Report, str] | None]:
    """Wait until the run has ended and is settled. If it was downloaded now, also give its report
    and the report's path.

    No error here may exit as a refusal or as bad input would, or the run would be bought again.
    """
    where = f"--host {host.url} --game {host.game}"
    paid = f"The run is paid for; follow it with `runtally hosted status --wait {where}`."
    phases: set[str | None] = set()

    def show_new_phase(polled: Admission) -> None:
        now = status_now(polled)
        if now.phase not in phases:
            phases.add(now.phase)
            show(progress_line(now), stderr=True)

    try:
        if host_client.is_under_way(admission, host):
            admission = host_client.wait(journal, host, admission, show_new_phase)
        if not host_client.has_download(admission):
            return admission, None
        admission, report, agrees = host_client.download(journal, host, admission, load_rates(None))
        if not agrees:
            warn("warning: the host's report lists other findings than its journal shows.")
        return admission, (report, save_report(journal, report))
    except RuntallyError as error:
        kind = DamagedJournal if isinstance(error, DamagedJournal) else RuntallyError
        raise kind(f"{host_client.what_happened(error)} {paid}", code=error.code) from error
    except OSError as error:
        cause = f"Cannot use {error.filename or 'a file'}: {error.strerror}."
        raise RuntallyError(f"{cause} {paid}", code="file_error") from error
    except KeyboardInterrupt:
        warn(paid)
        raise
