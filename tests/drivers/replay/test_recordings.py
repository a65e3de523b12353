from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from fakes.streams import any_dispatch, click, rates
from runtally.drivers.play import Config, check
from runtally.drivers.reading import find
from runtally.drivers.replay import recordings
from runtally.journal import Journal
from runtally.journal.events import HeartbeatSent, NoteAdded, RunEnded, RunStarted
from runtally.projections.replay import post_mortem
from runtally.tools.output import to_json

ERROR = NoteAdded(text="Boom", source="console", severity="minor")
GATE = check(Path(), {}, Config(variables=("TOKEN",)))
happenings = st.one_of(
    any_dispatch(),
    st.builds(click, st.integers(1, 3), st.sampled_from("AB"), changed=st.booleans()),
    st.sampled_from([[ERROR], [GATE], [HeartbeatSent(within_s=30)], [RunEnded(reason="quit")]]),
)


@settings(max_examples=60)
@given(st.lists(happenings, max_size=8), st.data())
def test_at_n_equals_a_replay_of_the_first_n_lines(groups, data):
    with TemporaryDirectory() as folder:
        journal = Journal(folder)
        with journal.writer("runs/a") as writer:
            writer.extend(
                [RunStarted(kind="play", subject="game"), *(e for g in groups for e in g)]
            )
        lines = journal.path("runs/a").read_bytes().splitlines(keepends=True)
        n = data.draw(st.integers(1, len(lines)))
        as_it_stood, then = recordings(find(journal, "a"), rates(), n)
        journal.path("runs/a").write_bytes(b"".join(lines[:n]))
        cut, _ = recordings(find(journal, "a"), rates())
        assert to_json(post_mortem(as_it_stood, then, past=True)) == to_json(
            post_mortem(cut, then, past=True)
        )
        assert as_it_stood[0].head.seq == n
