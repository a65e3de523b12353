"""What the client's journal means: phases, permission to pay, cost and the wallet's audit."""

from datetime import UTC, date, datetime, timedelta
from itertools import permutations

import pytest
from msgspec.structs import replace

from runtally.drivers.prices import load_rates
from runtally.journal import Problem
from runtally.journal import events as e
from runtally.projections.admissions._admission import admission
from runtally.projections.admissions._permission import Account, objection
from runtally.projections.costs import economics, merge_tallies, tally
from runtally.projections.replay._hosted import clues, describe, hosted_status
from runtally.projections.wallet import WalletStatement, reconcile_wallet
from runtally.projections.wallet._statement import StatedCharge

T0 = datetime(2026, 3, 1, 12, tzinfo=UTC)
URL = "http://127.0.0.1:1"
ASKED = e.AdmissionRequested(
    at=T0, key="k", kind="run", host=URL, game="g", consent="flag", cents=112, host_id="h"
)
PAID = e.AdmissionAccepted(by="reply", admission_id="ha_1", cents=112)
VOID = e.AdmissionVoided(by="resolve")
REFUSED = e.AdmissionRefused(code="not_found", message="No.")
LOST = e.LossRecorded(lines=1, detail="")


def polled(state="admitted", job=None, summary=None, play=None, aggregate=None, **more):
    more = {"charged_cents": 112, "refunded_cents": 0, "settled": False} | more
    runs = (("play", play), ("aggregate_report", aggregate))
    ours = {"admission_id": "ha_1", "created_at": T0}
    return e.AdmissionPolled(
        at=T0,
        admission=e.AdmissionState(key="k", state=state, **ours, **more),
        job=job and e.JobState(job_id="j", state=job, summary_report=summary, **ours),
        runs=tuple(e.PlayState(run_id=m, module=m, state=s) for m, s in runs if s),
    )


SETTLED = polled(job="completed", summary="ready", settled=True, refunded_cents=10)


def status(*events, now=T0):
    return hosted_status("admissions/k", [ASKED, *events], now)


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


def wallet(*refunds, funded=1000):
    charges = [StatedCharge("ha_1", "k", T0, 112, 112, cents, True) for cents in refunds]
    charged, refunded = 112 * len(refunds), sum(refunds)
    totals = (funded, 1000 - charged + refunded, 0, charged, refunded)
    return WalletStatement("runtally-wallet/v1", "h", "g", T0, *totals, charges, [])


@pytest.mark.parametrize(
    ("stated", "events", "verdicts", "gap"),
    [
        (wallet(10), [PAID, SETTLED], ["agrees"], 0),
        (wallet(9), [PAID, SETTLED], ["differs"], 1),
        (wallet(10), [PAID], ["behind"], -10),
        (wallet(10), [], ["payment_unknown"], 102),
        (wallet(), [], ["payment_unknown"], 0),
        (wallet(10), [VOID], ["differs"], 102),
        (wallet(), [VOID], [], 0),
        (wallet(), [PAID], ["only_journal"], -112),
        (wallet(10, 10), [PAID, SETTLED], ["agrees", "only_host"], 102),
    ],
)
def test_a_statement_beside_the_journal(stated, events, verdicts, gap):
    view = reconcile_wallet(stated, [admission("admissions/k", [ASKED, *events])])
    assert ([row.verdict for row in view.admissions], view.gap_cents) == (verdicts, gap)
    assert view.agrees == (set(verdicts) <= {"agrees"})


def test_a_statement_that_does_not_add_up_never_agrees():
    assert not reconcile_wallet(wallet(funded=999), []).agrees


def test_the_story_says_where_the_money_stands():
    assert "hosted resolve" in clues([ASKED])[0][1]
    assert [text for _, text, _, _ in clues([ASKED, PAID, SETTLED])] == [
        "report-ready",
        "$1.12 charged, $0.10 refunded; settled",
    ]
    assert describe(ASKED)[1] == f"$1.12 to {URL} for g, agreed with --yes"
    assert describe(LOST) is None
