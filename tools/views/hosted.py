"""Builds and hosted runs for the terminal: an upload, a quote, and how admissions stand."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.filesize import decimal
from rich.progress import BarColumn, DownloadColumn
from rich.text import Text

from runtally.drivers.builds import Preflight
from runtally.drivers.host_api import Profile
from runtally.drivers.host_client import ImportedAdmission
from runtally.journal.events import BuildState, HostQuote, QuoteLine
from runtally.projections.admissions import Admission, ControllerRow, HostedStatus
from runtally.projections.money import cents_text
from runtally.projections.play import Report
from runtally.projections.wording import counted, one_line, short_key
from runtally.tools.paths import next_command
from runtally.tools.views.post_mortem import findings_view
from runtally.tools.views.progress import progress_bar
from runtally.tools.views.terminal import Cell, facts, heading, indented, table, text, to_copy

_BUILD_TONES = {"ready": "good", "rejected": "bad"}
_PHASE_TONES = {"report-ready": "good", "failed": "bad", "canceled": "warning"}
_RESULTS = {"imported": "imported as unknown", "already_there": "already there"}


def preflight_view(checked: Preflight, profile: Profile | None = None) -> RenderableType:
    size, entries = decimal(checked.size_bytes), counted(checked.entries, "entry", "entries")
    rows: list[tuple[Cell, Cell]] = [("Size", size), ("Contents", entries)]
    if checked.unpacked_bytes is not None and checked.depth is not None:
        rows = [
            ("Size", f"{size}; {decimal(checked.unpacked_bytes)} unpacked"),
            ("Contents", f"{entries}, {counted(checked.depth, 'level')} deep"),
            ("Entry point", checked.entry_point or "none"),
        ]
    rows += [("Problem", text(problem, "bad")) for problem in checked.problems]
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
        state = text(build.state.replace("_", " "), _BUILD_TONES.get(build.state, "plain"))
        hold = "returned" if build.hold_returned else f"{cents_text(build.hold_cents)} to return"
        expires = f"{build.expires_at:%Y-%m-%d}" if build.state == "ready" else ""
        rows.append((build.build_id, build.name, state, hold, expires))
    reasons = [(b.build_id, text(one_line(b.reason), "bad")) for b in builds if b.reason]
    shape = table(("=build", "file", "state", "hold", "=expires"), rows)
    return Group(shape, text(""), facts(reasons)) if reasons else shape


def quote_view(quote: HostQuote, subject: str) -> RenderableType:
    lines = ((line.controller, _line_words(line), cents_text(line.cents)) for line in quote.lines)
    minimum = cents_text(quote.minimum_balance_cents)
    rows = [
        ("Total", cents_text(quote.total_cents)),
        ("Reserved", cents_text(quote.reserved_cents)),
        ("Due now", f"{cents_text(quote.due_cents)}; the wallet needs {minimum}"),
        ("Refunds", quote.refund_terms),
        ("Versions", f"prices {quote.price_version}, policy {quote.policy_version}"),
        ("Expires", f"{quote.expires_at:%Y-%m-%d %H:%M:%S %Z}"),
    ]
    return Group(
        text(f"Quote for {subject}: up to {counted(quote.order.steps, 'step')}", "bold"),
        table(("controller", "for", ">price"), lines),
        text(""),
        facts(rows),
    )


def progress_line(now: HostedStatus) -> Text:
    return text(f"  {_clock(now.elapsed_s):>6}  ", "quiet") + _phase(now)


def admission_view(now: HostedStatus, saved: tuple[Report, str] | None = None) -> RenderableType:
    parts = [text(f"Hosted run of {now.subject or now.game}", "bold"), facts(_facts(now))]
    if now.payment == "accepted" and now.controllers:
        headers = ("controller", "state", ">findings", "would continue", "video")
        parts += [text(""), table(headers, map(_controller, now.controllers))]
    if saved:
        found = saved[0].findings
        parts += [heading("Findings"), findings_view(found) if found else indented(text("None."))]
    after = [("Report", saved[1])] if saved else []
    if now.report_id:
        after.append(("Replay", next_command("replay", short_key(now.key))))
    elif now.admission_id and (not now.terminal or any(row.run_id for row in now.controllers)):
        after.append(("Follow", next_command("hosted", "status", "--wait", *_where(now))))
    return Group(*parts, text(""), to_copy(after)) if after else Group(*parts)


def status_view(statuses: Sequence[HostedStatus], holds: Sequence[str]) -> RenderableType:
    rows: list[list[Cell]] = []
    for now in statuses:
        payment = text(now.payment, "bad" if now.payment == "unknown" else "plain")
        figures = _clock(now.elapsed_s), *map(cents_text, (now.charged_cents, now.refunded_cents))
        settled = "yes" if now.settled else "no"
        rows.append([short_key(now.key), payment, _phase(now), settled, *figures])
    headers = ("admission", "=payment", "=phase", "=settled", ">time", ">charged", ">refunded")
    parts = [table(headers, rows) if statuses else text("No hosted runs yet.")]
    notes = [(short_key(now.key), text(note, "bad")) for now in statuses for note in _notes(now)]
    notes += [
        (short_key(key), text("A build's hold is unknown; see `runtally hosted resolve`.", "bad"))
        for key in holds
    ]
    return Group(*parts, text(""), facts(notes)) if notes else Group(*parts)


def resolved_view(resolved: Sequence[Admission]) -> RenderableType:
    if not resolved:
        return text("No payment is unknown.")
    return facts((each.name, _outcome(each)) for each in resolved)


def imported_view(files: Sequence[ImportedAdmission]) -> RenderableType:
    rows = ((f.file, _RESULTS.get(f.result, f"skipped: its phase is {f.phase}")) for f in files)
    return table(("file", "result"), rows)


def _line_words(line: QuoteLine) -> str:
    if line.seconds is not None:
        return f"{line.kind} time, up to {line.seconds:,} s"
    return {"run": "run fee", "model": "model cost, at most"}.get(line.kind, line.kind)


def _facts(now: HostedStatus) -> Iterator[tuple[Cell, Cell]]:
    yield "Key", now.key
    if now.admission_id:
        yield "Admission", now.admission_id
    if now.payment != "accepted":
        yield "Payment", text(now.payment, "bad")
    else:
        after = "" if now.elapsed_s is None else f" after {_clock(now.elapsed_s)}"
        asked = "; a cancel was asked" if now.cancel_requested and now.phase != "canceled" else ""
        yield "Phase", _phase(now) + text(after + asked)
        rest = (
            f", {cents_text(now.refunded_cents)} refunded" if now.settled else "; not settled yet"
        )
        yield "Payment", f"{cents_text(now.charged_cents)} charged{rest}"
    for note in _notes(now):
        yield "", text(note, "bad")


def _where(now: HostedStatus) -> tuple[str, ...]:
    return "--host", str(now.host), "--game", str(now.game)


def _notes(now: HostedStatus) -> Iterator[str]:
    if now.failure:
        yield now.failure
    if not now.complete:
        yield "Its stream cannot be read in full; see `runtally verify`."
    if now.payment == "unknown" and now.host:
        yield f"Money may have moved. Run `{next_command('hosted', 'resolve', *_where(now))}`."


def _outcome(admission: Admission) -> str:
    if admission.payment != "accepted":
        return f"{admission.payment}: nothing was charged"
    if admission.build:
        return f"held, and {'returned' if admission.settled else 'still to be returned'}"
    named = f" for {admission.admission_id}" if admission.admission_id else ""
    cents = admission.charged_cents
    return f"charged {'an unknown amount' if cents is None else cents_text(cents)}{named}"


def _controller(row: ControllerRow) -> tuple[str, ...]:
    findings = "" if row.findings is None else str(row.findings)
    verdict = {True: "yes", False: "no", None: ""}[row.would_continue]
    video = "yes" if row.video else ""
    return row.controller, row.state.replace("_", " "), findings, verdict, video


def _phase(now: HostedStatus) -> Text:
    return text(now.phase or "", _PHASE_TONES.get(now.phase or "", "plain"))


def _clock(seconds: int | None) -> str:
    return "" if seconds is None else f"{seconds // 60}:{seconds % 60:02}"
