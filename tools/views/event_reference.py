"""The reference page for events, written from their JSON Schema."""

import inspect
import json
from collections.abc import Iterator, Mapping
from typing import Any

Schema = Mapping[str, Any]

_OPENING = """\
# Events

`runtally schema --markdown` writes this page from the event types, and `runtally schema` prints
them as JSON Schema. Every line also has `type`, `seq`, `at` and `hash` ([the format](format.md)).
A field marked `?` may be left out, which means its default, or else that it was not recorded.
Each heading gives the class in `runtally.journal.events`."""


def event_reference(schema: Schema) -> str:
    definitions = schema["$defs"]
    events = sorted((_name(ref) for ref in schema["oneOf"]), key=lambda n: _tag(definitions[n]))
    values = sorted(definitions.keys() - set(events))
    blocks = [_OPENING, "## Event types"]
    for name in events:
        blocks += _entry(f"`{_tag(definitions[name])}` ({name})", definitions[name])
    blocks.append("## Values inside events")
    for name in values:
        blocks += _entry(name, definitions[name])
    return "\n\n".join(blocks) + "\n"


def _entry(title: str, definition: Schema) -> Iterator[str]:
    yield f"### {title}"
    if words := definition.get("description"):
        yield inspect.cleandoc(words)
    required = definition.get("required", ())
    fields = (
        f"- `{name}{'' if name in required else '?'}`: {_kind(field)}{_default(field)}"
        for name, field in definition.get("properties", {}).items()
        if name not in ("type", "seq", "at") or "type" not in definition["properties"]
    )
    if listed := "\n".join(fields):
        yield listed


def _kind(field: Schema) -> str:
    if "$ref" in field:
        return _name(field)
    if "anyOf" in field:
        return " or ".join(_kind(one) for one in field["anyOf"] if one.get("type") != "null")
    if "enum" in field:
        return ", ".join(f"`{word}`" for word in field["enum"])
    if field.get("type") == "array":
        return f"list of {_kind(field['items'])}" if field.get("items") else "list"
    return str(field.get("format") or field.get("type", "anything"))


def _default(field: Schema) -> str:
    default = field.get("default")
    return "" if default in (None, [], ()) else f"; default `{json.dumps(default)}`"


def _name(reference: Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


def _tag(definition: Schema) -> str:
    return str(definition["properties"]["type"]["enum"][0])
