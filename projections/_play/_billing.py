"""Billing modes: which one an engine is in, and the rules that the mode brings with it."""

from collections.abc import Mapping
from typing import get_args

from runtally.journal.events import Condition, Observation, Rule
from runtally.journal.events._dispatches import Billing

SETTING = "RUNTALLY_BILLING"
MODES: tuple[Billing, ...] = get_args(Billing)
SWITCHES = ("CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_BEDROCK")
# The modes that each engine can be in. The first is its default.
ENGINE_MODES: dict[str, tuple[Billing, ...]] = {
    "anthropic": ("api-key", "cloud"),
    "openai": ("api-key", "cloud"),
    "anthropic-agent": ("subscription", "api-key", "cloud"),
    "openai-agent": ("subscription", "api-key"),
}
KEYS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "anthropic-agent": "ANTHROPIC_API_KEY",
    "openai-agent": "CODEX_API_KEY",
}
BASE_URLS = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "openai": "OPENAI_BASE_URL",
    "anthropic-agent": "ANTHROPIC_BASE_URL",
}
CLOUD_OPTIONS = (
    "AWS_REGION",
    "AWS_PROFILE",
    "CLOUD_ML_REGION",
    "ANTHROPIC_VERTEX_PROJECT_ID",
    "ANTHROPIC_FOUNDRY_RESOURCE",
    "ANTHROPIC_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
)

_EMPTY = ("unset", "blank")
GIVEN = ("set", "loopback")


def resolve(engine: str, setting: Observation) -> Billing | None:
    """The mode in force, or None if the setting names one that this engine cannot be in."""
    modes = ENGINE_MODES[engine]
    if setting.state in _EMPTY:
        return modes[0]
    return next((mode for mode in modes if mode == setting.word), None)


def billing_rules(engine: str | None, seen: Mapping[str, Observation]) -> list[Rule]:
    """`engine` is None for a controller that calls no model."""
    mode = resolve(engine, seen[SETTING]) if engine else None
    rules = [_mode_rule(engine, mode)]
    if engine and mode == "api-key":
        rules.append(_key_rule(engine))
    elif engine == "anthropic-agent" and mode == "cloud":
        rules.append(_cloud_rule())
        given = (name for name in CLOUD_OPTIONS if name in seen and seen[name].state == "set")
        rules += [setting_rule(name, "An optional cloud setting", blocking=False) for name in given]
    elif engine and mode == "cloud":
        url = BASE_URLS[engine]
        why = f"Cloud billing goes through a gateway: pass --base-url, or set {url}"
        rules.append(Rule(name=url, ways=((Condition(name=url, accepts=GIVEN),),), why=why))
    return rules


def setting_rule(name: str, why: str, *, blocking: bool = True) -> Rule:
    way = (Condition(name=name, accepts=GIVEN),)
    return Rule(name=name, ways=(way,), why=why, blocking=blocking)


def _mode_rule(engine: str | None, mode: Billing | None) -> Rule:
    modes = ENGINE_MODES[engine] if engine else MODES
    way = [Condition(name=SETTING, accepts=(*_EMPTY, *modes))]
    why = f"{SETTING} must be unset or one of {', '.join(modes)}" + (
        f" for {engine}" if engine else ""
    )
    if engine == "anthropic-agent" and mode in ("api-key", "subscription"):
        way += _switches_on()
        why = f"With {mode} billing no cloud switch may be on: turn it off, or set {SETTING}=cloud"
    return Rule(name=SETTING, ways=(tuple(way),), why=why)


def _key_rule(engine: str) -> Rule:
    key = KEYS[engine]
    ways = [(Condition(name=key, accepts=("set",)),)]
    why = f"{engine} needs {key}: set it in the environment, or in a file given with --dotenv"
    if not engine.endswith("-agent"):
        ways.append((Condition(name=BASE_URLS[engine], accepts=("loopback",)),))
        why += ", unless the base URL is on loopback"
    return Rule(name=key, ways=tuple(ways), why=why)


def _cloud_rule() -> Rule:
    url = BASE_URLS["anthropic-agent"]
    gateway = (*_switches_on(), Condition(name=url, accepts=GIVEN))
    return Rule(
        name="cloud",
        any_of=(*SWITCHES, url),
        ways=(*(_switches_on(switch) for switch in SWITCHES), gateway),
        why=f"Cloud billing needs exactly one of {', '.join(SWITCHES)} on, or none and {url} set",
    )


def _switches_on(only: str | None = None) -> tuple[Condition, ...]:
    return tuple(
        Condition(name=switch, accepts=("on",) if switch == only else (*_EMPTY, "off"))
        for switch in SWITCHES
    )
