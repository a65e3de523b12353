"""The one reader of tables that people have saved. `_table.py` says how to call it."""

from runtally.drivers.tables._dates import DateOrder, date_readings, usual_order
from runtally.drivers.tables._files import RawLine, first_character, is_workbook, text_lines
from runtally.drivers.tables._header import Header
from runtally.drivers.tables._numbers import DecimalMark
from runtally.drivers.tables._table import (
    MAX_TITLE_LINES,
    UNSTATED,
    BadRow,
    NoHeader,
    Row,
    Spelling,
    Table,
    column_key,
    not_dollars,
    open_table,
)
from runtally.drivers.tables._totals import is_total
