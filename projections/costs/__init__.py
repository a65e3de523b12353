"""What dispatches cost: pairing, rates, the tally, economics and the export."""

from runtally.projections.costs._dispatches import (
    AMENDMENTS,
    CLASSES,
    FREE,
    NO_MODEL,
    Dispatch,
    DispatchClass,
    Pairing,
    dispatch_id_in,
    dispatches,
    latest,
    standing,
)
from runtally.projections.costs._economics import (
    GROUPINGS,
    NOT_RECORDED,
    Economics,
    Group,
    Totals,
    any_archived,
    economics,
    grouping,
)
from runtally.projections.costs._export import (
    Corrections,
    Exported,
    ExportRow,
    export_row,
    exported,
)
from runtally.projections.costs._ledger import (
    NOTHING,
    Amount,
    Rows,
    Sums,
    Tally,
    TallyRow,
    Unmeasured,
    add,
    cost_of_rows,
    merge_tallies,
)
from runtally.projections.costs._priced import (
    DispatchStream,
    Item,
    Priced,
    PricedDispatch,
    cost_of,
    priced,
)
from runtally.projections.costs._prices import Catalogue, Rates, no_catalogue
from runtally.projections.costs._rules import NOTHING_USED, RULES, Pricing, RateKey, Rules
from runtally.projections.costs._same_call import (
    ROW_PREFIX,
    Doubled,
    Fingerprints,
    Likeness,
    doubles_among,
    fingerprint,
    fingerprints_of,
    is_imported,
    is_total,
    likeness,
    looks_unique,
    repeated,
    says_more,
    shape_of,
)
from runtally.projections.costs._spans import Span, split_span
from runtally.projections.costs._sums import StreamSums, ours
from runtally.projections.costs._tally import DAY, ByRequest, TallyFold, tally
from runtally.projections.costs._units import (
    FIELDS,
    MEDIA,
    MISCOUNTED,
    TOKEN_CLASSES,
    amounts,
    charges,
    is_tokens,
    price_of,
    tokens_in,
)
