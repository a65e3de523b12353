"""The actions to play again, from the one run in a story that has any."""

from collections.abc import Sequence

from runtally.journal import RUNS, BadInput
from runtally.journal.events import Action, ActionStarted
from runtally.projections.play import script, steps
from runtally.projections.replay._post_mortem import Recording
from runtally.projections.replay._timeline import TimelineFilter


def script_of(read: Sequence[Recording], wanted: TimelineFilter) -> list[Action]:
    played = [r for r in read if any(isinstance(entry, ActionStarted) for entry in r.entries)]
    if not played:
        raise BadInput(f"{read[0].head.stream} holds no actions. Name a playtest.")
    if len(played) > 1:
        ids = ", ".join(RUNS.id_of(recording.head.stream) for recording in played)
        raise BadInput(f"A script is one run's. Name one of {ids}.")
    taken = steps(played[0].entries)
    return script(s for s in taken if s.started and wanted.spans(s.started.seq, s.started.at))
