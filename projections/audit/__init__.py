"""Statements against the journal: matching, causes, reconciliations and closes."""

from runtally.projections.audit._books import Books, LineKey, books_of, on_bill
from runtally.projections.audit._chargeback import Share, in_cents
from runtally.projections.audit._closes import (
    Close,
    CloseInputs,
    Late,
    LateEvents,
    LateFold,
    extends,
    figures_sha256,
    inputs_of,
    merge_late,
    parts_of,
)
from runtally.projections.audit._gap_wording import (
    VERDICTS,
    adds_up,
    figure,
    figure_texts,
    journal_figure,
    line_words,
    places_for,
    places_for_days,
    rounding_words,
    usage_words,
)
from runtally.projections.audit._matching import NOT_USAGE, REQUESTS, plus
from runtally.projections.audit._reconciliation import (
    DIGITS,
    Bill,
    Chargeback,
    DayTotals,
    GapTotals,
    ReconciledLine,
    Reconciliation,
    reconciliation,
)
from runtally.projections.audit._scope import Scope, covering
from runtally.projections.audit._sealed import Sealed, sealed
