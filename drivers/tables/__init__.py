"""The one reader of tables that people have saved: CSV, TSV and .xlsx, in constant memory."""

from runtally.drivers.tables._cells import Header, RawLine, column_key
from runtally.drivers.tables._dates import DateOrder, date_readings, usual_order
from runtally.drivers.tables._numbers import other_currency
from runtally.drivers.tables._open import MAX_TITLE_LINES, ZIP, open_table
from runtally.drivers.tables._table import UNSTATED, BadRow, Row, Spelling, Table
from runtally.drivers.tables._totals import is_total
