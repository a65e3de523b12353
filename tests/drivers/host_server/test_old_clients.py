"""The copy of a run that a client of release 0.1 gets."""

from io import BytesIO
from pathlib import Path
from typing import get_args

from fakes.old_release import is_readable
from runtally.drivers.host_server._old_clients import old_copy
from runtally.journal import Head, Journal, events, scan

ACTIONS = {
    events.Click(target="Go"): None,
    events.Key(key="a", ms=5): None,
    events.Type(text="Ada"): None,
    events.Navigate(url="/"): None,
    events.Wait(ms=5): None,
    events.Click(target="Go", button="right"): '[right-click "Go"]',
    events.Drag(target="Card", to="Pile"): '[drag "Card" to "Pile"]',
    events.Swipe(direction="left"): "[swipe left]",
    events.Wheel(dy=9): "[turn the wheel by 0, 9]",
    events.Expect(text="Won"): '[expect "Won"]',
    events.Burst(inputs="a b c d e f"): "[play a b c d and 2 more]",
}


def test_every_kind_of_action_fault_and_note_can_be_read(journal):
    assert set(map(type, ACTIONS)) == set(get_args(events.Action))
    sources = get_args(events.NoteSource)
    with journal.writer("runs/r") as writer:
        writer.extend(
            [events.ActionStarted(step=1, action=action) for action in ACTIONS]
            + [events.ActionEnded(step=1, changed=True, again=action) for action in ACTIONS]
            + [
                events.ActionEnded(step=1, changed=True, fault=f)
                for f in get_args(events.GameFault)
            ]
            + [events.NoteAdded(text=source, source=source) for source in sources]
        )
    stated, data = old_copy(journal, "runs/r")
    copy = list(scan(BytesIO(data), "runs/r", head := Head()))
    assert all(map(is_readable, copy))
    assert (stated.seq, stated.hash) == (head.seq, head.hash.decode())
    assert [(e.seq, e.at) for e in copy] == [(e.seq, e.at) for e in journal.read("runs/r")]
    expected = [events.Key(key=key) if key else action for action, key in ACTIONS.items()]
    assert [e.action for e in copy if e.type == "action.started"] == expected
    assert tuple(e.text for e in copy if e.type == "note.added") == sources


def test_a_run_that_release_0_1_played_keeps_its_bytes():
    journal = Journal(Path(__file__).parents[2] / "release/format1/host")
    [run] = journal.streams("runs")
    assert old_copy(journal, run).data == journal.path(run).read_bytes()
