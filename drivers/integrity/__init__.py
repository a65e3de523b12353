"""Verifying a whole journal, anchoring it, and salvaging its damaged streams."""

from runtally.drivers.integrity._anchors import (
    ANCHOR_CODES,
    Anchor,
    load_anchor,
    save_anchor,
    take_anchor,
)
from runtally.drivers.integrity._salvage import salvage_all
from runtally.drivers.integrity._stream import Verification
from runtally.drivers.integrity._verify import check_replaceable, verify
