import sys
from contextlib import nullcontext
from datetime import date
from itertools import count
from pathlib import Path

import click

from runtally.drivers.reading import Export, archived_between, chosen
from runtally.journal import Journal
from runtally.projections.costs import Rates
from runtally.projections.wording import counted
from runtally.tools import options
from runtally.tools.output import Result, exit_if, warn
from runtally.tools.paths import replacing
from runtally.tools.views.export import FORMATS

_FORMATS = click.Choice(list(FORMATS))


@click.command("export")
@click.argument("runs", metavar="[RUN]...", nargs=-1)
@click.option("--out", type=options.FILE, help="The file to write. Default: standard output.")
@click.option("--format", "form", type=_FORMATS, help="Default: the suffix of --out, else csv.")
@options.period
@options.rates
@options.journal_or_url_and_json
def command(
    runs: tuple[str, ...],
    out: Path | None,
    form: str | None,
    period: tuple[date, date],
    rates: Rates,
    journal: Journal,
) -> Result:
    """Write the dispatches for a warehouse, FinOps or tracing.

    With no RUN, the whole journal is written. A figure that is unknown is left empty. focus has a
    row for each day and price, and the others have a row or a span for each dispatch.
    """
    form = form or (out.suffix[1:].lower() if out else "csv")
    if form not in FORMATS:
        raise click.UsageError("Give --format, or end --out in .csv, .jsonl or .parquet.")
    if out is None and (options.wants_json() or form == "parquet"):
        raise click.UsageError("--json and Parquet need --out FILE.")
    export = Export(streams := chosen(journal, runs), rates, period)
    numbers = count()
    rows = (row for row, _ in zip(FORMATS[form].rows(export), numbers, strict=False))
    output = replacing(out, journal, map(Path, runs)) if out else nullcontext(sys.stdout.buffer)
    with output as file:
        FORMATS[form].write(file, rows)
    written = next(numbers)
    for cause, lines in (+export.left_out).items():
        warn(f"warning: the rows leave out {counted(lines, f'{cause} line')}.")
    for words in archived_between(journal, *period, streams if runs else ()):
        warn(f"warning: {words}")
    if form == "focus" and export.unknown:
        calls = counted(export.unknown, "dispatch", "dispatches")
        warn(f"warning: the rows leave out {calls} of unknown cost, which FOCUS cannot show.")
    return Result(
        {
            "rows": written,
            "left_out": dict(export.left_out),
            "unknown_cost_dispatches": export.unknown,
        },
        lambda: f"Wrote {counted(written, 'row')} to {out}." if out else None,
        exit_if(damaged=export.left_out["damaged"]),
    )
