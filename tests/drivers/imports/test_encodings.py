"""A bad byte costs its own line, and rows keep the ids that release 0.1 gave them."""

import json

import pytest

from runtally.drivers.imports import ImportOptions, import_log
from runtally.journal.events import DispatchEnded, DispatchStarted, RunStarted, SourceOpened

ROW = {"ts": "2026-06-21T10:00:00Z", "model": "gpt-4o", "input_tokens": 10, "output_tokens": 5}
KINDS = ["jsonl", "csv", "quoted csv"]


def log(kind, *stages):
    rows = [ROW | {"stage": stage} for stage in stages]
    if kind == "jsonl":
        return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    cell = '"{}"' if kind == "quoted csv" else "{}"
    lines = [rows[0], *(row.values() for row in rows)]
    return "".join(",".join(map(cell.format, line)) + "\n" for line in lines)


@pytest.fixture
def counts(journal, tmp_path):
    """Imports these bytes, and gives what became of the rows."""

    def counts(data):
        (tmp_path / "log").write_bytes(data)
        imported = import_log(journal, tmp_path / "log", ImportOptions())
        assert all("not valid text" in line.reason for line in imported.unreadable)
        return {kind: count for kind, count in imported.rows.items() if count}

    return counts


def imported_before(journal, row):
    with journal.writer("runs/earlier") as writer:
        writer.extend(
            [
                RunStarted(kind="import", subject="log"),
                SourceOpened(path="log", sha256="0" * 64, size_bytes=1, first_row=row),
                DispatchStarted(dispatch_id=row, engine="openai"),
                DispatchEnded(dispatch_id=row, outcome="completed"),
            ]
        )


def lost(journal):
    (stream,) = journal.streams()
    return sum(event.lines for event in journal.read(stream) if event.type == "loss.recorded")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tail", [b"\xff", b"\xff\n", b"\xe9\n\xe9\n\xe9\n", b"\xc3"])
def test_bad_bytes_appended_cost_their_own_lines(counts, kind, tail):
    data = log(kind, "plain", "café").encode()
    assert counts(data) == {"added": 2}
    assert counts(data + tail) == {"known": 2, "unreadable": len(tail.splitlines())}


@pytest.mark.parametrize("kind", KINDS)
def test_a_bad_byte_before_the_first_accent_costs_its_own_line(counts, calls, kind):
    data = log(kind, "plain", "café").encode().replace(b"plain", b"pl\xffin")
    assert counts(data) == {"added": 1, "unreadable": 1}
    assert [call.started.stage for call in calls()] == ["café"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("first", ["plain", "café"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_character_cut_in_a_live_log_is_read_once_whole(
    counts, calls, journal, kind, first, encoding
):
    data = log(kind, first, "5 €").encode(encoding)
    assert counts(data[: data.index("€".encode(encoding)) + 1]) == {"added": 1, "unreadable": 1}
    assert counts(data) == {"known": 1, "added": 1}
    assert ([call.started.stage for call in calls()], lost(journal)) == ([first, "5 €"], 0)


def test_a_replacement_character_that_was_logged_is_not_a_bad_byte(counts):
    assert counts(log("jsonl", "\ufffd").encode()) == {"added": 1}


def test_jsonl_in_windows_1252_reads_like_the_same_log_in_utf_8(counts):
    text = log("jsonl", "plain", "café")
    assert counts(text.encode("cp1252")) == {"added": 2}
    assert counts(text.encode()) == {"known": 2}


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_a_windows_1252_line_that_is_also_valid_utf_8_does_not_decide_for_the_file(counts, kind):
    assert counts(log(kind, "NESCAFÉ®").encode("cp1252")) == {"added": 1}
    text = log(kind, "NESCAFÉ®", "résumé", "thé")
    assert counts(text.encode("cp1252")) == {"known": 1, "added": 2}
    assert counts(text.encode()) == {"known": 3}


# What release 0.1 called the row whose stage it read as each of these.
IDS = {
    "jsonl": {
        "café": "i_de0816157a014a0b3c8895f7",
        "cafÃ©": "i_80e47d2c33c9c7e57c3da613",
        "caf\ufffd": "i_532959b3bd69a5184b3eab8c",
    },
    "csv": {
        "café": "i_445a4bd0de598fd88ce772a1",
        "cafÃ©": "i_e2379129524012b7b9786eb9",
        "caf\ufffd": "i_ca8a2b0661ca87269a7a8f79",
    },
}


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("kind", IDS)
def test_a_row_has_the_id_that_it_had_in_release_0_1(counts, calls, kind, encoding):
    counts(log(kind, "café").encode(encoding))
    assert [call.started.dispatch_id for call in calls()] == [IDS[kind]["café"]]


def test_the_only_accent_of_a_long_table_may_be_on_its_last_line(counts, calls):
    counts(log("csv", *["x" * 50_000] * 30, "café").encode("cp1252"))
    assert calls()[-1].started.dispatch_id == IDS["csv"]["café"]


@pytest.mark.parametrize("kind", IDS)
@pytest.mark.parametrize(
    ("written", "read_as"),
    [(b"caf\xc3\xa9", "cafÃ©"), (b"caf\xe9", "café"), (b"caf\xe9", "caf\ufffd")],
)
def test_a_row_that_release_0_1_read_in_another_encoding_stays_known(
    counts, journal, kind, written, read_as
):
    imported_before(journal, IDS[kind][read_as])
    data = log(kind, "STAGE", "thé").encode().replace(b"STAGE", written)
    assert counts(data) == {"known": 1, "added": 1}
    assert lost(journal) == 0


def test_a_table_whose_byte_order_mark_release_0_1_misread_stays_known(counts, journal):
    imported_before(journal, "i_295c7e55bfeae2de20024661")
    text = "note,ts,model,id,input_tokens,output_tokens,stage\n"
    text += "a,2026-06-21T10:00:00Z,gpt-4o,,10,5,x\n"
    assert counts(text.encode("utf-8-sig") + b"\xff\n") == {"known": 1, "unreadable": 1}
