import click

from runtally.projections.schema import line_schema
from runtally.tools.output import Exit, emit_json
from runtally.tools.views.event_reference import event_reference


@click.command("schema")
@click.option("--markdown", is_flag=True, help="Print it as a reference page.")
@click.option("--json", is_flag=True, expose_value=False, help="Print JSON Schema, the default.")
def command(markdown: bool) -> Exit:
    """Print the JSON Schema of the journal's events."""
    if markdown:
        print(event_reference(line_schema()), end="")
    else:
        emit_json(line_schema())
    return Exit.DONE
