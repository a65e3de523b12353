"""Token usage, read from providers' responses. It sends nothing, and loads no HTTP code."""

from runtally.drivers.usage._json import (
    MAX_COUNT,
    Json,
    count,
    dig,
    items,
    money,
    short,
    storable,
    text,
    unknown_fields,
)
from runtally.drivers.usage._meter import READERS, Meter
from runtally.drivers.usage._reading import HARMLESS, UNKNOWN_FIELD, Reading, checked
