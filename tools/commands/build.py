from pathlib import Path

import click
from msgspec.structs import asdict

from runtally.drivers import host_client
from runtally.drivers.builds import preflight
from runtally.drivers.host_api import Builds
from runtally.journal import Journal, Refused
from runtally.projections.admissions import Account
from runtally.projections.money import cents_text
from runtally.projections.wallet import ArchiveLimits
from runtally.projections.wording import one_line
from runtally.tools import options
from runtally.tools.commands._at_host import ask_consent, connect
from runtally.tools.output import Result, exit_if
from runtally.tools.views.hosted import builds_view, preflight_view, upload_bar
from runtally.tools.views.terminal import show, text


@click.group("build")
def command() -> None:
    """Check a build's ZIP, and upload it to a host."""


@command.command("preflight")
@click.argument("path", metavar="ZIP", type=options.FILE)
@options.journal_and_json
def check(path: Path, journal: Journal) -> Result:
    """Check a ZIP against the default limits, without unpacking it."""
    checked = preflight(path, ArchiveLimits())
    return Result(checked, lambda: preflight_view(checked), exit_if(no=checked.problems))


@command.command("upload")
@click.argument("path", metavar="ZIP", type=options.FILE)
@options.host_and_game()
@click.option("--profile", metavar="NAME", help="The kind of build, if the host takes several.")
@click.option("--dry-run", is_flag=True, help="Check the ZIP and show the hold. Reserve nothing.")
@options.yes
@options.journal_and_json
def upload(
    path: Path, url: str, game: str, profile: str | None, dry_run: bool, yes: bool, journal: Journal
) -> Result:
    """Upload a build, and wait for the host to validate it.

    The host holds a small amount from the wallet meanwhile, and then returns it.
    """
    with connect(url, game) as host:
        if not dry_run:
            host_client.check_may_pay(journal, Account(host.url, game))
        chosen, checked = host_client.plan_upload(host, path, profile)
        if dry_run:
            terms = {"dry_run": True, "profile": chosen.name, "hold_cents": chosen.hold_cents}
            return Result(terms | asdict(checked), lambda: preflight_view(checked, chosen))
        show(preflight_view(checked, chosen), stderr=True)
        hold = cents_text(chosen.hold_cents)
        consent = ask_consent(f"Hold {hold} from the wallet of {game}?", yes)
        with upload_bar(checked.size_bytes) as on_sent:
            build = host_client.upload(journal, host, path, chosen, consent, on_sent)
    returned = f"The hold of {hold} was returned."
    if build.state != "ready":
        why = one_line(build.reason or build.state).rstrip(".")
        raise Refused(f"The host rejected {path.name}: {why}. {returned}", code="build_rejected")
    return Result(build, lambda: text(f"Build {build.build_id} is ready. {returned}"))


@command.command("status")
@options.host_and_game()
@options.journal_and_json
def status(url: str, game: str, journal: Journal) -> Result:
    """List a game's builds at a host, with their states and holds."""
    with connect(url, game) as host:
        for admission in host_client.admissions_at(journal, host):
            if not admission.is_run and host_client.is_under_way(admission, host):
                host_client.poll(journal, host, admission)
        builds = host.get("hosted/builds", Builds).builds
    return Result({"builds": map(asdict, builds)}, lambda: builds_view(builds))
