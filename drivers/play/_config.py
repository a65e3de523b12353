"""The user's `runtally.toml` and `.env` file, and everything that a run then requires.

A check of the requirements holds states, never values.
"""

import io
import os
import shutil
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from dotenv.parser import parse_stream
from msgspec import Meta, Struct

from runtally.drivers.files import read_text, read_toml
from runtally.drivers.system import observe_rules, require_found
from runtally.journal import RUNS, BadInput
from runtally.journal.events import Condition, RequirementsChecked, Rule
from runtally.projections import billing
from runtally.projections.play import all_required

CONFIG_FILE = Path("runtally.toml")
Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_JOURNAL = "The journal folder must be writable: fix its permissions, or pass another as --journal"
_PRICE = "A cap needs the model's price: add it to a file given with --rates, or drop the cap"
_VARIABLE = "The game declares {0}: set it in the environment, or in a file given with --dotenv"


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


def check(
    journal: Path,
    environ: Mapping[str, str],
    config: Config,
    *parts: RequirementsChecked,
    priced: bool | None = None,
) -> RequirementsChecked:
    """`parts` are the game driver's and the controller's. `priced` is None if no cap applies."""
    writable = require_found("journal", _writable(journal / RUNS), _JOURNAL, at="start")
    variables = [billing.setting_rule(name, _VARIABLE.format(name)) for name in config.variables]
    price = [] if priced is None else [require_found("price", priced, _PRICE)]
    declared = [_declared(need, environ) for need in config.require]
    return all_required(writable, *parts, observe_rules(variables, environ), *price, *declared)


def _declared(need: Need, environ: Mapping[str, str]) -> RequirementsChecked:
    """A `[[require]]` table of runtally.toml."""
    why = f"{need.why.rstrip('.')}. " if need.why else ""
    if need.program:
        why += f"Put {need.program} on PATH" + "".join(f", or in {name}" for name in need.any_of)
        programs = filter(None, (*(environ.get(n, "").strip() for n in need.any_of), need.program))
        found = any(shutil.which(name, path=environ.get("PATH", os.defpath)) for name in programs)
        return require_found(need.name, found, why, any_of=need.any_of, blocking=need.blocking)
    names = need.any_of or (need.name,)
    why += f"Set {' or '.join(names)}"
    ways = tuple((Condition(name=name, accepts=billing.GIVEN),) for name in names)
    rule = Rule(name=need.name, any_of=need.any_of, ways=ways, why=why, blocking=need.blocking)
    return observe_rules([rule], environ)


def _writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
