"""A host's side of the money: its ledger, its decisions and a wallet's statement."""

from runtally.projections.wallet._decisions import (
    EXPLORER,
    ArchiveLimits,
    HoldRequest,
    PaymentRequest,
    Policy,
    admit,
    cancel,
    due_for_removal,
    hold,
    listed_builds,
    move,
    order_objection,
    price,
    return_hold,
    void,
)
from runtally.projections.wallet._ledger import Charge, Ledger, UploadedBuild
from runtally.projections.wallet._statement import (
    Amounts,
    WalletReconciliation,
    WalletRow,
    WalletStatement,
    reconcile_wallet,
    statement,
)
from runtally.projections.wallet._work import (
    Play,
    PlayLimits,
    ending_for,
    job,
    limits_for,
    play,
    settlement,
)
