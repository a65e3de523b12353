"""Providers' exports, read into the lines of a bill, and a host's statement of a wallet."""

from runtally.drivers.statements._bill import read_statements
from runtally.drivers.statements._cost_tables import MAPPED_FIELDS
from runtally.drivers.statements._export import Reading, Selection
