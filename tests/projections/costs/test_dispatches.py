import pytest

from fakes.streams import call, killed_midstream, stamped, start, usage
from runtally.journal.events import DispatchCorrected
from runtally.projections.costs._dispatches import dispatches

CASES = {
    "closing usage": (call(usage()), "measured"),
    "a reported zero": (call(usage(0, 0)), "measured"),
    "an error inside a 200, with usage": (call(usage(), outcome="error", status=200), "measured"),
    "a cut stream": (call(usage(), outcome="cut", usage_final=False), "streamed"),
    "death after some usage": (killed_midstream(usage()), "streamed"),
    "a start with no end": ([start()], "unmeasured"),
    "a timeout": (call(outcome="timeout"), "unmeasured"),
    "a 200 without usage": (call(status=200), "unmeasured"),
    "a 500": (call(outcome="error", status=500), "unmeasured"),
    "a 408": (call(outcome="error", status=408), "unmeasured"),
    "a 400": (call(outcome="error", status=400), "rejected"),
    "a 429": (call(outcome="error", status=429), "rejected"),
    "a 529": (call(outcome="error", status=529), "rejected"),
    "no connection": (call(outcome="unsent"), "rejected"),
    "no model called": (call(started=start(code_side=True)), "code_side"),
}


@pytest.mark.parametrize(("events", "kind"), CASES.values(), ids=CASES)
def test_the_class_of_a_dispatch(events, kind):
    assert [dispatch.kind for dispatch in dispatches(stamped(events))] == [kind]


def test_a_line_stored_twice_counts_once():
    started, ended = call(usage())
    assert len(dispatches(stamped(started, started, ended, ended, started))) == 1


def test_an_end_with_no_usage_keeps_what_the_stream_had_shown():
    started, metered = killed_midstream(usage(70, 1))
    [dispatch] = dispatches(stamped(started, metered, call(started=started, outcome="cut")[1]))
    assert (dispatch.kind, dispatch.ended.usage) == ("streamed", (usage(70, 1),))


def test_an_end_whose_start_was_lost_still_counts():
    [dispatch] = dispatches(stamped(call(usage())[1]))
    assert (dispatch.kind, dispatch.model()) == ("measured", "unknown/no-model-reported")


def test_a_correction_replaces_the_end():
    started, before = stamped(call(outcome="timeout"))
    after = call(usage(), started=started)[1]
    mend = DispatchCorrected(started=started, before=before, after=after, author="A", reason="log")
    assert [dispatch.kind for dispatch in dispatches([started, before, mend])] == ["measured"]
