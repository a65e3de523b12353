"""The `runtally` command: it finds a subcommand, runs it, and turns errors into exit codes."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from keyword import iskeyword

import click

from runtally.journal import RuntallyError
from runtally.tools.guessing import did_you_mean
from runtally.tools.output import Exit, emit_json, exit_for, warn

SECTIONS = {
    "Play": ("demo", "play", "doctor", "report", "tape", "reclaim"),
    "Look back": ("runs", "replay", "diff", "requirements"),
    "Audit": ("economics", "import", "reconcile", "correct", "close", "export"),
    "Trust the journal": ("verify", "anchor", "salvage", "schema"),
    "Hosted runs": ("build", "hosted", "host"),
}


class Commands(click.Group):
    """Imports only the command that is asked for, so that reading never loads a browser."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(_module(cmd_name)).command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first, names = args[0].partition("=")[0] if args else "", self.list_commands(ctx)
        if first in ("--journal", "--json"):
            ctx.fail(f"{first} goes after the command's name.")
        if first and not first.startswith("-") and first not in names:
            ctx.fail(f"No such command {first!r}.{did_you_mean(first, names)}")
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = ((name, self.get_command(ctx, name)) for name in names)
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{n:12}", c.get_short_help_str(62)) for n, c in commands if c]
                )


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="runtally")
@click.option("--debug", is_flag=True, expose_value=False, help="Show a traceback for an error.")
def runtally() -> None:
    """A flight recorder and ledger for AI playtests and other agent runs.

    New here? Run `runtally demo`, then `runtally replay`.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    flags = words[: words.index("--")] if "--" in words else words
    debug, as_json = "--debug" in flags, "--json" in flags
    if debug:
        words.remove("--debug")  # It may stand anywhere.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may know only ASCII.
    try:
        with runtally.make_context("runtally", words) as context:
            status = runtally.invoke(context) or Exit.DONE
        sys.stdout.flush()
        return int(status)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as usage:
        click.echo(usage.format_message())
        return Exit.BAD_INPUT
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.DONE
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            raise
        status, code, message = _explain(error)
        warn(f"error: {message}")
        if as_json:
            emit_json({"ok": False, "error": {"code": code, "message": message}})
        return int(status)


def _explain(error: BaseException) -> tuple[Exit, str, str]:
    match error:
        case RuntallyError():
            return exit_for(error), error.code, str(error)
        case click.UsageError(ctx=context):
            path = context.command_path if context else "runtally"
            return Exit.BAD_INPUT, "usage", f"{error.format_message()} See `{path} --help`."
        case KeyboardInterrupt() | click.Abort():
            return Exit.INTERRUPTED, "interrupted", "Stopped. The journal holds what was done."
        case OSError(filename=str() as name):
            return Exit.BAD_INPUT, "file_error", f"Cannot use {name}: {error.strerror}."
    said = f"{type(error).__name__}: {error}"
    return Exit.NO, "internal_error", f"runtally failed ({said}). --debug shows where."


def _module(name: str) -> str:
    return f"runtally.tools.commands.{name}{'_' * iskeyword(name)}"
