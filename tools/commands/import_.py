from collections.abc import Sequence
from pathlib import Path

import click

from runtally.drivers.imports import FIELDS, ImportOptions, import_log
from runtally.drivers.tables import DateOrder, DecimalMark, Spelling
from runtally.journal import Journal
from runtally.journal.events import Billing
from runtally.projections.billing import MODES
from runtally.tools.options import general as options
from runtally.tools.options.tables import date_order_option, decimal_option
from runtally.tools.output import Exit, emit_json, fields


def _names(_context: click.Context, _option: object, pairs: Sequence[str]) -> dict[str, str]:
    names = {}
    for pair in pairs:
        field, _, name = (part.strip() for part in pair.partition("="))
        if field not in FIELDS or not name:
            known = ", ".join(FIELDS)
            raise click.BadParameter(f"{pair!r} is not FIELD=NAME. The fields are {known}.")
        names[field] = name
    return names


@click.command("import", epilog=f"The fields for --map: {', '.join(FIELDS)}.")
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--map",
    "names",
    metavar="FIELD=NAME",
    multiple=True,
    callback=_names,
    help="The log's own name for a field, as in time=meta.when. Repeat it for each.",
)
@click.option("--engine", metavar="NAME", help="Who billed the calls, such as openai.")
@click.option("--billing", type=click.Choice(MODES), help="How the calls were paid for.")
@click.option("--stage", metavar="NAME", help="The stage to count the calls under.")
@date_order_option
@decimal_option
@options.journal_option
@options.json_option
def command(
    path: Path,
    names: dict[str, str],
    engine: str | None,
    billing: Billing | None,
    stage: str | None,
    date_order: DateOrder | None,
    decimal: DecimalMark | None,
    journal: Journal,
    as_json: bool,
) -> Exit:
    """Add the calls in an existing log to the journal.

    PATH is a JSONL, CSV or .xlsx file with a time, a model and a usage object or token counts on
    each row, or a run's folder that holds _driver/<stage>.jsonl. Importing it again adds only
    what is new.
    """
    from runtally.tools.views.imported import ImportBar, imported_view, warn_of_unreadable
    from runtally.tools.views.terminal import show

    hints = ImportOptions(names, engine, billing, stage, Spelling(date_order, decimal))
    with ImportBar() as bar:
        imported = import_log(journal, path, hints, bar)
    warn_of_unreadable(imported)
    if as_json:
        emit_json({"ok": True, **fields(imported)})
    else:
        show(*imported_view(imported))
    return Exit.DONE
