"""`runtally salvage`: the way on from damage, which neither counts twice nor hides the loss."""

import shutil
from hashlib import sha256

import pytest

from fakes.cli import runtally
from fakes.streams import call, usage
from runtally.drivers.integrity import take_anchor, verify
from runtally.drivers.reading import find
from runtally.journal import DamagedJournal, salvage
from runtally.journal.events import LossRecorded, NoteAdded

STREAM = "notes/game"


def write(journal, *events, stream=STREAM):
    with journal.writer(stream) as writer:
        writer.extend(NoteAdded(text=e) if isinstance(e, str) else e for e in events)
    return journal.path(stream)


def spoil(path, number):
    lines = path.read_bytes().splitlines(keepends=True)
    lines[number - 1] = lines[number - 1].replace(b'"at":"2', b'"at":"3')
    path.write_bytes(b"".join(lines))


def outline(journal):
    """Each note's text, and a dash for each loss."""
    shown = (e for e in journal.read(STREAM) if isinstance(e, NoteAdded | LossRecorded))
    return "".join(getattr(event, "text", "-") for event in shown)


def codes(journal, anchor=None):
    return [problem.code for problem in verify(journal, anchor).problems]


def test_totals_count_each_event_once_and_show_the_loss(journal):
    path = write(journal, *call(usage()), *call(usage()), *call(usage()), stream="runs/a")
    spoil(path, 5)
    damaged = path.read_bytes()
    done = runtally("salvage", "--json", journal=journal)
    assert done.returncode == 0
    assert [(s["stream"], s["kept"], s["lost"]) for s in done.json["salvaged"]] == [
        ("runs/a", 6, 1)
    ]
    assert path.read_bytes() == damaged

    done = runtally("economics", "--json", journal=journal)
    assert done.returncode == 0
    assert (done.json["dispatches"]["total"], done.json["tokens"]["input"]) == (3, 2000)
    assert (done.json["left_out"]["lost"], done.json["tokens_complete"]) == (1, False)
    done = runtally("verify", journal=journal)
    assert done.returncode == 0 and "runs/a was salvaged and lacks 1 event" in done.stdout
    assert "nothing to salvage" in runtally("salvage", "a", path, journal=journal).stdout
    assert find(journal, str(journal.path("runs/a"))).journal.root == journal.root


DAMAGE = {
    "an edit": (lambda n: [*n[:2], n[2].replace(b'"b"', b'"B"'), *n[3:]], "a-cde"),
    "the last line": (lambda n: [*n[:5], n[5].replace(b'"e"', b'"E"')], "abcd-"),
    "the first line": (lambda n: [n[0].replace(b"game", b"GAME"), *n[1:]], "abcde"),
    "a hole": (lambda n: [n[0], bytes(len(n[1]) + 20), n[2][20:], *n[3:]], "--cde"),
    "a removed line": (lambda n: [*n[:2], *n[3:]], "a--de"),
    "a doubled block": (lambda n: [*n[:4], *n[1:]], "abcde"),
    "the file twice": (lambda n: n + n, "abcde------"),
    "moved lines": (lambda n: [n[0], *n[3:5], *n[1:3], n[5]], "---d---"),
    "garbage between": (lambda n: [*n[:2], b"<<<<<<< HEAD\n", *n[2:]], "abcde"),
    "a line that readers give up on": (lambda n: [*n[:2], bytes(40 << 20), b"\n", *n[2:]], "abcde"),
    "joined lines": (lambda n: [*n[:2], n[2][:-1], *n[3:]], "abcde"),
    "damage and a torn tail": (lambda n: [n[0], b"\n", *n[1:5], n[5][:30]], "abcd"),
    "nothing readable": (lambda n: [b"a\nb\nc\n"], "--"),
}


@pytest.mark.parametrize(("damage", "expected"), DAMAGE.values(), ids=DAMAGE)
def test_what_is_kept_keeps_its_seq_and_its_time(journal, damage, expected):
    path = write(journal, *"abcde")
    before = list(journal.read(STREAM))
    path.write_bytes(b"".join(damage(path.read_bytes().splitlines(keepends=True))))
    assert salvage(journal, STREAM).lost == expected.count("-")
    assert outline(journal) == expected
    assert all(event in before for event in journal.read(STREAM) if isinstance(event, NoteAdded))
    assert codes(journal) == []


