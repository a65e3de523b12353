"""Who plays in a shared world, when each arrives, and which lines of a script are whose."""

from collections.abc import Iterable, Sequence

from runtally.drivers.controllers import ControllerKind
from runtally.journal import BadInput
from runtally.projections.play import Cue, Part, scripted_parts

# From one player's first screen to the next one's start.
STAGGER_S = 1.0


def script_personas(kinds: Iterable[ControllerKind]) -> list[str]:
    lines = (line for kind in kinds for line in kind.lines)
    return list(dict.fromkeys(persona for persona, _ in lines if persona))


def casting(
    players: Sequence[tuple[ControllerKind, str]], parallel: int | None
) -> tuple[tuple[str, ...], list[Part]]:
    """Each player's name and part, from its kind and its persona."""
    if len(players) < 2:
        raise BadInput("--shared-world needs two players or more. Give --persona for each.")
    if parallel is not None and parallel < len(players):
        raise BadInput("All the players of a shared world play at once, so drop --parallel.")
    scripts = {n: kind for n, (kind, _) in enumerate(players) if kind.is_scripted}
    lines = []
    for persona, move in next((script.lines for script in scripts.values()), ()):
        whose = [n for n in scripts if persona in (None, players[n][1])]
        if not whose:
            raise BadInput(f"The script has lines for {persona!r}. Add it with --persona.")
        lines.append((whose, move))
    openings = [Cue(None, {n - 1: 1} if n else {}, STAGGER_S) for n in range(len(players))]
    twice = len({persona for _, persona in players}) < len(players)
    names = tuple(f"{name} ({kind.name})" if twice else name for kind, name in players)
    return names, scripted_parts(lines, openings)
