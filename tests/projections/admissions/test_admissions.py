"""What the client's journal means: phases, permission to pay, and cost."""

from datetime import date, timedelta
from itertools import permutations

import pytest
from msgspec.structs import replace

from fakes.admissions import ASKED, LOST, PAID, REFUSED, SETTLED, T0, URL, VOID, polled
from runtally.drivers.prices import load_rates
from runtally.journal import Problem
from runtally.journal import events as e
from runtally.projections import admissions
from runtally.projections.admissions import Account, admission, objection
from runtally.projections.costs import economics, merge_tallies, tally


def status(*events, now=T0):
    return admissions.status(admission("admissions/k", [ASKED, *events]), now)


@pytest.mark.parametrize(
    ("phase", "said"),
    [
        ("canceled", {"state": "canceled", "job": "failed"}),
        ("canceled", {"job": "canceled", "summary": "ready"}),
        *(
            ("failed", {side: word})
            for side in ("state", "job")
            for word in ("failed", "budget_exceeded", "interrupted", "stalled", "refused")
        ),
        ("failed", {"state": "recorded_closed", "job": "completed", "summary": "failed"}),
        ("report-ready", {"job": "aggregating", "summary": "ready"}),
        ("report-ready", {"state": "failed", "execution_state": "recorded_closed"}),
        ("analyzing", {"job": "aggregating", "play": "reporting"}),
        ("analyzing", {"job": "uploading"}),
        ("analyzing", {"job": "running", "aggregate": "reporting"}),
        ("capturing", {"job": "running", "play": "uploading"}),
        ("running", {"job": "registered", "play": "playing"}),
        ("running", {"job": "running", "play": "launching"}),
        ("provisioning", {"play": "launching"}),
        ("provisioning", {"job": "registered"}),
        ("provisioning", {"execution_state": "dispatched"}),
        ("queued", {"aggregate": "playing"}),
        ("queued", {"state": "a word of next year's"}),
    ],
)
def test_the_first_phase_that_fits_wins_and_terminal_needs_settlement(phase, said):
    unsettled, settled = (status(PAID, polled(**said, settled=s)) for s in (False, True))
    assert (unsettled.phase, unsettled.terminal) == (phase, False)
    assert settled.terminal == (phase in ("canceled", "failed", "report-ready"))


def test_time_and_reasons_are_tidy_and_a_late_poll_unsettles_nothing():
    later = T0 + timedelta(seconds=7.9)
    assert status(PAID, polled(), now=later).elapsed_s == 7
    assert status(PAID, polled(), now=T0 - timedelta(hours=1)).elapsed_s == 0
    assert status(PAID, polled(ended_at=later), now=T0 + timedelta(days=1)).elapsed_s == 7
    failure = status(PAID, polled("failed", reason="a\n b" * 200)).failure
    assert (len(failure), failure[:5]) == (240, "a ba ")
    assert status(PAID, SETTLED, polled()).terminal


def test_the_hosts_word_of_a_charge_wins_in_any_order():
    said = [PAID, e.AdmissionUnanswered(reason="?"), e.AdmissionVoided(by="person")]
    assert {status(*order).payment for order in permutations(said)} == {"accepted"}
    assert status(replace(PAID, by="person"), VOID).payment == "void"


@pytest.mark.parametrize(
    ("entries", "code"),
    [
        ([ASKED], "payment_unknown"),
        ([replace(ASKED, kind="build")], "payment_unknown"),
        ([replace(ASKED, host="http://localhost:1", host_id=None)], "payment_unknown"),
        ([replace(ASKED, host="https://moved.invalid")], "payment_unknown"),
        ([replace(ASKED, host="https://other.invalid", host_id="other")], None),
        ([replace(ASKED, game="other")], None),
        ([ASKED, PAID], None),
        ([ASKED, VOID], None),
        ([ASKED, REFUSED], None),
        ([ASKED, PAID, Problem("s", 3, 0, "torn_tail", "")], None),
        ([replace(ASKED, game="other"), Problem("s", 3, 0, "bad_hash", "")], "damaged_journal"),
        ([ASKED, PAID, e.UnknownEvent(stored_type="admission.reopened")], "later_release"),
        ([e.StreamOpened(stream="s", format=2)], "later_release"),
        ([LOST], "payment_unknown"),
        ([LOST, VOID], None),
    ],
)
def test_what_stops_a_payment(entries, code):
    why = objection([admission("admissions/k", entries)], Account(URL, "g", "h"))
    assert (why and why.code) == code


def test_economics_counts_charges_but_not_holds_and_an_unknown_is_not_zero():
    streams = [[ASKED], [ASKED, PAID, SETTLED], [ASKED, PAID], [ASKED, VOID]]
    streams.append([replace(ASKED, kind="build"), PAID])
    tallies = [tally(f"admissions/{n}", s, load_rates(None)) for n, s in enumerate(streams)]
    whole = merge_tallies(tallies)
    assert whole == merge_tallies([merge_tallies(tallies[3:]), merge_tallies(tallies[:3])])
    hosted = economics(whole).hosted
    assert (hosted.admissions, hosted.unknown, hosted.unsettled) == (2, 1, 1)
    assert (hosted.net_cents, hosted.complete) == (214, False)
    assert economics(tallies[0]).hosted.net_cents is None
    assert economics(whole, first_day=date(2026, 3, 2)).hosted is None
