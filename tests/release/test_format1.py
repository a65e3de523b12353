"""Format 1, as release 0.1 wrote it. `format1/` is never regenerated or edited: mend the code."""

import hashlib
import json
from pathlib import Path

import pytest

from fakes.frozen import event_types, reports_in, sha256_of, still_holds
from fakes.hosts import ENV, Served, pack
from runtally.journal import Journal
from runtally.journal.events import NoteAdded, UnknownEvent

FORMAT_1 = Path(__file__).with_name("format1")
FROZEN_SHA256 = "4737657e3e9d672e359739ec29017e211b87cdece8cad969f2d335a79796a49a"


def corrected(output):
    """Release 0.1 was wrong to count a link that the player followed as a fault of the game.

    Both runs of the frozen job clicked one such link.
    """
    lists = {key: output[key] for key in ("findings", "kept") if key in output}
    right = {key: [f for f in found if f["kind"] != "refusal"] for key, found in lists.items()}
    if "comparison" in output and right != lists:
        for key in ("runs", "comparison"):
            right[key] = [row | {"findings": row["findings"] - 1} for row in output[key]]
    return output | right


def append_as_a_later_release(path, **fields):
    """By the documented format alone."""
    last = json.loads(path.read_bytes().splitlines()[-1])
    line = json.dumps({"seq": last["seq"] + 1, "at": last["at"], **fields})
    body = line[:-1] + ',"hash":"'
    digest = hashlib.sha256((last["hash"] + body).encode()).hexdigest()
    with path.open("a") as stream:
        stream.write(f'{body}{digest}"}}\n')


def test_it_has_not_been_touched():
    assert sha256_of(FORMAT_1) == FROZEN_SHA256


def test_it_has_every_event_type_of_the_release_and_all_are_still_read():
    journals = [Journal(FORMAT_1 / name) for name in ("journal", "host")]
    events = [event for each in journals for name in each.streams() for event in each.read(name)]
    assert not any(isinstance(event, UnknownEvent) for event in events)
    assert {event.type for event in events} == event_types("0.1")


@pytest.mark.parametrize("report", reports_in(FORMAT_1), ids=lambda report: report["command"])
def test_each_report_is_as_it_was(frozen, report):
    done = frozen(report["command"])
    still_holds(corrected(report["output"]), done.output)
    assert done.exit == report["exit"]


def test_every_stream_can_still_be_appended_to(frozen):
    journal = Journal("journal")
    for name in journal.streams():
        with journal.writer(name) as writer:
            writer.append(NoteAdded(text="Later"))
    assert frozen("verify --against anchor.json").exit == 0


def test_a_later_releases_fields_are_passed_over_and_its_types_mark_reports_incomplete(frozen):
    [run] = (run for run in frozen("runs").output["runs"] if run["controller"] == "script")
    path, name = Journal("journal").path(f"runs/{run['run_id']}"), run["run_id"]
    append_as_a_later_release(path, type="note.added", text="Hello", mood={"from": "the future"})
    assert frozen(f"economics {name}").output["cost"] == {"usd": "0", "basis": "complete"}
    append_as_a_later_release(path, type="dispatch.refunded", usd="1")
    money, story = frozen(f"economics {name}"), frozen(f"replay {name}").output
    assert (money.exit, money.output["cost"]["basis"]) == (0, "lower_bound")
    assert (money.output["tokens_complete"], money.output["left_out"]["unknown"]) == (False, 1)
    assert (story["runs"][0]["complete"], story["timeline"][-2]["text"]) == (False, "Hello")
    assert (frozen("verify").exit, frozen("verify").output["unknown"]) == (0, 1)


def test_the_host_serves_its_old_ledger_and_a_later_releases_event_blocks_payment(
    frozen, monkeypatch
):
    for name, value in ENV.items():
        monkeypatch.setenv(name, value)
    with Served(Path("host").absolute(), "--workers", 0) as host:
        host.fund("counter", 1000)
        at, before = f"--host {host.url} --game counter --yes", len(host.wallet("counter").charges)
        assert frozen(f"build upload {pack('new.zip')} {at}").exit == 0
        assert frozen(f"hosted run {at}").exit == 0
        stream = next(Path("journal/admissions").glob("run-*.jsonl"))
        append_as_a_later_release(stream, type="admission.disputed")
        assert frozen(f"hosted run {at}").exit == 4
        assert len(host.wallet("counter").charges) == before + 1
