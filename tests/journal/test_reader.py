"""The reader's side of the fault table, its limits, and fuzzing of the line decoder."""

import io
import json
import random
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakes.length import LONG
from runtally.journal import DamagedJournal, Problem
from runtally.journal._line import GENESIS, MAX_LINE_BYTES, chain, decode
from runtally.journal._reader import Head, scan
from runtally.journal.events import DispatchEnded, Event, NoteAdded, UnknownEvent, Usage

STREAM = "notes/game"
USAGE = Usage(model="m", input=1, cache_read=2, cache_write=3, output=4)
LOOKS_SEALED = {"hash": "a" * 64}


def entries(data, head=None):
    return list(scan(io.BytesIO(data), STREAM, head or Head()))


def outline(data, head=None):
    """Each event's seq, and each problem's code and line."""
    return [(e.code, e.line) if isinstance(e, Problem) else e.seq for e in entries(data, head)]


def followed_by(data, body):
    """With one more line, whose hash is right whatever it holds."""
    return data + chain(data[-67:-3], body + b'"hash":"')[0]


@pytest.fixture
def sample(journal, path):
    with journal.writer(STREAM) as writer:
        writer.append(NoteAdded(text="Tür * J @ \u2028 \0 🚪"))
        writer.append(
            DispatchEnded(
                dispatch_id="d1",
                outcome="completed",
                usage=(USAGE,),
                raw_usage=LOOKS_SEALED,
                reported_usd="0.25",
            )
        )
    return path.read_bytes()


CASES = {
    "intact": (lambda a, b, c, d, e: [a, b, c, d, e], [1, 2, 3, 4, 5]),
    "empty": (lambda *_: [], []),
    "torn": (lambda a, b, c, *_: [a, b, c[:-9]], [1, 2, ("torn_tail", 3)]),
    "NUL tail": (lambda a, b, *_: [a, b, bytes(4096)], [1, 2, ("torn_tail", 3)]),
    "garbage tail": (lambda a, *_: [a, b"\xff\n{\n\n"], [1, ("torn_tail", 2)]),
    "hole in the last line": (
        lambda a, b, *_: [a, b[:9] + bytes(30) + b[39:]],
        [1, ("torn_tail", 2)],
    ),
    "no newline": (lambda a, b, *_: [a, b[:-1]], [1, 2]),
    "damaged newline": (lambda a, b, *_: [a, b[:-1] + b"\0"], [1, 2, ("torn_tail", 2)]),
    "hole": (
        lambda a, b, c, d, _: [a, bytes(30) + b[30:], c, d],
        [1, ("malformed", 2), 3, 4],
    ),
    "hole up to the last line": (lambda a, b, c, *_: [a, bytes(len(b)), c], [1, ("malformed", 2)]),
    "hole in a hash, up to the last line": (
        lambda a, b, c, *_: [a, b[:-30] + bytes(30), c],
        [1, ("malformed", 2)],
    ),
    "long NUL tail": (
        lambda a, b, *_: [a, b[:9], bytes(3 * MAX_LINE_BYTES)],
        [1, ("torn_tail", 2)],
    ),
    "long NUL tail from the newline on": (
        lambda a, b, *_: [a, b[:-1], bytes(3 * MAX_LINE_BYTES)],
        [1, 2, ("torn_tail", 2)],
    ),
    "long hole up to the last line": (
        lambda a, _, c, *__: [a, bytes(3 * MAX_LINE_BYTES), c],
        [1, ("line_too_long", 2)],
    ),
    "edit": (lambda a, b, c, *_: [a, b.replace(b"one", b"1"), c], [1, ("bad_hash", 2), 3]),
    "edit of the last line": (lambda a, b, *_: [a, b.replace(b"one", b"1")], [1, ("bad_hash", 2)]),
    "edit of the last line, saved with no newline": (
        lambda a, b, *_: [a, b.replace(b"one", b"1")[:-1]],
        [1, ("bad_hash", 2)],
    ),
    "edit of the last seal": (lambda a, b, *_: [a, b[:-2] + b",}\n"], [1, ("bad_hash", 2)]),
    "event added by hand": (
        lambda a, b, *_: [a, b[: b.index(b',"hash"')] + b"}\n"],
        [1, ("bad_hash", 2)],
    ),
    "two edits": (
        lambda a, b, c, d, e: [a, b.replace(b"one", b"1"), c, d.replace(b"three", b"3"), e],
        [1, ("bad_hash", 2), 3, ("bad_hash", 4), 5],
    ),
    "line removed": (lambda a, b, _, d, e: [a, b, d, e], [1, 2, ("seq_gap", 3), 5]),
    "first line removed": (lambda _, b, c, *__: [b, c], [("seq_gap", 1), 3]),
    "line doubled": (lambda a, b, c, *_: [a, b, b, c], [1, 2, ("seq_gap", 3), 3]),
    "blank line": (lambda a, b, *_: [a, b"\n", b], [1, ("malformed", 2), 2]),
    "two on a line": (lambda a, b, c, d, _: [a, b[:-1], c, d], [1, 2, ("malformed", 2), 3, 4]),
    "two on the last line": (lambda a, b, c, *_: [a, b[:-1], c], [1, 2, ("malformed", 2), 3]),
    "CRLF and a byte-order mark": (
        lambda *lines: [b"\xef\xbb\xbf", *(line[:-1] + b"\r\n" for line in lines)],
        [1, 2, 3, 4, 5],
    ),
    "UTF-16": (lambda *lines: [b"".join(lines).decode().encode("utf-16")], [("malformed", 1)]),
    "pretty-printed": (
        lambda *lines: [json.dumps(json.loads(line), indent=2).encode() + b"\n" for line in lines],
        [("malformed", 1)],
    ),
    "too long": (
        lambda a, b, *_: [a, b"x" * (3 * MAX_LINE_BYTES) + b"\n", b],
        [1, ("line_too_long", 2), 2],
    ),
}


