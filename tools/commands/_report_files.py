"""Saving a report beside the journal, where CI can pick it up. `report` can make it again."""

from msgspec.structs import asdict

from runtally.journal import Journal
from runtally.projections.play import Report
from runtally.tools.output import to_json
from runtally.tools.paths import shortest
from runtally.tools.views.markdown import report_markdown


def save_report(journal: Journal, report: Report) -> str:
    """Write the Markdown and the JSON, and return the path of the Markdown."""
    journal.store_file(f"reports/{report.id}.json", [f"{to_json(asdict(report))}\n".encode()])
    markdown = report_markdown(report, "../evidence").encode()
    return shortest(journal.store_file(f"reports/{report.id}.md", [markdown]))
