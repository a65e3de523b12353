"""Following admissions at a host: their progress, and then their reports."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from runtally.drivers.hosted._download import download, has_download
from runtally.drivers.hosted._host import Host
from runtally.drivers.hosted._polls import is_under_way, poll, wait
from runtally.drivers.prices._rate_file import load_rates
from runtally.journal import Journal
from runtally.projections._hosted._admission import Admission
from runtally.projections._hosted._status import status
from runtally.projections._play._report import Report
from runtally.tools._output import warn
from runtally.tools._render._hosted import progress_line
from runtally.tools._render._terminal import show
from runtally.tools._report_files import save_report

Saved = tuple[Report, str]


def refresh(journal: Journal, host: Host, admissions: Iterable[Admission]) -> None:
    for admission in admissions:
        if is_under_way(admission, host):
            poll(journal, host, admission)


def follow(journal: Journal, host: Host, admission: Admission) -> tuple[Admission, Saved | None]:
    """Wait for the end and the settlement. Also give the report, if this brought it home."""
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
