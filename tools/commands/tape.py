from difflib import get_close_matches
from typing import Literal

import click

from runtally.drivers.tape import Tape
from runtally.journal import Journal
from runtally.projections.play import note_hints
from runtally.tools import options
from runtally.tools.output import Result, inert, warn
from runtally.tools.views.terminal import heading, show, table

_MOVES: dict[str, Literal["done", "dropped", "promoted"]] = {
    "promote": "promoted",
    "done": "done",
    "drop": "dropped",
}
_STATUSES = click.Choice(["open", "done", "dropped", "all"])


@click.command("tape")
@click.argument("words", metavar="TEXT | list | promote ID | done ID | drop ID", nargs=-1)
@click.option("--game", default="game", metavar="NAME", help="Whose notes these are, if several.")
@click.option("--status", type=_STATUSES, default="open", help="What to list. Default: open.")
@options.journal_and_json
def command(words: tuple[str, ...], game: str, status: str, journal: Journal) -> Result:
    """Note a first impression, or work through the punch list.

    The tape is your own notes on a game. The punch list holds those that you decided to fix.

    \b
      runtally tape "The door sticks"   add a note
      runtally tape list                show what is open
      runtally tape promote ID          close a note, and put it on the punch list
      runtally tape done ID             close an item; `drop` closes it unfixed
    """
    tape = Tape(journal, game)
    if words in ((), ("list",)):
        return _list(tape, status)
    if words[0] == "list":
        raise click.UsageError("`tape list` takes --status, and no words; a note goes in quotes.")
    if words[0] not in _MOVES:
        return _add(tape, words)
    if len(words) != 2:
        raise click.UsageError(f"`tape {words[0]}` takes one id; a note goes in quotes.")
    item = tape.move(words[1], _MOVES[words[0]])
    state = "on the punch list" if words[0] == "promote" else item.status
    return Result({"item": item, "hints": []}, lambda: f"{item.id} is {state}: {item.text}")


def _add(tape: Tape, words: tuple[str, ...]) -> Result:
    item, new = tape.add(" ".join(words))
    if len(words) <= 2 and " " not in words[0]:
        for verb in get_close_matches(words[0], ["list"] if len(words) == 1 else _MOVES, 1):
            warn(f"hint: this was taken for a note. Did you mean {verb!r}?")
    hints = note_hints(item.text)

    def view() -> None:
        outcome = "added" if new else f"was already there ({item.status})"
        print(inert(f"{item.id} {outcome}: {item.text}"))
        for hint in hints:
            warn(f"hint: {hint}")

    return Result({"item": item, "hints": hints}, view)


def _list(tape: Tape, status: str) -> Result:
    items = [item for item in tape.items().values() if status in ("all", item.status)]

    def view() -> None:
        if not items:
            print("The tape is empty." if status == "all" else f"Nothing is {status}.")
        for title, promoted in (("Punch list", True), ("Tape", False)):
            if rows := [(i.id, i.status, i.text) for i in items if bool(i.source) == promoted]:
                show(heading(title), table(("=id", "=status", "note"), rows))

    return Result({"items": items}, view)
