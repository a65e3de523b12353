import os
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import click

from runtally.drivers.fetching import VENDORS, fetch_reports
from runtally.tools import options
from runtally.tools.output import Result
from runtally.tools.paths import next_command, replaced


@click.command("fetch")
@click.argument("vendor", type=click.Choice(list(VENDORS)))
@click.option(
    "--month", type=click.DateTime(["%Y-%m"]), metavar="YYYY-MM", required=True, help="In UTC."
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="The folder to save them in. Default: this one.",
)
@click.option("--base-url", metavar="URL", help="Ask here. Write it as the vendor's SDK would.")
@options.only_json
def command(vendor: str, month: datetime, out: Path, base_url: str | None) -> Result:
    """Download a month's cost and usage reports, for `reconcile`.

    The admin key is read from $ANTHROPIC_ADMIN_KEY or $OPENAI_ADMIN_KEY, and is never stored.
    """
    downloads = fetch_reports(vendor, month.date(), os.environ, base_url)
    # With no results, a report of usage cannot be told from one of cost, which comes first.
    kept = downloads[:1] + [each for each in downloads[1:] if each.results]
    paths = [out / f"{vendor}-{month:%Y-%m}-{each.name}.json" for each in kept]
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        for path, each in zip(paths, kept, strict=True):
            files.enter_context(replaced(path)).write(b"[%b]\n" % b",\n".join(each.pages))
    names, running = list(map(str, paths)), f"{month:%Y-%m}" == f"{datetime.now(UTC):%Y-%m}"
    return Result(
        {"files": names},
        lambda: f"Saved. Next: {next_command('reconcile', *names)}",
        messages=["warning: the month has not ended, so more may be billed."] if running else [],
    )
