"""Billing rules that closes were made under. Each must give the same figures for ever."""

import re
from collections.abc import Sequence
from datetime import datetime

from runtally.journal import BadInput
from runtally.journal.events import Coverage, DispatchStarted, Rate, Usage
from runtally.projections.costs import NOTHING_USED, RULES, Pricing, RateKey, Rules, amounts

_VENDORS = {
    **dict.fromkeys(("anthropic", "anthropic-agent"), "anthropic"),
    **dict.fromkeys(("anthropic-completions", "anthropic-direct"), "anthropic"),
    **dict.fromkeys(("openai", "openai-agent"), "openai"),
    "gemini": "google",
    "openrouter": "openrouter",
    "simulated": "simulated",
}
_STANDARD_TIERS = ("auto", "default", "standard", "standard_only")
_DATE_SUFFIX = re.compile(r"(?:[-@]20\d{6}|-20\d\d-\d\d-\d\d|-preview-\d\d-\d{2,4}|-latest)$")
_CLAUDE = re.compile(r"claude-(?:([a-z]+)-(\d+(?:-\d)?)|(\d+(?:-\d)?)-([a-z]+))")


class FirstRules(Rules):
    """Those of release 0.1."""

    version = 1

    def key(
        self, engine: str, model: str, at: datetime, tier: str | None, region: str | None
    ) -> RateKey:
        tier = "standard" if tier is None or tier in _STANDARD_TIERS else tier
        return RateKey(_VENDORS.get(engine, engine), model, tier, region, at.date())

    def priced_model(self, started: DispatchStarted, served: str) -> str:
        return served

    def covers(self, rate: Rate, key: RateKey) -> bool:
        same = (rate.provider, rate.tier, rate.region) == (key.provider, key.tier, key.region)
        model = key.model.lower()
        return same and rate.model.lower() in (model, _DATE_SUFFIX.sub("", model))

    def states_charge(self, engine: str) -> bool:
        return engine == "openrouter"

    def pricing(self, usage: Usage, bands: list[Pricing]) -> Pricing:
        context = usage.input + usage.cache_read + usage.cache_write
        if not (context or usage.output or usage.web_searches or usage.cache_write_1h):
            return NOTHING_USED
        if usage.audio:
            return Pricing(None, "audio tokens have no rate here", bands[0].key)
        for band in bands:
            if band.prices is None or context > band.prices.above_tokens:
                break
        for unit in band.lacking:
            if amounts(usage)[unit] and band.key:
                why = f"{band.source} gives {band.key.model} no price for {unit}"
                return Pricing(None, why, band.key)
        return band

    def biller(self, engine: str, billing: str | None, covers: Sequence[Coverage]) -> str:
        if engine != "simulated" and (billing == "subscription" or billing == "cloud"):
            return billing
        return _VENDORS.get(engine, f"engine {engine}")

    def billed_name(self, engine: str, model: str) -> str:
        name = _DATE_SUFFIX.sub("", "-".join(model.split()).lower())
        if found := _CLAUDE.fullmatch(name.replace(".", "-")):
            family, version = found[1] or found[4], found[2] or found[3]
            return f"claude-{family}-{version.removesuffix('-0')}"
        return name

    def explained_name(self, provider: str, model: str) -> str:
        return model


def rules_of(version: int) -> Rules:
    for rules in (FirstRules(), RULES):
        if rules.version == version:
            return rules
    raise BadInput("A later release made this close, under other rules. Upgrade runtally.")
