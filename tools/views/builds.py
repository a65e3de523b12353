"""Builds for the terminal: a ZIP's preflight, its upload, and the list at a host."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.filesize import decimal
from rich.progress import BarColumn, DownloadColumn

from runtally.drivers.builds import Preflight
from runtally.drivers.host_api import Profile
from runtally.journal.events import BuildState
from runtally.projections.money import cents_text
from runtally.projections.wording import counted, one_line
from runtally.tools.views.progress import progress_bar
from runtally.tools.views.terminal import Cell, facts, table, text

_TONES = {"ready": "good", "rejected": "bad"}


def preflight_view(checked: Preflight, profile: Profile | None = None) -> RenderableType:
    entries = counted(checked.entries, "entry", "entries")
    rows: list[tuple[Cell, Cell]] = [
        ("Size", f"{decimal(checked.size_bytes)}; {decimal(checked.unpacked_bytes)} unpacked"),
        ("Contents", f"{entries}, {counted(checked.depth, 'level')} deep"),
        ("Entry point", checked.entry_point or "none"),
        *(("Problem", text(problem, "bad")) for problem in checked.problems),
    ]
    if profile:
        rows.append(("Profile", profile.name))
        rows.append(("Hold", f"{cents_text(profile.hold_cents)}, returned after validation"))
    verdict = "cannot be played" if checked.problems else "passes the preflight"
    return Group(text(f"{checked.name} {verdict}", "bold"), facts(rows))


@contextmanager
def upload_bar(size_bytes: int) -> Iterator[Callable[[int], None]]:
    with progress_bar("  Uploading", BarColumn(), DownloadColumn()) as bar:
        task = bar.add_task("", total=size_bytes)
        yield lambda sent: bar.advance(task, sent)


def builds_view(builds: Sequence[BuildState]) -> RenderableType:
    if not builds:
        return text("No builds yet. Send one with `runtally build upload`.")
    rows = []
    for build in builds:
        state = text(build.state.replace("_", " "), _TONES.get(build.state, "plain"))
        hold = "returned" if build.hold_returned else f"{cents_text(build.hold_cents)} to return"
        expires = f"{build.expires_at:%Y-%m-%d}" if build.state == "ready" else ""
        rows.append((build.build_id, build.name, state, hold, expires))
    reasons = [(b.build_id, text(one_line(b.reason), "bad")) for b in builds if b.reason]
    shape = table(("=build", "file", "state", "hold", "=expires"), rows)
    return Group(shape, text(""), facts(reasons)) if reasons else shape
