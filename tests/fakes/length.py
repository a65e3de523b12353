"""RUNTALLY_TEST_LONG=1 adds the slow tests, and runs others at the size of the manual's figures."""

import os

import pytest

LONG = bool(os.environ.get("RUNTALLY_TEST_LONG"))
slow = pytest.mark.skipif(not LONG, reason="slow: set RUNTALLY_TEST_LONG=1")
