"""Prints docs/commands.md, from the commands' own help."""

import inspect
from collections.abc import Iterator

import click

from runtally.tools.cli import SECTIONS, runtally

_OPENING = """\
# Commands

This page has the same text as `runtally COMMAND --help`. [The interface](interface.md) explains the
exit codes, the settings and the JSON that `--json` prints. To write the page again after changing a
command, run `python -m runtally.tools.command_reference > docs/commands.md`.

`runtally --version` prints the release. `--debug` may stand anywhere on a command line, and adds a
traceback to an error. All other flags go after the command's name.

A *run* is one playtest, captured program or imported log, and a *job* is several playtests that
were started together. A *dispatch* is one attempt to call a model. A *stream* is one file of the
journal, and an *admission* is one paid request to a host."""


def command_reference() -> str:
    root = click.Context(runtally, info_name="runtally")
    contents = ["| Task | Commands |", "|---|---|"]
    pages: list[str] = []
    for title, names in SECTIONS.items():
        contents.append(f"| {title} | {', '.join(f'[`{name}`](#{name})' for name in names)} |")
        for name in names:
            pages += _blocks(runtally.get_command(root, name), root, "##")
    return "\n\n".join([_OPENING, "\n".join(contents), *pages])


def _blocks(command: click.Command, parent: click.Context, level: str) -> Iterator[str]:
    context = click.Context(command, parent, info_name=command.name)
    yield f"{level} {context.command_path.removeprefix('runtally ')}"
    yield f"```text\n{context.command_path} {' '.join(command.collect_usage_pieces(context))}\n```"
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        verbatim = paragraph.removeprefix("\b\n")  # click's mark for lines that it must not wrap
        yield paragraph if verbatim == paragraph else f"```text\n{verbatim}\n```"
    rows = []
    for flag in command.params:
        if isinstance(flag, click.Option) and (record := flag.get_help_record(context)):
            usage, words = (cell.replace("|", r"\|") for cell in record)
            rows.append(f"| `{usage}` | {' '.join(words.split())} |")
    if rows:
        yield "\n".join(["| Flag | Meaning |", "|---|---|", *rows])
    if command.epilog:
        yield command.epilog
    if isinstance(command, click.Group):
        for inner in command.commands.values():
            yield from _blocks(inner, context, f"{level}#")


if __name__ == "__main__":
    print(command_reference())
