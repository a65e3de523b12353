"""The `runtally` command: it runs a subcommand, prints its result or error, and gives the code."""

import atexit
import gc
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from keyword import iskeyword

import click
from msgspec.structs import asdict

from runtally.journal import BadInput, Conflict, DamagedJournal, Refused, RuntallyError, WriteFailed
from runtally.tools.output import Exit, Result, guard_standard_streams, inert, print_json, warn

SECTIONS = {
    "Start here": ("demo", "play", "record", "replay", "view"),
    "Playtests": ("doctor", "report", "reproduce", "diff", "requirements", "tape", "reclaim"),
    "Calls and costs": ("runs", "dispatches", "economics", "prices", "gateway", "import", "merge"),
    "Audit": ("fetch", "reconcile", "correct", "close", "export"),
    "Trust the journal": ("verify", "anchor", "salvage", "schema"),
    "Hosted runs": ("build", "hosted", "host"),
}


class Commands(click.Group):
    """Imports only the command that is asked for, so that reading never loads a browser."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in self.list_commands(ctx):
            raise click.NoSuchCommand(cmd_name, possibilities=self.list_commands(ctx), ctx=ctx)
        module = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        command: click.Command = import_module(f"runtally.tools.commands.{module}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = args[0].partition("=")[0] if args else ""
        if first in ("--journal", "--json"):
            ctx.fail(f"{first} goes after the command's name.")
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            rows = [(f"{n:12}", self.get_command(ctx, n).get_short_help_str(62)) for n in names]
            with formatter.section(title):
                formatter.write_dl(rows)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="runtally")
@click.option("--debug", is_flag=True, expose_value=False, help="Show a traceback for an error.")
def runtally() -> None:
    """A flight recorder and ledger for AI playtests and other agent runs.

    New here? Run `runtally demo`, then `runtally replay`.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Without `arguments` this is the whole program, and it takes over the standard streams."""
    if arguments is None:
        guard_standard_streams()
        # By default, a short command spends some of its time on finding no garbage.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    words = list(sys.argv[1:] if arguments is None else arguments)
    flags = words[: words.index("--")] if "--" in words else words
    debug = "--debug" in flags
    if debug:
        words.remove("--debug")  # It may stand anywhere.
    try:
        with runtally.make_context("runtally", words) as context:
            result = runtally.invoke(context)
            _print(result, as_json=context.meta.get("json", False))
        return int(result.exit)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as usage:
        with suppress(WriteFailed):
            click.echo(usage.format_message())
        return Exit.BAD_INPUT
    except BaseException as error:  # Python would exit 1 for any that escaped, and 1 is an answer.
        if debug:
            traceback.print_exc()
        status, code, message = _explain(error)
        warn(f"error: {message}")
        with suppress(WriteFailed):  # The first error is the one to report.
            if "--json" in flags:  # The error may have come before click parsed the flag.
                print_json({"ok": False, "error": {"code": code, "message": message}})
            sys.stdout.flush()
        return int(status)


def _print(result: Result, *, as_json: bool) -> None:
    if as_json:
        keys = result.document if isinstance(result.document, dict) else asdict(result.document)
        print_json({"ok": result.exit == Exit.DONE, **keys})
    elif isinstance(view := result.view(), str):
        print(inert(view))
    elif view is not None:
        from runtally.tools.views.terminal import show  # rich is slow to load.

        show(view)
    sys.stdout.flush()
    for message in result.messages:
        warn(message)


def _explain(error: BaseException) -> tuple[Exit, str, str]:
    match error:
        case RuntallyError():
            return _exit_for(error), error.code, str(error)
        case click.UsageError(ctx=context):
            path = context.command_path if context else "runtally"
            return Exit.BAD_INPUT, "usage", f"{error.format_message()} See `{path} --help`."
        case KeyboardInterrupt() | click.Abort():
            return Exit.INTERRUPTED, "interrupted", "Stopped. The journal holds what was done."
        case OSError(filename=str() as name):
            return Exit.BAD_INPUT, "file_error", f"Cannot use {name}: {error.strerror}."
    cause = f"{type(error).__name__}: {error}"
    return Exit.FAILED, "internal_error", f"runtally failed ({cause}). --debug shows where."


def _exit_for(error: RuntallyError) -> Exit:
    match error:
        case RuntallyError(code="payment_unknown"):
            return Exit.PAYMENT_UNKNOWN
        case BadInput():
            return Exit.BAD_INPUT
        case DamagedJournal():
            return Exit.DAMAGED
        case Refused():
            return Exit.REFUSED
        case WriteFailed() | Conflict():
            return Exit.FAILED
        case RuntallyError(
            code="worker_failed" | "cluster_failed" | "store_failed" | "timestamp_failed"
        ):
            return Exit.FAILED
    return Exit.NO
