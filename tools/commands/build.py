from pathlib import Path

import click

from runtally.drivers.builds import preflight
from runtally.drivers.host_api import Builds
from runtally.journal import Journal, Refused
from runtally.projections.admissions import Account
from runtally.projections.money import cents_text
from runtally.projections.wallet import ArchiveLimits
from runtally.projections.wording import one_line
from runtally.tools.options import general as options
from runtally.tools.options import hosted
from runtally.tools.output import Exit, emit_json, fields
from runtally.tools.views.builds import builds_view, preflight_view, upload_bar
from runtally.tools.views.terminal import show

archive = click.argument("archive", metavar="ZIP", type=options.FILE)


@click.group("build")
def command() -> None:
    """Check a build's ZIP, and upload it to a host."""


@command.command("preflight")
@archive
@options.journal_option
@options.json_option
def check(archive: Path, journal: Journal, as_json: bool) -> Exit:
    """Check a ZIP against the default limits, from its directory alone."""
    checked = preflight(archive, ArchiveLimits())
    if as_json:
        emit_json({"ok": not checked.problems, **fields(checked)})
    else:
        show(preflight_view(checked))
    return Exit.NO if checked.problems else Exit.DONE


@command.command("upload")
@archive
@hosted.host_and_game()
@click.option("--profile", metavar="NAME", help="The kind of build, if the host takes several.")
@click.option("--dry-run", is_flag=True, help="Check the ZIP and show the hold. Reserve nothing.")
@hosted.yes
@options.journal_option
@options.json_option
def send(
    archive: Path,
    url: str,
    game: str,
    profile: str | None,
    dry_run: bool,
    yes: bool,
    journal: Journal,
    as_json: bool,
) -> Exit:
    """Upload a build, and wait for the host to validate it.

    The host holds a small amount from the wallet meanwhile, and then returns it.
    """
    from runtally.drivers.host_client import check_may_pay, plan_upload, upload

    with hosted.connect(url, game) as host:
        if not dry_run:
            check_may_pay(journal, Account(host.url, game))
        chosen, checked = plan_upload(host, archive, profile)
        hold = cents_text(chosen.hold_cents)
        if dry_run and as_json:
            terms = {"profile": chosen.name, "hold_cents": chosen.hold_cents}
            emit_json({"ok": True, "dry_run": True, **terms, **fields(checked)})
        else:
            show(preflight_view(checked, chosen), stderr=not dry_run)
        if dry_run:
            return Exit.DONE
        consent = hosted.ask_consent(f"Hold {hold} from the wallet of {game}?", yes)
        with upload_bar(checked.size_bytes) as on_sent:
            build = upload(journal, host, archive, chosen, consent, on_sent)
    if build.state != "ready":
        why = one_line(build.reason or build.state).rstrip(".")
        raise Refused(
            f"The host rejected {archive.name}: {why}. The hold of {hold} was returned.",
            code="build_rejected",
        )
    if as_json:
        emit_json({"ok": True, **fields(build)})
    else:
        show(f"Build {build.build_id} is ready. The hold of {hold} was returned.")
    return Exit.DONE


@command.command("status")
@hosted.host_and_game()
@options.journal_option
@options.json_option
def status(url: str, game: str, journal: Journal, as_json: bool) -> Exit:
    """List a game's builds at a host, with their states and holds."""
    from runtally.drivers.host_client import admissions_at, is_under_way, poll

    with hosted.connect(url, game) as host:
        for admission in admissions_at(journal, host):
            if not admission.is_run and is_under_way(admission, host):
                poll(journal, host, admission)
        builds = host.get("hosted/builds", Builds).builds
    if as_json:
        emit_json({"ok": True, "builds": [fields(build) for build in builds]})
    else:
        show(builds_view(builds))
    return Exit.DONE
