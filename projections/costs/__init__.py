"""What dispatches cost: pairing, rates, the tally, economics and the export."""

from runtally.projections.costs._dispatches import CLASSES, Dispatch, Pairing, dispatches
from runtally.projections.costs._economics import (
    GROUPINGS,
    NOT_RECORDED,
    TOKEN_CLASSES,
    Economics,
    Totals,
    economics,
)
from runtally.projections.costs._export import ExportRow, export_rows
from runtally.projections.costs._prices import (
    Catalogue,
    Pricer,
    RateKey,
    Rates,
    amounts,
    charges,
    key_for,
    no_catalogue,
    rate_key,
)
from runtally.projections.costs._tally import Tally, Unmeasured, list_unmeasured, merge_tallies
from runtally.projections.costs._tally_fold import TallyFold, tally
