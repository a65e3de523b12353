"""The `hosted` commands for payments whose outcome is unknown."""

from datetime import UTC, datetime
from pathlib import Path

import click

from runtally.drivers.host_client import import_files, record_outcome
from runtally.drivers.reading import find_admission, read_admissions
from runtally.journal import Journal
from runtally.projections.admissions import status
from runtally.tools.options import general as options
from runtally.tools.options import hosted
from runtally.tools.output import Exit, emit_json
from runtally.tools.views.hosted import imported_view, resolved_view
from runtally.tools.views.terminal import show


@click.command("resolve")
@click.argument("key", required=False)
@hosted.host_and_game(required=False)
@click.option("--record", type=click.Choice(["charged", "void"]), help="Your word for KEY.")
@click.option("--reason", help="How you know. It is kept in the journal.")
@options.journal_option
@options.json_option
def resolve_unknown(
    key: str | None,
    url: str | None,
    game: str | None,
    record: str | None,
    reason: str | None,
    journal: Journal,
    as_json: bool,
) -> Exit:
    """Find out what became of unknown payments.

    The host either shows the charge, or voids the payment so that it can never be charged. If
    the host cannot answer, find out some other way and give KEY, --record and --reason.
    """
    if key and record and reason:
        admission = find_admission(read_admissions(journal), key)
        resolved = [record_outcome(journal, admission, record == "charged", reason)]
    elif key or record or reason:
        raise click.UsageError(
            "Give --host and --game to ask the host, or else all of KEY, --record and --reason.",
            click.get_current_context(),
        )
    else:
        from runtally.drivers.host_client import resolve

        with hosted.connect(url, game) as host:
            resolved = resolve(journal, host)
    if as_json:
        runs = [status(each, datetime.now(UTC)) for each in resolved if each.is_run]
        holds = [
            {"key": each.name, "payment": each.payment} for each in resolved if not each.is_run
        ]
        emit_json({"ok": True, "admissions": runs, "holds": holds})
    else:
        show(resolved_view(resolved))
    return Exit.DONE


@click.command("import")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@options.journal_option
@options.json_option
def import_unknowns(paths: tuple[Path, ...], journal: Journal, as_json: bool) -> Exit:
    """Import unknown payments from Ravensight admission files.

    PATH is a file of schema ravensight-hosted-admission-journal/v1, or a folder of them. Each
    whose phase is admission_unknown then blocks payment until it is resolved.
    """
    imported = import_files(journal, list(paths))
    if as_json:
        emit_json({"ok": True, "files": imported})
    else:
        show(imported_view(imported))
    return Exit.DONE
