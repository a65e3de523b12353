"""Turning logs that other programs wrote into streams. `runtally import` is the interface."""

from runtally.drivers.imports._fields import FIELDS
from runtally.drivers.imports._import import ImportResult, import_log
from runtally.drivers.imports._rows import ImportOptions
