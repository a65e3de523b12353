"""Verifying a whole journal, anchoring it, and salvaging its damaged streams."""

from runtally.drivers.integrity._anchor import Anchor, load_anchor, save_anchor, take_anchor
from runtally.drivers.integrity._salvage import salvage_all
from runtally.drivers.integrity._verify import ANCHOR_CODES, Verification, check_replaceable, verify
