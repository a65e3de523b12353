"""What state a setting is in. Only states come out of here, never values."""

from collections.abc import Mapping
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from runtally.journal.events import Condition, Observation, RequirementsChecked, Rule
from runtally.projections import billing
from runtally.projections.providers import PROVIDERS

_ON = ("1", "true", "yes", "on")


def observe(name: str, environ: Mapping[str, str]) -> Observation:
    if name not in environ:
        return Observation(name=name, state="unset")
    value = environ[name].strip().lower()
    if not value:
        return Observation(name=name, state="blank")
    if any(name in provider.cloud_switches for provider in PROVIDERS):
        return Observation(name=name, state="on" if value in _ON else "off")
    if name == billing.SETTING:
        if value in billing.MODES:
            return Observation(name=name, state="set", word=value)
        return Observation(name=name, state="unrecognised")
    if any(name == provider.url_variable for provider in PROVIDERS) and is_loopback(value):
        return Observation(name=name, state="set", word="loopback")
    return Observation(name=name, state="set")


def observe_rules(rules: list[Rule], environ: Mapping[str, str]) -> RequirementsChecked:
    """The rules, with the state of each setting that they name."""
    names = dict.fromkeys(c.name for rule in rules for way in rule.ways for c in way)
    seen = tuple(observe(name, environ) for name in names)
    return RequirementsChecked(rules=tuple(rules), observations=seen)


def require_found(name: str, found: bool, why: str, **rule: Any) -> RequirementsChecked:
    """A requirement for something other than a setting, such as a program."""
    way = (Condition(name=name, accepts=("found",)),)
    return RequirementsChecked(
        rules=(Rule(name=name, ways=(way,), why=why, **rule),),
        observations=(Observation(name=name, state="found" if found else "unset"),),
    )


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url.strip()).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
