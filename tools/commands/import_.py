from pathlib import Path
from typing import Any

import click

from runtally.drivers.imports import FIELDS, ImportOptions, import_log
from runtally.drivers.tables import Spelling
from runtally.journal import Journal
from runtally.projections.billing import MODES
from runtally.projections.providers import engine_named
from runtally.tools import options
from runtally.tools.output import Result
from runtally.tools.views.imported import import_bar, imported_view, warn_of_unreadable


def _field_and_name(pair: str) -> tuple[str, str]:
    field, _, name = (part.strip() for part in pair.partition("="))
    if field not in FIELDS or not name:
        raise ValueError(f"{pair!r} is not FIELD=NAME. The fields are {', '.join(FIELDS)}.")
    return field, name


@click.command("import", epilog=f"The fields for --map: {', '.join(FIELDS)}.")
@click.argument("path", type=click.Path(path_type=Path))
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
@options.date_order_and_decimal
@options.journal_and_json
def command(path: Path, journal: Journal, **flags: Any) -> Result:
    """Add the calls in an existing log to the journal.

    PATH is a JSONL, CSV or .xlsx file with a time, a model and a usage object or token counts on
    each row, or a run's folder that holds `_driver/<stage>.jsonl`. Importing it again adds only
    what is new.
    """
    names, spelling = dict(flags["map"]), Spelling(flags["date_order"], flags["decimal"])
    hints = ImportOptions(
        names,
        flags["engine"] and engine_named(flags["engine"]),
        flags["billing"],
        flags["stage"],
        spelling,
    )
    with import_bar() as (on_file, on_line):
        imported = import_log(journal, path, hints, on_line, on_file=on_file)
    warn_of_unreadable(imported)
    return Result(imported, lambda: imported_view(imported))
