from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from runtally.drivers.imports import FIELDS, ImportOptions, import_log, subject_of, undo_import
from runtally.drivers.prices import load_rates
from runtally.drivers.tables import Spelling, column_key
from runtally.journal import Journal
from runtally.projections.billing import MODES
from runtally.projections.labels import BY_LABEL, label_in, parse_labels
from runtally.projections.providers import TIERS, engine_named
from runtally.tools import options
from runtally.tools.output import Result
from runtally.tools.views.imported import import_bar, imported_view, undone_view, warnings_of

_MAPPED = f"{', '.join(FIELDS)}, label:NAME and ignore"


def _field_and_name(pair: str) -> tuple[str, str]:
    field, _, name = (part.strip() for part in pair.partition("="))
    if field.startswith(BY_LABEL):
        label_in(field)
    if not (column_key(name) and (field in (*FIELDS, "ignore") or field.startswith(BY_LABEL))):
        raise ValueError(f"{pair!r} is not FIELD=NAME. The fields are {_MAPPED}.")
    return field, name


def _tier(name: str) -> str:
    """Any other name may be one that the user's own rates have."""
    meant = get_close_matches(name.lower(), TIERS, 1, cutoff=0.75)
    if meant and meant[0] != name.lower():
        raise ValueError(f"write {name!r} as {meant[0]}.")
    return name


@click.command("import", epilog=f"The fields for --map: {_MAPPED}.")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--map",
    metavar="FIELD=NAME",
    multiple=True,
    type=_field_and_name,
    help="The log's own name for a field, as in time=meta.when. Repeat it for each.",
)
@click.option("--engine", metavar="NAME", help="Who billed the calls, such as openai.")
@click.option("--billing", type=click.Choice(MODES), help="How the calls were paid for.")
@click.option("--stage", metavar="NAME", help="The stage to count the calls under.")
@click.option("--tier", type=_tier, metavar="TIER", help="The tier that served them, as in batch.")
@click.option("--label", metavar="NAME=VALUE", multiple=True, help="A label for every call.")
@click.option("--model", metavar="NAME", help="The model, for rows that name none.")
@click.option("--day", type=options.day, metavar="YYYY-MM-DD", help="For rows that have no time.")
@options.date_order_and_decimal
@click.option("--dry-run", is_flag=True, help="Show the fields and the totals, and add nothing.")
@click.option("--undo", metavar="RUN", help="Withdraw an import, in place of making one.")
@click.option("--author", metavar="NAME", help="With --undo: who withdraws it.")
@click.option("--reason", metavar="TEXT", help="With --undo: why.")
@options.journal_and_json
def command(
    paths: Sequence[Path],
    dry_run: bool,
    undo: str | None,
    author: str | None,
    reason: str | None,
    journal: Journal,
    **flags: Any,
) -> Result:
    """Add the calls in existing logs to the journal.

    PATH is a file, a folder, or - for standard input. The logs of coding agents, gateways and
    tracers need no flags. Any other JSON, JSONL, CSV or .xlsx file needs a time, a model and a
    usage object or token counts on each row. Importing again adds only what is new. To read a log
    under other flags, first withdraw it with --undo.
    """
    if undo is not None:
        if paths or dry_run or any(flags.values()):
            raise click.UsageError("--undo takes only --author and --reason.")
        if not (author and author.strip() and reason and reason.strip()):
            raise click.UsageError("--undo needs --author and --reason, which go on record.")
        undone = undo_import(journal, undo, author=author, reason=reason)
        return Result(undone, lambda: undone_view(undone))
    if not paths or author or reason:
        raise click.UsageError("Give the PATH of a log, or --undo RUN with --author and --reason.")
    rates = load_rates() if dry_run else None
    with import_bar() as (on_file, on_line):
        imported = import_log(journal, paths, _options(**flags), on_line, on_file, rates)
    warnings = warnings_of(imported, with_flags=any(flags.values()))
    return Result(imported, lambda: imported_view(imported, subject_of(paths)), messages=warnings)


def _options(
    map: Sequence[tuple[str, str]], engine: str | None, label: Sequence[str], **flags: Any
) -> ImportOptions:
    try:
        labels = parse_labels(label)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--label") from None
    return ImportOptions(
        names={field: name for field, name in map if field in FIELDS},
        engine=engine and engine_named(engine),
        spelling=Spelling(flags.pop("date_order"), flags.pop("decimal")),
        ignored=tuple(column_key(name) for field, name in map if field == "ignore"),
        labels=labels,
        label_columns={label_in(field): name for field, name in map if field.startswith(BY_LABEL)},
        **flags,
    )
