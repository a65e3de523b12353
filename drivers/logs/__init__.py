"""The logs that other programs write, with one small reader for each. It opens no file."""

from runtally.drivers.logs._counts import api_of, provider_reading
from runtally.drivers.logs._reader import Columns, Link, Logged, Reader, dollars
from runtally.drivers.logs._readers import READERS
from runtally.drivers.logs._sessions import NOTHING, total_id
