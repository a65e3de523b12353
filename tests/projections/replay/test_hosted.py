"""What `replay` says about a payment to a host."""

from fakes.admissions import ASKED, LOST, PAID, SETTLED, URL
from runtally.projections.replay._hosted import clues, describe


def test_the_story_says_where_the_money_stands():
    assert "hosted resolve" in clues([ASKED])[0][1]
    assert [text for _, text, _, _ in clues([ASKED, PAID, SETTLED])] == [
        "report-ready",
        "$1.12 charged, $0.10 refunded; settled",
    ]
    assert describe(ASKED)[1] == f"$1.12 to {URL} for g, agreed with --yes"
    assert describe(LOST) is None
