import click

from runtally.projections.schema import line_schema
from runtally.tools.output import Result, to_json
from runtally.tools.views.event_reference import event_reference


@click.command("schema")
@click.option("--markdown", is_flag=True, help="Print it as a reference page.")
@click.option("--json", is_flag=True, expose_value=False, help="Print JSON Schema, the default.")
def command(markdown: bool) -> Result:
    """Print the JSON Schema of the journal's events."""
    # The schema is the view, even with --json, since it must not gain an `ok`.
    page = event_reference(line_schema()) if markdown else f"{to_json(line_schema())}\n"
    return Result({}, lambda: print(page, end=""))
