"""Saving a report beside the journal, where CI can pick it up. `report` can make it again."""

from runtally.journal import Journal
from runtally.journal._durable import make_folders, write_file
from runtally.projections._play._report import Report
from runtally.tools._output import fields, to_json
from runtally.tools._paths import shortest
from runtally.tools._render._markdown import report_markdown


def save_report(journal: Journal, report: Report) -> str:
    """Write the Markdown and the JSON, and give the way to the Markdown from here."""
    folder = journal.root / "reports"
    make_folders(journal._disk, journal.root, folder)
    forms = {"md": report_markdown(report, "../evidence"), "json": to_json(fields(report)) + "\n"}
    for suffix, content in forms.items():
        write_file(journal._disk, folder / f"{report.id}.{suffix}", [content.encode()])
    return shortest(folder / f"{report.id}.md")
