from typing import Literal

import click

from runtally.drivers.tape import Tape
from runtally.journal import Journal
from runtally.projections.play import note_hints
from runtally.tools.guessing import did_you_mean
from runtally.tools.options import general as options
from runtally.tools.output import Exit, emit_json, inert, warn
from runtally.tools.views.terminal import heading, show, table

_MOVES: dict[str, Literal["done", "dropped", "promoted"]] = {
    "promote": "promoted",
    "done": "done",
    "drop": "dropped",
}


@click.command("tape")
@click.argument("words", metavar="TEXT | list | promote ID | done ID | drop ID", nargs=-1)
@click.option("--game", default="game", metavar="NAME", help="Keep a tape for each game.")
@click.option(
    "--status",
    type=click.Choice(["open", "done", "dropped", "all"]),
    default="open",
    help="Which items to list. Default: open.",
)
@options.journal_option
@options.json_option
def command(
    words: tuple[str, ...], game: str, status: str, journal: Journal, as_json: bool
) -> Exit:
    """Note a first impression, or work through the punch list.

    \b
      runtally tape "The door sticks"   add a note
      runtally tape list                show what is open
      runtally tape promote ID          close a note, and put it on the punch list
      runtally tape done ID             close an item; `drop` closes it unfixed
    """
    tape = Tape(journal, game)
    if words in ((), ("list",)):
        return _list(tape, status, as_json)
    if words[0] == "list":
        raise click.UsageError("`tape list` takes --status, and no words; a note goes in quotes.")
    advice = []
    if words[0] in _MOVES:
        if len(words) != 2:
            raise click.UsageError(f"`tape {words[0]}` takes one id; a note goes in quotes.")
        item = tape.move(words[1], _MOVES[words[0]])
        said = "is on the punch list" if words[0] == "promote" else f"is {item.status}"
    else:
        item, new = tape.add(" ".join(words))
        said, advice = (
            "added" if new else f"was already there ({item.status})",
            note_hints(item.text),
        )
        if len(words) <= 2 and " " not in words[0] and (guess := _mistyped(words)):
            warn(f"hint: this was taken for a note.{guess}")
    if as_json:
        emit_json({"ok": True, "item": item, "hints": advice})
    else:
        print(inert(f"{item.id} {said}: {item.text}"))
        for hint in advice:
            warn(f"hint: {hint}")
    return Exit.DONE


def _mistyped(words: tuple[str, ...]) -> str:
    return did_you_mean(words[0], ["list"] if len(words) == 1 else _MOVES)


def _list(tape: Tape, status: str, as_json: bool) -> Exit:
    items = [item for item in tape.items().values() if status in ("all", item.status)]
    if as_json:
        emit_json({"ok": True, "items": items})
    elif not items:
        print("The tape is empty." if status == "all" else f"Nothing is {status}.")
    else:
        for title, punched in (("Punch list", True), ("Tape", False)):
            rows = [(i.id, i.status, i.text) for i in items if bool(i.source) == punched]
            if rows:
                show(heading(title), table(("=id", "=status", "note"), rows))
    return Exit.DONE