@pytest.mark.parametrize(("change", "expected"), CASES.values(), ids=CASES)
def test_what_a_reader_finds(path, change, expected):
    assert outline(b"".join(change(*path.read_bytes().splitlines(keepends=True)))) == expected


def test_read_gives_what_is_intact_then_names_file_line_and_offset(journal, path):
    data = path.read_bytes().replace(b"two", b"TWO")
    path.write_bytes(data)
    events, offset = journal.read(STREAM), len(b"".join(data.splitlines(keepends=True)[:2]))
    assert [next(events).seq, next(events).seq] == [1, 2]
    with pytest.raises(DamagedJournal, match=rf"notes/game.jsonl, line 3 \(byte {offset}\)"):
        next(events)
    assert path.read_bytes() == data


def test_a_stream_under_another_name(journal, path):
    path.rename(path.with_name("other.jsonl"))
    problem = next(journal.scan("notes/other"))
    assert (problem.code, problem.line) == ("wrong_stream", 1)


def test_a_gap_in_seq_shows_even_when_the_hashes_were_made_to_fit(path):
    body = b'{"type":"note.added","seq":9,"at":"2026-01-01T00:00:00Z","text":"",'
    assert outline(followed_by(path.read_bytes(), body))[-2:] == [("seq_gap", 6), 9]


def test_an_unknown_type_is_verified_and_an_unknown_field_is_passed_over(path):
    stamp = b'"at":"2026-01-01T00:00:00Z","new":[1],'
    data = followed_by(path.read_bytes(), b'{"type":"moon.rose","seq":6,' + stamp)
    *_, unknown, note = entries(
        followed_by(data, b'{"type":"note.added","seq":7,"text":"a",' + stamp)
    )
    assert (type(unknown), unknown.type, note.text) == (UnknownEvent, "moon.rose", "a")


