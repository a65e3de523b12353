"""What release 0.2 added to format 1. `stored-0.2/` is never regenerated or edited."""

import shutil
import subprocess
import sys

import pytest

from fakes.frozen import RELEASES, event_types, reports_in, sha256_of, still_holds
from runtally.journal import Journal
from runtally.journal.events import NoteAdded, UnknownEvent

STORED = RELEASES / "stored-0.2"
FROZEN_SHA256 = "2a2d63249de36581abbc7974ac9aac4a5ce8b210f133ad17e587309620a0c3ec"
TRUSTING = "--signers signers --timestamp-ca authority.pem"


@pytest.fixture
def frozen(enter):
    return enter(STORED.name)


def test_it_has_not_been_touched():
    assert sha256_of(STORED) == FROZEN_SHA256


def test_it_has_every_new_event_type_and_all_are_still_read():
    journals = [Journal(STORED / name) for name in ("journal", "host")]
    events = [event for each in journals for name in each.streams() for event in each.read(name)]
    assert not any(isinstance(event, UnknownEvent) for event in events)
    assert {event.type for event in events} >= event_types("0.2") - event_types("0.1")


@pytest.mark.parametrize("report", reports_in(STORED), ids=lambda report: report["command"])
def test_each_report_is_as_it_was(frozen, report):
    done = frozen(report["command"])
    still_holds(report["output"], done.output)
    assert done.exit == report["exit"]


@pytest.mark.parametrize("log", ["logs/may", "logs/june", "logs/usage.csv"])
def test_imported_rows_are_still_known_and_so_are_archived_ones(frozen, log):
    before = frozen("economics").output["dispatches"]
    rows = frozen(f"import {log}").output["rows"]
    assert (rows["added"], rows["corrected"], rows["known"] > 0) == (0, 0, True)
    assert frozen("economics").output["dispatches"] == before


def test_the_pack_still_checks_out_and_its_month_reproduces_once_it_is_put_back(frozen):
    shutil.unpack_archive("may.zip", "may")
    subprocess.run([sys.executable, "-I", "may/check.py", *TRUSTING.split()], check=True)
    assert frozen("close --show may").exit == 2
    shutil.copytree("may/journal/runs", "journal/runs", dirs_exist_ok=True)
    assert frozen("close --show may").output["reproduced"]


def test_every_run_can_still_be_appended_to(frozen):
    journal = Journal("journal")
    for name in journal.streams("runs"):
        with journal.writer(name) as writer:
            writer.append(NoteAdded(text="Later"))
    assert frozen(f"verify --against anchor.json {TRUSTING}").exit == 0
