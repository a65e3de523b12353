"""The reconciliation with the statements that were given, and the closes."""

from datetime import UTC, datetime

from starlette.requests import Request

from runtally.drivers import audit
from runtally.drivers.prices import list_rate
from runtally.drivers.reading import archived_calls, sources
from runtally.projections.costs import merge_tallies
from runtally.projections.listing import CallsBehind
from runtally.projections.money import Cost, cost_words
from runtally.projections.wording import counted
from runtally.tools.pages import Examined, reconcile_page, render
from runtally.tools.site._subject import Subject, address


def reconciliation(subject: Subject, _request: Request) -> str:
    journal, section = subject.journal, "Reconciliation"
    if not subject.bill:
        words = "Start runtally view with a provider's statement, as in: runtally view june.csv"
        return render("refusal", subject.site(section), words=words, title="No statement")
    parts = audit.summaries_for(subject.bill, sources(journal), subject.rates, cache_in=journal)
    tally = merge_tallies(part.tally for part in parts)
    view = audit.reconciled(subject.bill, tally, subject.rates, archived=archived_calls(journal))
    calls = CallsBehind(view, subject.bill.scope().own_labels(tally.rows))
    gone = [("warning", words) for words in audit.archived_for(journal, subject.bill)]
    site = subject.site(section, notes=gone, calls=calls)
    examined = Examined(site.journal, audit.heads_behind(view, parts), datetime.now(UTC))
    return reconcile_page(view, every_line=True, examined=examined, site=site)


def closes_page(subject: Subject, _request: Request) -> str:
    known = [(each.name, each.closed) for each in audit.closes(subject.journal)]
    known.sort(key=lambda pair: pair[1].at, reverse=True)
    return render("closes", subject.site("Closes"), closes=known, address=address)


def close(subject: Subject, request: Request) -> str:
    name = request.path_params["name"]

    def make() -> str:
        shown = audit.reproduce(subject.journal, name, list_rate)
        by = f" by {shown.closed.author}" if shown.closed.author else ""
        words = f"{name} was closed on {shown.closed.at:%Y-%m-%d}{by}"
        notes = [("bad", problem) for problem in shown.problems]
        notes.insert(0, ("faint", f"{words}.") if notes else ("good", f"{words}, and reproduces."))
        if now := shown.now:
            usd = cost_words(Cost(now.journal_usd, now.basis))
            late = counted(sum(each.count for each in shown.late), "event")
            since = f"It has gained {late} since, and the journal now has {usd} for its days."
            notes.append(("warning", f"{since} The figures below are as they were closed."))
        inputs = audit.stored_close(subject.journal, name).inputs
        rows = (row for part in subject.summaries() for row in part.tally.rows)
        calls = CallsBehind(shown.result, inputs.bill.scope().own_labels(rows))
        site = subject.site("Closes", notes=notes, calls=calls)
        examined = Examined(site.journal, inputs.heads, shown.closed.at)
        return reconcile_page(shown.result, every_line=True, examined=examined, site=site)

    return subject.kept(("close", name), sources(subject.journal), make)
