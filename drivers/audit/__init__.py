"""The month end: reconciling, correcting, closing, packing and archiving."""

from runtally.drivers.audit._archive import Archived, archive, archive_again, record_of
from runtally.drivers.audit._close import (
    archived_for,
    close_period,
    closes,
    closes_with_late_events,
    refuse_if_archived,
    reproduce,
    stored_close,
)
from runtally.drivers.audit._correct import choose_gaps, correct_usage, explain_gaps
from runtally.drivers.audit._pack import Contents, may_replace, pack_problems, write_pack
from runtally.drivers.audit._reconcile import heads_behind, reconcile, reconciled, summaries_for
