"""The month end: reconciling, correcting and closing."""

from runtally.drivers.audit._close import close_period, closes, closes_with_late_events, reproduce
from runtally.drivers.audit._correct import choose_gaps, correct_usage, explain_gaps
from runtally.drivers.audit._reconcile import heads_behind, reconcile, reconciled, summaries_for
