from collections.abc import Callable
from datetime import date
from pathlib import Path

import click

from runtally.drivers.audit import choose_gaps, correct_usage, explain_gaps, reconcile
from runtally.drivers.reading import find, runs_of, sources
from runtally.journal import Journal
from runtally.projections.costs import Rates
from runtally.tools.options import general as options
from runtally.tools.options.statements import BillReader, statement_options
from runtally.tools.output import Exit, emit_json
from runtally.tools.views.corrections import correction_view, explained_view
from runtally.tools.views.terminal import show

_COUNT = options.Count()


def _said(_context: click.Context, _option: click.Parameter, words: str) -> str:
    if not words.strip():
        raise click.BadParameter("it cannot be blank.")
    return words.strip()


def _signed(command: Callable[..., Exit]) -> Callable[..., Exit]:
    author = click.option("--author", required=True, callback=_said, help="Who says so.")
    reason = click.option("--reason", required=True, callback=_said, help="Why, for the record.")
    return author(reason(options.journal_option(options.json_option(command))))


@click.group("correct")
def command() -> None:
    """Add late usage, or explain a gap.

    Nothing is edited: each correction is a new event with its author and reason.
    """


@command.command("usage")
@click.argument("dispatch")
@click.option("--run", help="The run that holds it. Default: look in all.")
@click.option("--input", type=_COUNT, help="Uncached input tokens.")
@click.option("--cache-read", type=_COUNT, help="Tokens read from the cache.")
@click.option("--cache-write", type=_COUNT, help="Tokens written to the cache.")
@click.option("--cache-write-1h", type=_COUNT, help="Those of them kept for an hour.")
@click.option("--output", type=_COUNT, help="Output tokens, reasoning included.")
@click.option("--web-searches", type=_COUNT, help="Web searches.")
@click.option("--model", help="The model that served it.")
@_signed
def usage(
    dispatch: str,
    run: str | None,
    model: str | None,
    author: str,
    reason: str,
    journal: Journal,
    as_json: bool,
    **counts: int | None,
) -> Exit:
    """Give a dispatch its late or mended usage.

    DISPATCH is its id, as `runtally reconcile` lists it. A count that is left out stays as it was.
    """
    streams = runs_of(find(journal, run, ("runs", "jobs"))) if run else sources(journal)
    given = {name: count for name, count in counts.items() if count is not None}
    source, event = correct_usage(
        journal, streams, dispatch, given, model=model, author=author, reason=reason
    )
    if as_json:
        emit_json({"ok": True, "stream": source.stream, "correction": event})
    else:
        show(correction_view(source.id, event))
    return Exit.DONE


@command.command("gap")
@click.option("--day", type=options.Day(), required=True, help="The UTC day of the gaps.")
@click.option("--model", help="Only this model's gaps on that day.")
@click.option("--token-type", help="Only this type's gaps, such as input or output.")
@click.option("--request", metavar="ID", help="Only this request's gap. The id's end will do.")
@statement_options
@options.rates_option
@_signed
def gap(
    statements: tuple[Path, ...],
    read_bill: BillReader,
    day: date,
    model: str | None,
    token_type: str | None,
    request: str | None,
    rates: Rates,
    author: str,
    reason: str,
    journal: Journal,
    as_json: bool,
) -> Exit:
    """Explain a gap in a reconciliation.

    Give the statements and filters that you gave `runtally reconcile`. The explanation stops
    applying if the gap changes.
    """
    view = reconcile(read_bill(), sources(journal), rates)
    lines = choose_gaps(view, day, model, token_type, request)
    events = explain_gaps(journal, lines, author=author, reason=reason)
    if as_json:
        emit_json({"ok": True, "explanations": events})
    else:
        show(explained_view(lines))
    return Exit.DONE
