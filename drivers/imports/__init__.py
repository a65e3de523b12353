"""Bringing in calls that were recorded elsewhere: in other programs' logs, or another journal."""

from runtally.drivers.imports._fields import FIELDS
from runtally.drivers.imports._import import ImportResult, import_log, subject_of
from runtally.drivers.imports._merging import MergeResult, merge_journal
from runtally.drivers.imports._rows import ImportOptions
from runtally.drivers.imports._undo import Undone, undo_import
