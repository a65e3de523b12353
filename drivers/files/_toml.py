"""Reading a TOML file that a person wrote, with errors that say what to type instead."""

import tomllib
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from runtally.drivers.files._text import plain_words, read_text
from runtally.journal import BadInput

T = TypeVar("T")


def read_toml(path: Path, shape: type[T]) -> T:
    try:
        document = tomllib.loads(read_text(path), parse_float=Decimal)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from error
    try:
        _check_keys(document, inspect.type_info(shape), "")
        return msgspec.convert(document, shape)
    except (msgspec.ValidationError, LookupError) as error:
        raise BadInput(f"{path}: {plain_words(error)}.") from error


def _check_keys(value: Any, shape: inspect.Type, where: str) -> None:
    match shape, value:
        case inspect.StructType(fields=fields), dict():
            known = {field.encode_name: field.type for field in fields}
            for key, item in value.items():
                if key not in known:
                    nearest = get_close_matches(key.lower(), known, 1, cutoff=0)[0]
                    raise LookupError(f"{where}{key} is not a setting; the nearest is {nearest}")
                _check_keys(item, known[key], f"{where}{key}.")
        case inspect.DictType(value_type=inner), dict():
            for key, item in value.items():
                _check_keys(item, inner, f"{where}{key}.")
        case inspect.CollectionType(item_type=inner), list():
            for item in value:
                _check_keys(item, inner, where)
