"""Usage in Cohere's own API. It bills `billed_units`, which leave out tokens that it adds."""

from runtally.drivers.usage._json import Json, count, dig, text, unknown_fields
from runtally.drivers.usage._reading import Reading, checked, nested
from runtally.journal.events import Usage

_KNOWN = {
    "cached_tokens",
    "warnings",
    *nested("billed_units", "input_tokens output_tokens"),
    *nested("tokens", "input_tokens output_tokens reasoning_tokens"),
    *nested("api_version", "version is_deprecated is_experimental"),
}


def read_cohere(reading: Reading, event: Json) -> None:
    answer = event.get("delta") or event.get("response") or event
    reading.identify(None, text(event, "id") or text(answer, "response_id"))
    reading.stop_reason = text(answer, "finish_reason") or reading.stop_reason
    raw = dig(answer, "usage") or dig(answer, "meta")
    if billed := dig(raw, "billed_units"):
        sent, got = count(billed, "input_tokens") or 0, count(billed, "output_tokens") or 0
        usage = Usage(input=sent, cache_read=0, cache_write=0, output=got)
        reading.take(raw, checked(usage, {}, unknown_fields(raw, _KNOWN)))
        reading.closed = True
