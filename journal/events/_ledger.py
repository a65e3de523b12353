"""A host's ledger. Wallets, holds, charges and the queue are all folds over these events."""

from runtally.journal.events._base import Count, Event, Instant
from runtally.journal.events._hosted import Cents, Digest, HostQuote, Id, Word


class WalletFunded(Event, tag="wallet.funded", frozen=True, kw_only=True):
    """The operator added money to a game's wallet."""

    game: Id
    cents: Cents
    note: str | None = None


class HoldPlaced(Event, tag="hold.placed", frozen=True, kw_only=True):
    """Money was set aside while a build is uploaded and validated."""

    game: Id
    key: Word
    build_id: Id
    cents: Cents
    name: str
    size_bytes: Count
    sha256: Digest
    expires_at: Instant


class BuildMoved(Event, tag="build.moved", frozen=True, kw_only=True):
    """A build reached a new state. A rejected one has its `reason`."""

    build_id: Id
    state: Word
    reason: str | None = None


class HoldReturned(Event, tag="hold.returned", frozen=True, kw_only=True):
    """A build was accepted or rejected, and its hold went back to the balance."""

    build_id: Id


class QuoteIssued(Event, tag="quote.issued", frozen=True, kw_only=True):
    """A price was offered. It is written when someone tries to pay it, and moves no money."""

    quote: HostQuote


class ChargeMade(Event, tag="charge.made", frozen=True, kw_only=True):
    """A quote was paid from its game's wallet, and its work joined the queue."""

    game: Id
    key: Word
    admission_id: Id
    quote_id: Id
    cents: Cents


class KeyClosed(Event, tag="key.closed", frozen=True, kw_only=True):
    """A payment was refused or voided. No request with its key will ever be charged."""

    game: Id
    key: Word
    code: Word
    message: str
    top_up_cents: Cents | None = None


class WorkStarted(Event, tag="work.started", frozen=True, kw_only=True):
    """An admission left the queue."""

    admission_id: Id


class WorkAssigned(Event, tag="work.assigned", frozen=True, kw_only=True):
    """One controller's play for an admission is in `runs/<run_id>`.

    In a comparison, `job_id` names the stream in `jobs/`, and is not the API's job id.
    """

    admission_id: Id
    controller: Word
    run_id: Id
    job_id: Id | None = None


class CancelReceived(Event, tag="cancel.received", frozen=True, kw_only=True):
    """The client asked for an admission's work to stop. `charge.settled` says how it ended."""

    admission_id: Id


class ChargeSettled(Event, tag="charge.settled", frozen=True, kw_only=True):
    """An admission's work is over, and what it did not use was refunded."""

    admission_id: Id
    outcome: Word
    refunded_cents: Cents
    metered_s: Count
    reason: str | None = None


class TokenIssued(Event, tag="token.issued", frozen=True, kw_only=True):
    """The operator made a token for one game. Only its hash is kept, in `host/tokens`."""

    token_id: Id
    game: Id
    sha256: Digest


class TokenRevoked(Event, tag="token.revoked", frozen=True, kw_only=True):
    """A game's token stopped working."""

    token_id: Id
