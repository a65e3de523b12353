"""The JSON Schema of a line, made from the event types themselves."""

from typing import Any

import msgspec

from runtally.journal import EVENT_TYPES, FORMAT

_HASH = {"type": "string", "pattern": "^[0-9a-f]{64}$"}


def line_schema() -> dict[str, Any]:
    events, definitions = msgspec.json.schema_components(EVENT_TYPES, ref_template="#/$defs/{name}")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"One line of a runtally stream, format {FORMAT}",
        "type": "object",
        "properties": {"seq": {"type": "integer", "minimum": 1}, "hash": _HASH},
        "required": ["type", "seq", "at", "hash"],
        "oneOf": list(events),
        "$defs": definitions,
    }
