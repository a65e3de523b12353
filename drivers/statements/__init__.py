"""Providers' exports, read into the lines of a bill."""

from runtally.drivers.statements._bill import read_bill
from runtally.drivers.statements._export import Selection
from runtally.drivers.statements._wallet import read_wallet