def test_every_flipped_bit_is_reported_or_changes_no_event(sample):
    original, counts = entries(sample), Counter()
    for bit in range(len(sample) * 8):
        flipped = bytearray(sample)
        flipped[bit // 8] ^= 1 << bit % 8
        found = entries(flipped)
        events = [entry for entry in found if isinstance(entry, Event)]
        damaged = any(isinstance(entry, Problem) and entry.is_damage for entry in found)
        assert damaged or events == original, bit
        assert len(events) >= len(original) - 1 and all(event in original for event in events), bit
        counts["damage" if damaged else "no event changed"] += 1
    print(len(sample), "bytes", dict(counts))


def test_no_hole_that_spares_the_last_line_passes_as_a_torn_tail(sample):
    last_line = sample.rindex(b"\n", 0, -1) + 1
    for start in range(last_line):
        for end in (last_line - 1, last_line):
            found = entries(sample[:start].ljust(end, b"\0") + sample[end:])
            damaged = any(isinstance(entry, Problem) and entry.is_damage for entry in found)
            assert damaged or start == end, (start, end)


def test_a_cut_at_any_byte_is_never_damage_and_a_reader_can_go_on_from_it(sample):
    original = entries(sample)
    for size in range(len(sample)):
        head = Head()
        found = entries(sample[:size], head)
        assert not any(isinstance(entry, Problem) and entry.is_damage for entry in found), size
        events = [entry for entry in found if isinstance(entry, Event)]
        assert events + entries(sample, head) == original, size


def test_a_reader_that_is_overtaken_by_a_trim_sees_no_damage(journal, path):
    with path.open("ab") as file:
        file.write(b'{"type":"note.added","seq":6,"at":"2020-01-01T')
    reader = journal.scan(STREAM)
    first = next(reader)  # It now holds the torn bytes in its buffer.
    with journal.writer(STREAM) as writer:
        writer.append(NoteAdded(text="five"))
    assert [first, *reader] == list(journal.read(STREAM))


def test_mangled_streams_give_no_event_that_was_not_written(sample):
    chance, original = random.Random(1), entries(sample)
    pieces = [b"", b"\n", b"\r\n", b"\0" * 70, b'"hash":"', b'"}', b"\xef\xbb\xbf", b"[" * 3000]
    for _ in range(100_000 if LONG else 4000):
        data = bytearray(sample)
        for _ in range(chance.randint(1, 4)):
            start, source = chance.randrange(len(data) + 1), chance.randrange(len(sample))
            copied = sample[source : source + chance.randrange(400)]
            piece = chance.choice([*pieces, copied, chance.randbytes(3)])
            data[start : start + chance.choice([0, 1, 70, 300])] = piece
        found = entries(data)
        assert all(isinstance(entry, Problem) or entry in original for entry in found), data
        if not any(isinstance(entry, Problem) and entry.is_damage for entry in found):
            events = [entry for entry in found if isinstance(entry, Event)]
            assert events == original[: len(events)], data


AWKWARD = st.sampled_from(["NaN", "1e999999999999999999999", "0001-01-01T00:00:00+23:59", "\ud800"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | AWKWARD,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)
FIELDS = st.sampled_from(["type", "seq", "at", "usage", "reported_usd", "raw_usage", "new"])


@settings(max_examples=400)
@given(st.dictionaries(FIELDS, JSON, max_size=2))
def test_a_line_with_a_right_hash_and_any_values_is_an_event_or_damage(changes):
    fields = {"type": "dispatch.ended", "seq": 1, "at": "2026-01-01T00:00:00Z"}
    fields |= {"dispatch_id": "d", "outcome": "cut"} | changes
    line, _ = chain(GENESIS, json.dumps(fields).encode()[:-1] + b',"hash":"')
    last = entries(line)[-1]
    assert last == decode(line) if isinstance(last, Event) else last.code == "malformed"


MEASURE = """import json, resource, sys, time
from runtally.tools.cli import main
began = time.perf_counter()
status = main(["verify", "--json", "--journal", sys.argv[1]])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
if sys.platform == "linux":  # There, ru_maxrss starts from the parent's.
    peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
print(json.dumps([status, peak / 1e6, time.perf_counter() - began]), file=sys.stderr)
"""


@pytest.mark.parametrize("code", ["line_too_long", "malformed"])
def test_a_line_of_1_gib_or_100_000_levels_is_refused_in_little_memory(journal, path, code):
    if code == "malformed":
        body = b'{"type":"note.added","seq":6,"text":"","x":' + b"[" * 100_000 + b"]" * 100_000
        path.write_bytes(followed_by(path.read_bytes(), body + b","))
    else:
        with path.open("ab") as file:
            file.write(b'{"type":"note.added","text":"')
            file.truncate(file.tell() + (1 << 30))  # sparse
    done = subprocess.run([sys.executable, "-c", MEASURE, journal.root], capture_output=True)
    path.unlink()
    status, megabytes, seconds = json.loads(done.stderr)
    print(f"{code}: {megabytes:.0f} MB, {seconds:.2f} s")
    assert [(p["code"], p["line"]) for p in json.loads(done.stdout)["problems"]] == [(code, 6)]
    assert status == 3 and megabytes < 200
