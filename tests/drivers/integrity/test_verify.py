"""`runtally verify` and `runtally anchor`."""

import json
import shutil

import pytest

from fakes.cli import runtally
from runtally.drivers.integrity import take_anchor, verify
from runtally.journal import salvage
from runtally.journal.events import (
    ActionEnded,
    DispatchEnded,
    DispatchStarted,
    NoteAdded,
    ScreenObserved,
)

STARTED = DispatchStarted(dispatch_id="d1", engine="anthropic")
ENDED = DispatchEnded(dispatch_id="d1", outcome="completed")


def write(journal, stream, *events):
    with journal.writer(stream) as writer:
        writer.extend(NoteAdded(text=e) if isinstance(e, str) else e for e in events)
    return journal.path(stream)


def edit(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new))


def screen(frame):
    return ScreenObserved(step=0, url="/", title="", text="", frame=frame)


def found(done):
    return [(p["stream"], p["line"], p["code"]) for p in done.json["problems"]]


@pytest.fixture
def anchor(journal, tmp_path):
    write(journal, "runs/a", STARTED, ENDED, "one")
    write(journal, "notes/game", "two")
    done = runtally("anchor", "--out", tmp_path / "anchor.json", "--json", journal=journal)
    assert (done.returncode, done.json["streams"], done.json["events"]) == (0, 2, 6)
    return tmp_path / "anchor.json"


def test_every_problem_is_listed_in_one_pass(journal):
    good, changed, gone = (journal.keep_evidence(data, "png") for data in (b"a", b"b", b"c"))
    journal.evidence_path(changed).write_bytes(b"B")
    journal.evidence_path(gone).unlink()
    write(journal, "runs/a", screen(good), screen(changed), screen(gone), screen(gone))
    write(journal, "runs/b", STARTED, STARTED, ENDED, ENDED)
    write(journal, "runs/c", ENDED, ActionEnded(step=1, changed=True))
    path = write(journal, "runs/d", STARTED, ENDED, "one", "two")
    edit(path, b"anthropic", b"openai")  # Its end is not blamed as well.
    edit(path, b"two", b"2")
    shutil.copy(write(journal, "runs/e"), journal.path("runs/f"))
    journal.path("runs/g").symlink_to("nowhere")
    done = runtally("verify", "--json", journal=journal)
    assert (done.returncode, done.json["ok"]) == (3, False)
    assert found(done) == [
        ("runs/a", 3, "evidence_changed"),
        ("runs/a", 4, "evidence_missing"),
        ("runs/b", 3, "doubled_id"),
        ("runs/b", 5, "doubled_id"),
        ("runs/c", 2, "end_without_start"),
        ("runs/c", 3, "end_without_start"),
        ("runs/d", 2, "bad_hash"),
        ("runs/d", 5, "bad_hash"),
        ("runs/f", 1, "wrong_stream"),
        ("runs/g", 1, "unreadable"),
    ]
    shown = runtally("verify", journal=journal).stdout
    assert "runs/d.jsonl, line 2" in shown and "10 problems" in shown
    assert max(map(len, shown.splitlines())) <= 80


def test_a_torn_tail_and_an_unfinished_dispatch_are_not_damage(journal):
    with write(journal, "runs/a", STARTED).open("ab") as file:
        file.write(b'{"type"')
    done = runtally("verify", "--json", journal=journal)
    assert (done.returncode, done.json["ok"], found(done)) == (
        0,
        True,
        [("runs/a", 3, "torn_tail")],
    )


def test_streams_may_grow_after_an_anchor(journal, anchor):
    write(journal, "runs/a", "more")
    write(journal, "runs/new")
    done = runtally("verify", "--against", anchor, journal=journal)
    assert done.returncode == 0 and "intact" in done.stdout


def test_an_anchor_shows_a_rewrite_and_a_removed_file_which_the_chain_cannot(journal, anchor):
    shutil.rmtree(journal.root)
    assert runtally("verify", "--against", anchor, journal=journal).returncode == 3
    write(journal, "runs/a", STARTED, ENDED, "ONE", "and more")
    assert verify(journal).ok
    done = runtally("verify", "--against", anchor, "--json", journal=journal)
    assert done.returncode == 3
    assert found(done) == [("runs/a", 4, "anchored_changed"), ("notes/game", 1, "anchored_gone")]


def test_an_anchor_shows_every_truncation(journal):
    path = write(journal, "runs/a", STARTED, ENDED, "one")
    data, anchor = path.read_bytes(), take_anchor(journal)
    for size in range(len(data) + 1):
        path.write_bytes(data[:size])
        codes = [problem.code for problem in verify(journal, anchor).problems if problem.is_damage]
        # Without its last newline, the stream still has every event.
        assert codes == ([] if size >= len(data) - 1 else ["anchored_gone"]), size


def test_an_anchor_replaces_only_one_that_still_holds(journal, anchor):
    write(journal, "runs/a", "more")
    assert runtally("anchor", "--out", anchor, journal=journal).returncode == 0
    kept = anchor.read_bytes()
    assert json.loads(kept)["streams"]["runs/a"]["events"] == 5
    journal.path("notes/game").unlink()
    assert runtally("anchor", "--out", anchor, journal=journal).returncode == 3
    assert anchor.read_bytes() == kept
    assert runtally("anchor", "--out", journal.path("runs/a"), journal=journal).returncode == 2
    assert verify(journal).ok


def test_damage_is_not_anchored(journal, tmp_path):
    edit(write(journal, "runs/a", "one"), b"one", b"1")
    assert runtally("anchor", "--out", tmp_path / "out", journal=journal).returncode == 3
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("content", [b"", b'{"streams": {}}'])
def test_a_file_that_is_no_anchor_proves_nothing(journal, tmp_path, content):
    write(journal, "runs/a")
    (tmp_path / "a").write_bytes(content)
    done = runtally("verify", "--against", tmp_path / "a", "--json", journal=journal)
    assert (done.returncode, done.json["error"]["code"]) == (2, "bad_anchor")


@pytest.mark.parametrize("before", [b"\n", b"\r\n"])
@pytest.mark.parametrize("after", [b"\n", b"\r\n"])
def test_a_salvaged_stream_verifies_with_other_line_ends(journal, before, after):
    original = write(journal, "runs/a", "one", "two", "three")
    edit(original, b"two", b"2")
    edit(original, b"\n", before)
    salvage(journal, "runs/a")
    for path in journal.files("runs/a"):
        edit(path, b"\r", b"")
        edit(path, b"\n", after)
    assert verify(journal).ok
    edit(original, b"one", b"1")
    assert [problem.code for problem in verify(journal).problems] == ["bad_salvage"]
