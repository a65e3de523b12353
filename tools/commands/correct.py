from datetime import date
from functools import partial
from typing import Any

import click

from runtally.drivers.audit import (
    choose_gaps,
    correct_usage,
    explain_gaps,
    reconcile,
    refuse_if_archived,
)
from runtally.drivers.reading import find, runs_of, sources
from runtally.journal import JOBS, RUNS, Journal
from runtally.projections.costs import Rates
from runtally.tools import options
from runtally.tools.commands._statements import StatementFiles, statement_options
from runtally.tools.output import Result, say_indexing
from runtally.tools.views.reconciliation import correction_view, explained_view


def _not_blank(words: str) -> str:
    if not words.strip():
        raise ValueError("it cannot be blank.")
    return words.strip()


_count = partial(click.option, type=options.COUNT, metavar="N")
_required = partial(click.option, type=_not_blank, metavar="TEXT", required=True)
_author_and_reason = options.together(
    _required("--author", help="Who makes the correction."),
    _required("--reason", help="Why. It is kept in the journal."),
)


@click.group("correct")
def command() -> None:
    """Add late usage, or explain a gap.

    Nothing is edited: each correction is a new event with its author and reason.
    """


@command.command("usage")
@click.argument("dispatch")
@click.option("--run", help="The run that holds the dispatch. Default: look in all.")
@_count("--input", help="Uncached input tokens.")
@_count("--cache-read", help="Tokens read from the cache.")
@_count("--cache-write", help="Tokens written to the cache.")
@_count("--cache-write-1h", help="Of the tokens written, those cached for an hour.")
@_count("--output", help="Output tokens, reasoning included.")
@_count("--web-searches", help="The number of web searches.")
@click.option("--model", help="The model that served it.")
@_author_and_reason
@options.journal_and_json
def usage(
    dispatch: str, run: str | None, author: str, reason: str, journal: Journal, **flags: Any
) -> Result:
    """Record a dispatch's usage, if it was unknown or wrong.

    DISPATCH is its id, as `runtally dispatches` lists it. A count that is left out stays as it was.
    """
    streams = runs_of(find(journal, run, (RUNS, JOBS))) if run else sources(journal)
    model = flags.pop("model")
    counts = {name: count for name, count in flags.items() if count is not None}
    source, event = correct_usage(
        journal,
        streams,
        dispatch,
        counts,
        model=model,
        author=author,
        reason=reason,
        on_slow=say_indexing,
    )
    document = {"stream": source.stream, "correction": event}
    return Result(document, lambda: correction_view(source.id, event))


@command.command("gap")
@click.option("--day", type=options.day, metavar="YYYY-MM-DD", required=True, help="The UTC day.")
@click.option("--model", help="Only this model's gaps on that day.")
@click.option("--token-type", help="Only this type's gaps, such as input or output.")
@click.option("--request", metavar="ID", help="Only this request's gap. The id's end will do.")
@statement_options
@options.rates
@_author_and_reason
@options.journal_and_json
def gap(
    statements: StatementFiles,
    day: date,
    model: str | None,
    token_type: str | None,
    request: str | None,
    rates: Rates,
    journal: Journal,
    **author_and_reason: str,
) -> Result:
    """Explain a gap in a reconciliation.

    Give the statements and filters that you gave `runtally reconcile`. The explanation stops
    applying if the gap changes.
    """
    bill = statements.read_bill()
    reconciled = reconcile(bill, sources(journal), rates, cache_in=journal)
    refuse_if_archived(journal, bill, day)
    lines = choose_gaps(reconciled, day, model, token_type, request)
    events = explain_gaps(journal, lines, **author_and_reason)
    return Result({"explanations": events}, lambda: explained_view(lines))
