"""The host's decisions and its ledger, against a model that only counts cents."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, initialize, invariant, multiple, rule
from msgspec.structs import replace

from runtally.journal.events import Order, PlayState, QuoteIssued, WalletFunded, WorkStarted
from runtally.projections.admissions import flaw, payment_key
from runtally.projections.runs import RunStatus
from runtally.projections.wallet import _decisions as decide
from runtally.projections.wallet._decisions import Policy, price
from runtally.projections.wallet._ledger import Charge, Ledger
from runtally.projections.wallet._statement import statement
from runtally.projections.wallet._work import Play, settlement

START = datetime(2026, 3, 1, 12, tzinfo=UTC)
POLICY = Policy(model="openai:m", model_cents=50)
GAMES = st.sampled_from(["a", "b"])


class Desk:
    """A ledger with a clock, and a ready build named after each game."""

    def __init__(self, policy=POLICY):
        self.ledger, self.policy, self.now, self.ids = Ledger("h"), policy, START, count()
        for game in "ab":
            self.apply([WalletFunded(game=game, cents=49)])
            build = self.hold(game, game)
            self.apply(decide.move(build, "uploading", "ready"))
            self.apply(decide.return_hold(build))

    def apply(self, events):
        for event in events:
            self.ledger.step(replace(event, at=self.now))

    def hold(self, game, name):
        asked = decide.HoldRequest(name, "web", name, 1, "0" * 64, 49)
        self.apply(decide.hold(self.ledger, self.policy, game, asked, name, self.now))
        return self.ledger.builds.get(name)

    def quote(self, game, controllers=("explorer",)):
        order = Order(build_id=game, controllers=controllers, steps=60)
        named = {"quote_id": f"q{next(self.ids)}", "host_id": "h", "game": game}
        quote = price(self.policy, order, **named, now=self.now)
        self.apply([QuoteIssued(quote=quote)])
        return quote

    def pay(self, quote, key=None):
        key = key or payment_key(quote)
        asked = decide.PaymentRequest(key, quote.quote_id, quote.plan_hash, quote.due_cents)
        new_id = f"ha_{next(self.ids)}"
        self.apply(decide.admit(self.ledger, self.policy, quote.game, asked, new_id, self.now))
        return self.ledger.keys[quote.game, key]


def played(state, seconds=0, code=None, usd="0"):
    run = RunStatus("r", started_at=START, last_at=START + timedelta(seconds=seconds), code=code)
    return Play(run, PlayState(run_id="r", module="play", state=state), Decimal(usd))


class Wallets(RuleBasedStateMachine):
    quotes, charges, builds = Bundle("quotes"), Bundle("charges"), Bundle("builds")

    @initialize(cents=st.integers(0, 600))
    def open(self, cents):
        self.desk, self.funded, self.voided = Desk(), Counter(a=49, b=49), set()
        self.fund("a", cents)

    @rule(game=GAMES, cents=st.integers(1, 400))
    def fund(self, game, cents):
        self.funded[game] += cents
        self.desk.apply([WalletFunded(game=game, cents=cents)])

    @rule(target=builds, game=GAMES, name=st.sampled_from("xyz"))
    def hold(self, game, name):
        return self.desk.hold(game, game + name) or multiple()

    @rule(build=builds, to=st.sampled_from(["uploading", "ready", "rejected"]))
    def judge(self, build, to):
        self.desk.apply(decide.move(build, "uploading", to))
        self.desk.apply(decide.return_hold(build))

    @rule(target=quotes, game=GAMES, both=st.booleans())
    def quote(self, game, both):
        quote = self.desk.quote(game, POLICY.controllers[: 1 + both])
        assert flaw(quote) is None
        return quote

    @rule(target=charges, quote=quotes, key=st.sampled_from([None, None, "another"]))
    def pay(self, quote, key):
        decided = self.desk.pay(quote, key)
        return decided if isinstance(decided, Charge) else multiple()

    @rule(quote=quotes)
    def resolve(self, quote):
        key = (quote.game, payment_key(quote))
        self.desk.apply(decide.void(self.desk.ledger, *key))
        if not isinstance(self.desk.ledger.keys[key], Charge):
            self.voided.add(key)

    @rule(charge=charges)
    def cancel(self, charge):
        self.desk.apply(decide.cancel(charge))

    @rule(
        charge=charges,
        state=st.sampled_from(["completed", "canceled", "failed", "playing"]),
        seconds=st.integers(0, 5000),
        usd=st.sampled_from(["0", "0.001", "9"]),
    )
    def work(self, charge, state, seconds, usd):
        if not charge.started_at and not charge.settlement:
            self.desk.apply([WorkStarted(admission_id=charge.id)])
        elif not charge.settlement:
            plays = dict.fromkeys(charge.quote.order.controllers, played(state, seconds, usd=usd))
            self.desk.apply([settlement(charge, plays, None)])

    @rule()
    def wait(self):
        self.desk.now += timedelta(minutes=4)

    @invariant()
    def every_cent_is_somewhere(self):
        for game, funded in self.funded.items():
            w = statement(self.desk.ledger, game, START)
            assert funded == w.balance_cents + w.held_cents + w.charged_cents - w.refunded_cents
            assert w.balance_cents >= 0
            assert all(0 <= c.refunded_cents <= c.charged_cents for c in w.charges)

    @invariant()
    def nothing_is_charged_twice_or_after_a_void(self):
        made = [charge.made for charge in self.desk.ledger.charges.values()]
        keys = {(each.game, each.key) for each in made}
        assert len(made) == len(keys) == len({each.quote_id for each in made})
        assert not keys & self.voided


TestWallets = Wallets.TestCase
TestWallets.settings = settings(max_examples=60, stateful_step_count=50)


def rich(**limits):
    desk = Desk(replace(POLICY, **limits))
    desk.apply([WalletFunded(game=game, cents=10_000) for game in "ab"])
    return desk


@pytest.mark.parametrize(
    ("play", "canceled", "outcome", "refund"),
    [
        (None, False, "interrupted", 212),
        (None, True, "canceled", 212),
        (played("playing", 90), False, "interrupted", 212),
        (played("failed", 90, "browser_failed", "0.2"), False, "failed", 212),
        (played("failed", 90, "crash", "0.2"), False, "failed", 212 - 100 - 3 - 20),
        (played("canceled", 91, usd="0.201"), True, "canceled", 212 - 100 - 4 - 21),
        (played("completed", 1), True, "completed", 212 - 100 - 1),
        (played("completed", 9999, usd="7"), False, "completed", 0),
    ],
)
def test_settlement_follows_the_quoted_terms(play, canceled, outcome, refund):
    desk = rich()
    charge = desk.pay(desk.quote("a", ("openai:m",)))
    charge.cancel_requested = canceled
    settled = settlement(charge, {"openai:m": play} if play else {}, None)
    assert (charge.made.cents, settled.outcome, settled.refunded_cents) == (212, outcome, refund)


@pytest.mark.parametrize(
    ("limit", "game", "code"),
    [
        ("max_active", "b", "hosted_global_capacity"),
        ("max_active_per_game", "a", "too_many_active_hosted_runs"),
        ("max_daily", "a", "hosted_daily_capacity"),
    ],
)
def test_each_limit_refuses_until_there_is_room(limit, game, code):
    desk = rich(**{limit: 1})
    first = desk.pay(desk.quote("a"))
    assert desk.pay(desk.quote(game)).code == code
    desk.apply(decide.cancel(first))
    desk.now += timedelta(days=1)
    assert isinstance(desk.pay(desk.quote(game)), Charge)


def test_what_has_expired_or_cannot_play_is_not_charged():
    desk = rich(unready={"openai:m": "No key."})
    assert desk.pay(desk.quote("a", ("openai:m",))).code == "recorded_setup_required"
    paid, unpaid = desk.quote("a"), desk.quote("a")
    charge = desk.pay(paid)
    desk.now += timedelta(minutes=15)
    assert desk.pay(unpaid).message == "The quote has expired."
    assert desk.pay(paid) is charge
    desk.now += timedelta(days=7)
    assert desk.pay(desk.quote("a")).code == "not_found"
    assert list(desk.ledger.charges.values()) == [charge]
