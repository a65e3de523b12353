"""Everything that a run requires, and what this machine has. It holds states, never values."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from runtally.drivers.play._config import Config, Need
from runtally.drivers.system import observe_rules, require_found
from runtally.journal import RUNS
from runtally.journal.events import Condition, Observation, RequirementsChecked, Rule
from runtally.projections import billing

_JOURNAL = "The journal folder must be writable: fix its permissions, or pass another as --journal"
_PRICE = "A cap needs the model's price: add it to a file given with --rates, or drop the cap"
_VARIABLE = "The game declares {0}: set it in the environment, or in a file given with --dotenv"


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
    return _merged([writable, *parts, observe_rules(variables, environ), *price, *declared])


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


def _merged(parts: Iterable[RequirementsChecked]) -> RequirementsChecked:
    """Each name once: the first rule wins, unless only a later one is blocking."""
    rules: dict[str, Rule] = {}
    seen: dict[str, Observation] = {}
    for part in parts:
        for rule in part.rules:
            first = rules.setdefault(rule.name, rule)
            if rule.blocking and not first.blocking:
                rules[rule.name] = rule
        for observation in part.observations:
            seen.setdefault(observation.name, observation)
    return RequirementsChecked(rules=tuple(rules.values()), observations=tuple(seen.values()))


def _writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
