"""Looking at the machine for what a run requires. Only states come out of here, never values."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from runtally.drivers.play._config import Config, Need
from runtally.drivers.system import observe
from runtally.drivers.web import find_browser
from runtally.journal.events import Condition, Observation, RequirementsChecked, Rule
from runtally.projections import billing
from runtally.projections.providers import Provider

_WHY = {
    "journal": "The journal folder must be writable: mend it, or choose another with --journal",
    "browser": (
        "A Chromium or Chrome must be in RUNTALLY_BROWSER, on PATH, or installed by "
        "`playwright install chromium`"
    ),
    "price": "A cap needs the model's price: add it to a file given with --rates, or drop the cap",
}


def check(
    journal: Path,
    environ: Mapping[str, str],
    config: Config,
    provider: Provider | None = None,
    *,
    priced: bool | None = None,
) -> RequirementsChecked:
    """`provider` is None with no model, and `priced` is None with no cap."""
    found = {"journal": _writable(journal / "runs")}
    if not (provider and provider.is_agent):  # An agent brings its own browser, if any.
        found["browser"] = find_browser(environ) is not None
    rules = [_found_rule(name, _WHY[name], start=True) for name in found]
    options = provider.cloud_options if provider else ()
    seen = {name: observe(name, environ) for name in (billing.SETTING, *options)}
    rules += billing.billing_rules(provider, seen)
    why = "The game declares {0}: set it in the environment, or in a file given with --dotenv"
    rules += [billing.setting_rule(name, why.format(name)) for name in config.variables]
    if priced is not None:
        found["price"] = priced
        rules.append(_found_rule("price", _WHY["price"]))
    for need in config.require:
        rules.append(_own_rule(need))
        if need.program:
            named = (environ.get(name, "").strip() for name in need.any_of)
            programs = filter(None, (*named, need.program))
            path = environ.get("PATH", os.defpath)
            found.setdefault(need.name, any(shutil.which(name, path=path) for name in programs))
    rules = _each_name_once(rules)
    names = dict.fromkeys(c.name for rule in rules for way in rule.ways for c in way)
    observations = (
        Observation(name=name, state="found" if found[name] else "unset")
        if name in found
        else observe(name, environ)
        for name in names
    )
    return RequirementsChecked(rules=tuple(rules), observations=tuple(observations))


def _found_rule(name: str, why: str, *, start: bool = False) -> Rule:
    way = (Condition(name=name, accepts=("found",)),)
    return Rule(name=name, ways=(way,), why=why, at="start" if start else "order")


def _own_rule(need: Need) -> Rule:
    names = need.any_of or (need.name,)
    where = f"Set {' or '.join(names)}"
    ways: tuple[tuple[Condition, ...], ...]
    ways = tuple((Condition(name=name, accepts=billing.GIVEN),) for name in names)
    if need.program:
        where = f"Put {need.program} on PATH" + "".join(f", or in {name}" for name in need.any_of)
        ways = _found_rule(need.name, where).ways
    why = f"{need.why.rstrip('.')}. {where}" if need.why else where
    return Rule(name=need.name, any_of=need.any_of, ways=ways, why=why, blocking=need.blocking)


def _each_name_once(rules: Iterable[Rule]) -> list[Rule]:
    by_name: dict[str, Rule] = {}
    for rule in rules:
        first = by_name.setdefault(rule.name, rule)
        if rule.blocking and not first.blocking:
            by_name[rule.name] = rule
    return list(by_name.values())


def _writable(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
