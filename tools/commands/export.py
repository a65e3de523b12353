import sys
from datetime import date
from pathlib import Path

import click

from runtally.drivers.reading import ExportedRows, chosen
from runtally.journal import Journal
from runtally.projections.costs import Rates
from runtally.projections.wording import counted
from runtally.tools.options import general as options
from runtally.tools.output import Exit, emit_json, inert, warn
from runtally.tools.paths import replacing
from runtally.tools.views.export import WRITERS


@click.command("export")
@click.argument("runs", metavar="[RUN]...", nargs=-1)
@click.option("--out", type=options.FILE, help="The file to write. Default: standard output.")
@click.option(
    "--format",
    "form",
    type=click.Choice(list(WRITERS)),
    help="Default: by the name of --out, else csv.",
)
@options.from_option
@options.to_option
@options.rates_option
@options.journal_or_url_option
@options.json_option
def command(
    runs: tuple[str, ...],
    out: Path | None,
    form: str | None,
    first_day: date | None,
    last_day: date | None,
    rates: Rates,
    journal: Journal,
    as_json: bool,
) -> Exit:
    """Write a row for each dispatch, for a warehouse.

    With no RUN, the whole journal is written. A figure that is unknown is left empty.
    """
    form = form or (out.suffix[1:].lower() if out else "csv")
    if form not in WRITERS:
        raise click.UsageError(f"Give --format, or end --out in .{', .'.join(WRITERS)}.")
    if out is None and (as_json or form == "parquet"):
        raise click.UsageError("--json and Parquet need --out FILE.")
    export = ExportedRows(chosen(journal, runs), rates, options.period(first_day, last_day))
    if out:
        with replacing(out, journal, map(Path, runs)) as file:
            WRITERS[form](file, export)
    else:
        WRITERS[form](sys.stdout.buffer, export)
    for cause, lines in (+export.left_out).items():
        warn(f"warning: the rows leave out {counted(lines, f'{cause} line')}.")
    damaged = bool(export.left_out["damaged"])
    if as_json:
        emit_json({"ok": not damaged, "rows": export.rows, "left_out": dict(export.left_out)})
    elif out:
        print(inert(f"Wrote {counted(export.rows, 'row')} to {out}."))
    return Exit.DAMAGED if damaged else Exit.DONE
