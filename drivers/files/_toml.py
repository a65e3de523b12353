"""Reading a TOML file that a person wrote, with errors that say what to type instead."""

import re
import tomllib
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar, get_args, get_type_hints

import msgspec

from runtally.drivers.files._text import read_text
from runtally.journal import BadInput

T = TypeVar("T")
_TYPE_WORDS = {
    "array": "a list",
    "bool": "true or false",
    "decimal": "a number",
    "float": "a number",
    "int": "a whole number",
    "object": "a table",
    "str": "text",
}
_UNKNOWN_KEY = re.compile(r"Object contains unknown field `(.*?)`(?: - at `(.*)`)?", re.DOTALL)
_UNKNOWN_CHOICE = re.compile(r"Invalid enum value (.*) - at `\$\.(.*)`", re.DOTALL)


def read_toml(path: Path, shape: type[T]) -> T:
    """`shape` and the structs in it set `forbid_unknown_fields`."""
    try:
        # `msgspec.toml.decode` would pass a price through a float.
        return msgspec.convert(tomllib.loads(read_text(path), parse_float=Decimal), shape)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from error
    except msgspec.ValidationError as error:
        words = _wrong_key(error, shape) or _wrong_choice(error, shape) or plain_words(error)
        raise BadInput(f"{path}: {words}.") from error


def plain_words(error: Exception) -> str:
    """msgspec's account of a wrong value, for someone who does not write Python."""
    words = re.sub(r" - at `\$\.?(.*)`", r" at \1", str(error.args[0])).replace(" | null", "")
    words = re.sub(r"`(\w+)`", lambda found: _TYPE_WORDS.get(found[1], found[0]), words)
    return words[0].lower() + words[1:] if words.startswith(("Expected", "Object")) else words


def _wrong_key(error: Exception, shape: type) -> str | None:
    if not (unknown := _UNKNOWN_KEY.fullmatch(str(error))):
        return None
    key, tables = unknown[1], re.findall(r"\.(\w+)", unknown[2] or "")
    known = [field.encode_name for field in msgspec.structs.fields(_table(shape, tables))]
    nearest = get_close_matches(key.lower(), known, 1, cutoff=0)[0]
    return f"{'.'.join([*tables, key])} is not a setting; the nearest is {nearest}"


def _wrong_choice(error: Exception, shape: type) -> str | None:
    if not (unknown := _UNKNOWN_CHOICE.fullmatch(str(error))):
        return None
    *tables, key = (part.partition("[")[0] for part in unknown[2].split("."))
    choices = get_args(get_type_hints(_table(shape, tables)).get(key))
    if not (choices and all(isinstance(choice, str) for choice in choices)):
        return None
    return f"{unknown[2]} cannot be {unknown[1]}; write {' or '.join(map(repr, choices))}"


def _table(shape: type, tables: list[str]) -> type:
    for table in tables:  # Each is a list of tables, such as [[rate]].
        shape = get_args(get_type_hints(shape)[table])[0]
    return shape
