from datetime import date
from pathlib import Path

import click

from runtally.drivers.imports import merge_journal
from runtally.drivers.reading import archived_between
from runtally.journal import Journal
from runtally.tools import options
from runtally.tools.output import Result
from runtally.tools.views.imported import merged_view


@click.command("merge")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@options.journal_and_json
def command(folder: Path, journal: Journal) -> Result:
    """Bring another journal's runs into this one.

    DIR is the other journal's folder, which is only read. A call that is here already is not
    counted again, and corrections and explanations made here stay. Merge again to add what is new.
    """
    merged = merge_journal(journal, theirs := Journal(folder))
    warnings = [
        f"warning: {folder}: {words} To add those, unzip that pack and merge its journal folder."
        for words in archived_between(theirs, date.min, date.max)
    ]
    return Result(merged, lambda: merged_view(merged), messages=warnings)
