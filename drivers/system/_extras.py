"""Importing a package that is installed only with one of runtally's extras."""

from importlib import import_module
from types import ModuleType

from runtally.journal import BadInput


def extra(module: str, name: str, needed_for: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise BadInput(
            f"{needed_for} needs the extra `{name}`, as in runtally[{name}]. "
            f"From runtally's folder, run: pip install '.[{name}]'",
            code="extra_missing",
        ) from error
