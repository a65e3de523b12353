import pytest

from runtally.journal.events import DispatchEnded, DispatchStarted, Usage
from runtally.projections.costs import Dispatch
from runtally.projections.replay._descriptions import describe_dispatch


@pytest.mark.parametrize(
    ("reason", "category", "words", "tone"),
    [
        ("end_turn", None, "", "plain"),
        ("refusal", "bio", "; the model refused (bio)", "warning"),
        ("content_filter: SAFETY", None, "; the model refused", "warning"),
        ("length", None, "; the reply was cut at its ceiling", "warning"),
    ],
)
def test_any_programs_refusals_and_cut_replies_are_named(reason, category, words, tone):
    ended = DispatchEnded(
        dispatch_id="d",
        outcome="completed",
        usage=(Usage(input=9, cache_read=0, cache_write=0, output=1),),
        usage_final=True,
        stop_reason=reason,
        stop_category=category,
    )
    started = DispatchStarted(dispatch_id="d", engine="anthropic", model="m")
    assert describe_dispatch(Dispatch(started, ended))[1:] == (f"m: 9 in, 1 out{words}", tone)
