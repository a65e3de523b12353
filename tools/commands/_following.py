"""Following admissions at a host: their progress, and then their reports."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from runtally.drivers.host_client import (
    Host,
    download,
    has_download,
    is_under_way,
    poll,
    wait,
    what_happened,
)
from runtally.drivers.prices import load_rates
from runtally.journal import DamagedJournal, Journal, RuntallyError
from runtally.projections.admissions import Admission, status
from runtally.projections.play import Report
from runtally.tools.commands._report_files import save_report
from runtally.tools.output import warn
from runtally.tools.views.hosted import progress_line
from runtally.tools.views.terminal import show

Saved = tuple[Report, str]


def refresh(journal: Journal, host: Host, admissions: Iterable[Admission]) -> None:
    for admission in admissions:
        if is_under_way(admission, host):
            poll(journal, host, admission)


def follow(journal: Journal, host: Host, admission: Admission) -> tuple[Admission, Saved | None]:
    """Wait for the end and the settlement. Also give the report, if this brought it home.

    No error here may exit as a refusal or as bad input would, or the run would be bought again.
    """
    where = f"--host {host.url} --game {host.game}"
    paid = f"The run is paid for; follow it with `runtally hosted status --wait {where}`."
    try:
        return _follow(journal, host, admission)
    except RuntallyError as error:
        kind = DamagedJournal if isinstance(error, DamagedJournal) else RuntallyError
        raise kind(f"{what_happened(error)} {paid}", code=error.code) from error
    except OSError as error:
        said = f"Cannot use {error.filename or 'a file'}: {error.strerror}."
        raise RuntallyError(f"{said} {paid}", code="file_error") from error
    except KeyboardInterrupt:
        warn(paid)
        raise


def _follow(journal: Journal, host: Host, admission: Admission) -> tuple[Admission, Saved | None]:
    if is_under_way(admission, host):
        admission = wait(journal, host, admission, _progress())
    if not has_download(admission):
        return admission, None
    admission, report, agrees = download(journal, host, admission, load_rates(None))
    if not agrees:
        warn("warning: the host's report lists other findings than its journal shows.")
    return admission, (report, save_report(journal, report))


def _progress() -> Callable[[Admission], None]:
    shown: set[str | None] = set()

    def on_poll(admission: Admission) -> None:
        now = status(admission, datetime.now(UTC))
        if now.phase not in shown:
            shown.add(now.phase)
            show(progress_line(now), stderr=True)

    return on_poll