def test_another_stream_s_lines_are_not_taken_in(journal):
    path, other = write(journal, "a"), write(journal, *"wxyz", stream="notes/other")
    path.write_bytes(path.read_bytes() + other.read_bytes())
    salvage(journal, STREAM)
    assert outline(journal) == "a-----"


def test_unknown_events_and_fields_survive(journal):
    path = write(journal, "a", "b")
    bodies = [
        b'{"type":"%b","seq":%d,"at":"2020-01-01T00:00:00Z","text":"c","new":1.50,"hash":"' % pair
        for pair in [(b"moon.rose", 4), (b"note.added", 5)]
    ]
    for body in bodies:
        data = path.read_bytes()
        digest = sha256(data[-67:-3] + body).hexdigest().encode()
        path.write_bytes(data + body + digest + b'"}\n')
    spoil(path, 2)
    salvage(journal, STREAM)
    assert [line[:-66] for line in journal.path(STREAM).read_bytes().splitlines()[3:5]] == bodies


def test_writers_go_on_under_the_same_name_through_any_number_of_salvages(journal):
    original = write(journal, "a", "b")
    with journal.writer(STREAM) as early:
        spoil(original, 2)
        salvage(journal, STREAM)
        with pytest.raises(DamagedJournal, match="salvaged while open"):
            early.append(NoteAdded(text="nobody would read this"))
    first_copy = write(journal, "c", "d")
    spoil(first_copy, 5)
    assert verify(journal).problems[0].file == "notes/game+salvaged/1.jsonl"
    salvage(journal, STREAM)
    original.unlink()
    first_copy.unlink()
    write(journal, "e")
    assert (journal.streams(), outline(journal), codes(journal)) == ([STREAM], "-b-de", [])


def test_a_salvage_cannot_launder_an_anchored_event(journal):
    path, early = write(journal, "a"), take_anchor(journal)
    write(journal, "b", "c")
    late = take_anchor(journal)
    spoil(path, 3)
    salvage(journal, STREAM)
    assert (codes(journal, early), codes(journal, late)) == ([], ["anchored_changed"])


def test_a_backup_restored_behind_a_copy_is_noticed(journal):
    path = write(journal, "a", "b")
    backup = path.read_bytes()
    spoil(path, 2)
    salvage(journal, STREAM)
    path.write_bytes(backup)
    assert codes(journal) == ["bad_salvage"]
    shutil.rmtree(journal.path(STREAM).parent)
    assert (outline(journal), codes(journal)) == ("ab", [])


def test_a_spare_copy_is_refused_and_the_rest_are_salvaged(journal):
    path = write(journal, "a", "b")
    shutil.copy(path, journal.path("notes/copy"))
    spoil(path, 2)
    done = runtally("salvage", "--json", journal=journal)
    assert (done.returncode, list(done.json["refused"])) == (3, ["notes/copy"])
    assert outline(journal) == "-b"


def test_a_stream_that_cannot_be_read_does_not_stop_the_rest(journal):
    with journal.writer("notes/b") as writer:
        writer.append(NoteAdded(text="one"))
    path = journal.path("notes/b")
    path.write_bytes(path.read_bytes().replace(b"one", b"ONE"))
    path.with_name("a.jsonl").symlink_to("nowhere")
    done = runtally("salvage", "--json", journal=journal)
    assert (done.returncode, list(done.json["refused"])) == (3, ["notes/a"])
    assert [salvaged["stream"] for salvaged in done.json["salvaged"]] == ["notes/b"]


def test_importing_again_does_not_hide_what_a_salvage_lost(journal, tmp_path):
    log = tmp_path / "calls.jsonl"
    log.write_text('{"timestamp":"2026-06-21","model":"x","usage":null}\n')
    path = journal.path(f"runs/{runtally('import', log, '--json', journal=journal).json['run_id']}")
    path.write_bytes(path.read_bytes().replace(b'"model":"x"', b'"model":"y"'))
    runtally("salvage", journal=journal)
    log.write_text(log.read_text() + '{"timestamp":"2026-06-22","model":"x","usage":null}\n')
    assert runtally("import", log, journal=journal).returncode == 0
    assert runtally("economics", "--json", journal=journal).json["left_out"]["lost"] == 1
