"""Token usage, read from providers' responses. It sends nothing, and loads no HTTP code."""

from runtally.drivers.usage._meter import Meter
from runtally.drivers.usage._readers import (
    MAX_COUNT,
    Json,
    anthropic_region,
    anthropic_tier,
    anthropic_usage,
    count,
    dig,
    gemini_usage,
    items,
    money,
    openai_usage,
    responses_searches,
    short,
    stated_charges,
    storable,
    text,
)
