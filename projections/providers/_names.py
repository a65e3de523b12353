"""One name for each model and tier, however a log, a cloud or a statement spells it."""

import re
from functools import lru_cache

TIERS = ("batch", "flex", "priority", "fast")  # the usual ones, apart from the standard one
ANYWHERE = (None, "global", "not_available")  # in place of a region
_STANDARD_TIERS = ("auto", "default", "standard", "standard_only", "on_demand", "unspecified")
_DATE_SUFFIX = re.compile(r"(?:[-@]20\d{6}|-20\d\d-\d\d-\d\d|-preview-\d\d-\d{2,4}|-latest)$")
# A resource's path before the name, and a choice of context window after it.
_WRAPPING = re.compile(
    r"^(arn:aws.*:(inference-profile|foundation-model)/|((projects|publishers)/.*/)?models/)"
    r"|\[\d+[km]]$|@default$"
)
_BEDROCK = re.compile(r"(?:[a-z-]+\.)?[a-z]+\.([a-z].*?)(?:-v\d+(?::\d+)?|-\d+:\d+)?")
_FINE_TUNED = re.compile(r"ft[:-]([^:]+).*")
_CLAUDE = re.compile(r"claude-(?:([a-z]+)-(\d+(?:-\d)?)|(\d+(?:-\d)?)-([a-z]+))")


def undated(model: str) -> str:
    """A model's name without its snapshot date: claude-haiku-4-5 for claude-haiku-4-5-20251001."""
    return _DATE_SUFFIX.sub("", model.lower())


def bare_name(model: str) -> str:
    """Without what never changes its price: gemini-2.5-pro for models/gemini-2.5-pro."""
    return _WRAPPING.sub("", model.lower())


@lru_cache(maxsize=1024)
def model_name(name: str) -> str:
    """One name for "Claude Haiku 4.5" on a statement and claude-haiku-4-5-20251001 in a call."""
    name = bare_name("-".join(name.split()))
    if found := _FINE_TUNED.fullmatch(name):
        return f"ft:{undated(found[1])}"
    if found := _BEDROCK.fullmatch(name):
        name = found[1]
    name = undated(name)
    if found := _CLAUDE.fullmatch(name.replace(".", "-")):
        family, version = found[1] or found[4], found[2] or found[3]
        return f"claude-{family}-{version.removesuffix('-0')}"
    return re.sub(r"^(gemini.*)-00\d$", r"\1", name)


def tier_name(tier: str | None) -> str:
    """`flex` for Vertex's ON_DEMAND_FLEX, and `standard` for each provider's word for that."""
    name = re.sub(r"^(service_tier|traffic_type|on_demand)_", "", (tier or "auto").lower())
    return "standard" if name in _STANDARD_TIERS else name
