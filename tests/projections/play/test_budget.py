from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from fakes.streams import call, rates, start, usage
from runtally.projections.play._budget import Budget, JobBudget


def budget(cap, report="0", job=None):
    return Budget(cap and Decimal(cap), Decimal(report), job or JobBudget(), rates())


def asking(usd, stage="play"):
    return start(projected_usd=Decimal(usd), stage=stage)


def spend(run, usd, *lines, **ending):
    started = asking(usd)
    assert run.reserve(started) is None
    run.step(call(*lines, started=started, **ending)[1])


def test_calls_of_unknown_cost_stay_booked_at_their_projection():
    run = budget("10")
    spend(run, "1", usage(100_000, 0))
    spend(run, "1", usage(1, 1), outcome="cut", usage_final=False)
    spend(run, "1", outcome="timeout")
    spend(run, "1", outcome="error", status=429)
    assert run.spent_usd == Decimal("2.3")


def test_play_stops_while_the_report_still_fits():
    run = budget("1", report="0.2")
    spend(run, "0.3", usage(100_000, 0))
    reached = run.reserve(asking("0.01"))  # 0.3 + 1.5 × 0.3 + 1.3 × 0.2 + 0.03 is over 1
    assert (reached.scope, reached.spent_usd, reached.dearest_usd) == (
        "run",
        Decimal("0.3"),
        Decimal("0.3"),
    )
    assert run.reserve(asking("0.2", "report")) is None


def test_a_call_in_flight_counts_against_the_whole_job():
    job = JobBudget(Decimal(1))
    first, second = budget(None, job=job), budget(None, job=job)
    assert first.reserve(asking("0.6")) is None
    assert second.reserve(asking("0.6")).scope == "job"


def test_the_first_run_leaves_a_share_for_one_that_has_not_started():
    job = JobBudget(Decimal(1), paying_runs=2)
    first = budget(None, job=job)
    assert first.reserve(asking("0.5")).waiting_usd == Decimal("0.5")
    assert first.reserve(asking("0.4")) is None
    assert budget(None, job=job).reserve(asking("0.5")) is None


turns = st.tuples(
    st.integers(0, 2),  # whose move it is
    st.integers(1, 100_000),  # the tokens projected
    st.floats(0, 1),  # the share of them really billed
    st.sampled_from(["completed", "cut", "timeout"]),
)


@given(st.integers(0, 200), st.integers(0, 400), st.lists(turns, max_size=60))
def test_runs_side_by_side_stay_under_both_caps_and_can_all_report(run_cents, job_cents, moves):
    run_cap, job = Decimal(run_cents) / 100, JobBudget(Decimal(job_cents) / 100)
    runs = [Budget(run_cap, Decimal("0.05"), job, rates()) for _ in range(3)]
    billed, in_flight, played = [Decimal(0)] * 3, {}, set()
    for who, tokens, share, outcome in moves:
        if who in in_flight:
            runs[who].step(in_flight.pop(who))
        elif runs[who].reserve(started := asking(tokens * Decimal("3e-6"))) is None:
            used = int(tokens * share)
            seen = {"completed": [usage(used, 0)], "cut": [usage(used // 2, 0)], "timeout": []}
            ending = {"outcome": outcome, "usage_final": outcome == "completed"}
            in_flight[who] = call(*seen[outcome], started=started, **ending)[1]
            billed[who] += used * Decimal("3e-6")
            played.add(who)
    for who in played:
        assert runs[who].reserve(asking("0.05", "report")) is None
        billed[who] += Decimal("0.05")
    assert max(billed) <= run_cap
    assert sum(billed) <= job.cap_usd
