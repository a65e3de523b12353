"""Billing modes: which one a provider is in, and the requirements that the mode brings."""

from collections.abc import Mapping
from typing import get_args

from runtally.journal.events import Billing, Condition, Observation, Rule
from runtally.projections.providers import Provider

SETTING = "RUNTALLY_BILLING"
MODES: tuple[Billing, ...] = get_args(Billing)
GIVEN = ("set", "loopback")
_EMPTY = ("unset", "blank")


def resolve(modes: tuple[Billing, ...], setting: Observation) -> Billing | None:
    """The mode in force, or None if the setting names one that is not among `modes`."""
    if setting.state in _EMPTY:
        return modes[0]
    return next((mode for mode in modes if mode == setting.word), None)


def billing_rules(
    provider: Provider | None, seen: Mapping[str, Observation], offer: str = ""
) -> list[Rule]:
    """`provider` is None for a controller that calls no model. `offer` ends the key's advice."""
    if provider is None:
        return [_mode_rule(MODES)]
    mode = resolve(provider.billing_modes, seen[SETTING])
    rules = [_mode_rule(provider.billing_modes, f" for {provider.name}")]
    if provider.cloud_switches and mode in ("api-key", "subscription"):
        way = (*rules[0].ways[0], *_switches(provider))
        why = f"With {mode} billing no cloud switch may be on: turn it off, or set {SETTING}=cloud"
        rules = [Rule(name=SETTING, ways=(way,), why=why)]
    if mode == "api-key" and provider.key_variable:
        rules.append(_key_rule(provider, provider.key_variable, offer))
    elif mode == "cloud" and (url := provider.url_variable):
        if provider.cloud_switches:
            rules.append(_cloud_rule(provider, url))
        else:
            why = f"Cloud billing goes through a gateway: pass --base-url, or set {url}"
            rules.append(setting_rule(url, why))
        given = (n for n in provider.cloud_options if n in seen and seen[n].state == "set")
        rules += [setting_rule(name, "An optional cloud setting", blocking=False) for name in given]
    return rules


def setting_rule(name: str, why: str, *, blocking: bool = True) -> Rule:
    way = (Condition(name=name, accepts=GIVEN),)
    return Rule(name=name, ways=(way,), why=why, blocking=blocking)


def _mode_rule(modes: tuple[Billing, ...], for_whom: str = "") -> Rule:
    way = (Condition(name=SETTING, accepts=(*_EMPTY, *modes)),)
    why = f"{SETTING} must be unset or one of {', '.join(modes)}{for_whom}"
    return Rule(name=SETTING, ways=(way,), why=why)


def _key_rule(provider: Provider, key: str, offer: str) -> Rule:
    ways = [(Condition(name=key, accepts=("set",)),)]
    why = (
        f"{provider.name} needs {key}: set it in the environment, or in a file given with --dotenv"
    )
    if provider.url_variable and not provider.is_agent:
        ways.append((Condition(name=provider.url_variable, accepts=("loopback",)),))
        why += ", unless the base URL is on loopback"
    return Rule(name=key, ways=tuple(ways), why=f"{why}. {offer}" if offer else why)


def _cloud_rule(provider: Provider, url: str) -> Rule:
    switches = provider.cloud_switches
    gateway = (*_switches(provider), Condition(name=url, accepts=GIVEN))
    return Rule(
        name="cloud",
        any_of=(*switches, url),
        ways=(*(_switches(provider, on=switch) for switch in switches), gateway),
        why=f"Cloud billing needs exactly one of {', '.join(switches)} on, or none and {url} set",
    )


def _switches(provider: Provider, on: str | None = None) -> tuple[Condition, ...]:
    """That the cloud switch named is on, and every other one is off."""
    return tuple(
        Condition(name=switch, accepts=("on",) if switch == on else (*_EMPTY, "off"))
        for switch in provider.cloud_switches
    )
