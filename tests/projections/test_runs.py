from datetime import timedelta

import pytest

from fakes.streams import NOON, click, stamped
from runtally.journal.events import HeartbeatSent, NavigationRefused, RunEnded, RunStarted
from runtally.projections.runs import as_of, run_status

STARTED, BEAT = RunStarted(kind="play", subject="game"), HeartbeatSent(within_s=30)


@pytest.mark.parametrize(
    ("events", "later_s", "alive", "state"),
    [
        ([STARTED, BEAT], 32, None, "running"),
        ([STARTED, BEAT], 33, None, "interrupted"),
        ([STARTED, BEAT], 3, False, "interrupted"),
        ([STARTED, BEAT], 999, True, "running"),
        ([STARTED], 999, None, "open"),
        ([STARTED, RunEnded(reason="stuck")], 999, False, "finished"),
        ([STARTED, RunEnded(reason="error")], 0, True, "failed"),
        ([STARTED, RunEnded(reason="signal")], 0, None, "stopped"),
    ],
)
def test_the_state_of_a_run(events, later_s, alive, state):
    run = run_status("runs/a", stamped(events))
    assert as_of(run, NOON + timedelta(seconds=later_s), runner_alive=alive).state == state


def test_summed_refusals_count_in_full():
    refusals = NavigationRefused(host="a", via="page", count=40)
    run = run_status(
        "runs/a", stamped(STARTED, click(1, "A"), click(2, "B", refusals, changed=False))
    )
    assert (run.actions, run.changed, run.refusals) == (2, 1, 40)
