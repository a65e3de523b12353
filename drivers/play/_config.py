"""The user's settings: `runtally.toml`, and the environment with a `.env` file under it."""

import io
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from dotenv.parser import parse_stream
from msgspec import Meta, Struct

from runtally.drivers.files import read_text, read_toml
from runtally.journal import BadInput

CONFIG_FILE = Path("runtally.toml")
Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Need(Struct, frozen=True, forbid_unknown_fields=True):
    """A row of the user's own: settings of which one will do, or else a program."""

    name: Annotated[str, Meta(min_length=1)]
    any_of: tuple[Variable, ...] = ()
    program: str | None = None
    blocking: bool = True
    why: str | None = None


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    """It cannot name a model or a base URL: a file in a checkout must not start spending."""

    brief: str | None = None
    steps: int | None = None
    max_minutes: float | None = None
    max_usd: Decimal | None = None
    max_total_usd: Decimal | None = None
    parallel: int | None = None
    variables: tuple[Variable, ...] = ()
    personas: dict[str, str] = {}
    require: tuple[Need, ...] = ()


def load_config(path: Path | None) -> Config:
    return read_toml(path or CONFIG_FILE, Config) if path or CONFIG_FILE.exists() else Config()


def with_dotenv(environ: Mapping[str, str], path: Path | None) -> dict[str, str]:
    """A variable that is really set wins over the file."""
    values = {}
    for binding in parse_stream(io.StringIO(read_text(path))) if path else ():
        if binding.error:  # The line is left out of the message: it may hold a key.
            text = binding.original.string
            line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
            raise BadInput(f"{path}, line {line} is not NAME=value.")
        if binding.key and binding.value is not None:
            values[binding.key] = binding.value
    return values | {k: v for k, v in environ.items() if v.strip() or k not in values}
