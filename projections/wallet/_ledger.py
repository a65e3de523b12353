"""A host's state, folded from its ledger: wallets, builds, charges and the queue."""

from collections import Counter
from datetime import date, datetime

from msgspec import Struct, field

from runtally.journal import events


class UploadedBuild(Struct):
    hold: events.HoldPlaced
    state: str = "uploading"
    reason: str | None = None
    hold_returned: bool = False

    @property
    def id(self) -> str:
        return self.hold.build_id

    def view(self) -> events.BuildState:
        hold = self.hold
        return events.BuildState(
            build_id=hold.build_id,
            key=hold.key,
            name=hold.name,
            state=self.state,
            hold_cents=hold.cents,
            hold_returned=self.hold_returned,
            created_at=hold.at,
            expires_at=hold.expires_at,
            reason=self.reason,
        )


class Charge(Struct):
    made: events.ChargeMade
    quote: events.HostQuote
    started_at: datetime | None = None
    plays: dict[str, events.WorkAssigned] = field(default_factory=dict)
    cancel_requested: bool = False
    settlement: events.ChargeSettled | None = None

    @property
    def id(self) -> str:
        return self.made.admission_id

    @property
    def job_id(self) -> str:
        return self.id.replace("ha_", "hj_", 1)

    @property
    def refunded_cents(self) -> int:
        return self.settlement.refunded_cents if self.settlement else 0

    def view(self) -> events.AdmissionState:
        end = self.settlement
        working = "dispatched" if self.started_at else None
        return events.AdmissionState(
            admission_id=self.id,
            key=self.made.key,
            state="settled" if end else "admitted",
            execution_state=end.outcome if end else working,
            charged_cents=self.made.cents,
            refunded_cents=self.refunded_cents,
            settled=end is not None,
            created_at=self.made.at,
            job_id=self.job_id if self.started_at else None,
            ended_at=end.at if end else None,
            cancel_requested=self.cancel_requested,
            reason=end.reason if end else None,
        )


class Ledger:
    """`keys` holds what became of each key of each game. `active` is in the order of the queue.

    `stored` holds the builds that may still have a file or a hold, oldest first.
    """

    def __init__(self, host_id: str = "") -> None:
        self.host_id = host_id
        self.funded: Counter[str] = Counter()
        self.balances: Counter[str] = Counter()
        self.daily: Counter[tuple[str, date]] = Counter()
        self.builds: dict[str, UploadedBuild] = {}
        self.stored: dict[str, UploadedBuild] = {}
        self.quotes: dict[str, events.HostQuote] = {}
        self.charges: dict[str, Charge] = {}
        self.active: dict[str, Charge] = {}
        self.keys: dict[tuple[str, str], Charge | UploadedBuild | events.KeyClosed] = {}

    def step(self, event: events.Event) -> None:
        match event:
            case events.WalletFunded():
                self.funded[event.game] += event.cents
                self.balances[event.game] += event.cents
            case events.HoldPlaced():
                self.balances[event.game] -= event.cents
                build = UploadedBuild(event)
                self.keys[event.game, event.key] = self.builds[build.id] = build
                self.stored[build.id] = build
            case events.BuildMoved():
                build = self.builds[event.build_id]
                build.state, build.reason = event.state, event.reason
                self._forget_if_gone(build)
            case events.HoldReturned():
                build = self.builds[event.build_id]
                build.hold_returned = True
                self.balances[build.hold.game] += build.hold.cents
                self._forget_if_gone(build)
            case events.QuoteIssued():
                self.quotes[event.quote.quote_id] = event.quote
            case events.KeyClosed():
                self.keys[event.game, event.key] = event
            case events.ChargeMade():
                charge = Charge(event, self.quotes.pop(event.quote_id))  # A quote is paid once.
                self.balances[event.game] -= event.cents
                self.daily[event.game, event.at.date()] += 1
                self.keys[event.game, event.key] = charge
                self.charges[charge.id] = self.active[charge.id] = charge
            case events.WorkStarted():
                self.charges[event.admission_id].started_at = event.at
            case events.WorkAssigned():
                self.charges[event.admission_id].plays[event.controller] = event
            case events.CancelReceived():
                self.charges[event.admission_id].cancel_requested = True
            case events.ChargeSettled():
                charge = self.active.pop(event.admission_id)
                charge.settlement = event
                self.balances[charge.made.game] += event.refunded_cents

    def _forget_if_gone(self, build: UploadedBuild) -> None:
        if build.hold_returned and build.state in ("rejected", "deleted"):
            self.stored.pop(build.id, None)
