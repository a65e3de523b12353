"""What a response has said so far, and the checks that every API's usage goes through.

A reader lists the fields that it knows. Any other that holds something becomes a caveat, so that a
provider's next new charge makes a cost a floor and not a wrong total.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice

from msgspec.structs import replace

from runtally.drivers.usage._json import Json, short
from runtally.journal.events import Usage
from runtally.projections.costs import MISCOUNTED, tokens_in

UNKNOWN_FIELD = "its usage has a field that runtally does not know"
# What loggers and gateways add to any provider's usage. None of it is a charge of its own.
HARMLESS = {"requests", "model", "service_tier", "cost", "cost_usd", "total_cost"}
MAX_NAMED = 5
MAX_TOOLS = 20


@dataclass
class Reading:
    """All that a response has said so far, apart from its content."""

    usage: tuple[Usage, ...] = ()
    raw_usage: Json = field(default_factory=dict)
    closed: bool = False  # the closing usage or event arrived
    done: bool = False  # and nothing can follow it
    model: str | None = None
    response_id: str | None = None
    tier: str | None = None
    region: str | None = None
    reported_usd: Decimal | None = None
    upstream_usd: Decimal | None = None
    stop_reason: str | None = None
    stop_category: str | None = None
    error: str | None = None
    error_code: str | None = None  # the provider's code, which never quotes the request
    # Uses of server tools that the content shows and the usage does not.
    tools: Counter[str] = field(default_factory=Counter)
    # The category of each model's refusal. It is None for a refusal that has none.
    refusals: dict[str, str | None] = field(default_factory=dict)

    @property
    def pending(self) -> bool:
        """Whether the work goes on in the background, so that any usage is only a lower bound."""
        return self.stop_reason in ("queued", "in_progress")

    def identify(self, model: str | None, response_id: str | None, tier: str | None = None) -> None:
        self.model, self.tier = model or self.model, tier or self.tier
        self.response_id = response_id or self.response_id

    def take(self, raw: Json, *usage: Usage) -> None:
        """Keep this usage, unless it is a chunk of zeros after real counts."""
        if any(map(tokens_in, usage)) or not self.usage:
            self.raw_usage, self.usage = raw, usage


def checked(
    usage: Usage,
    details: Mapping[str, int],
    unknown: Iterable[str],
    total: int | None = None,
    caveats: Iterable[str] = (),
) -> Usage:
    """The usage with its details, and with a caveat for unknown fields or a total that differs."""
    found = [*usage.caveats, *caveats]
    if names := ", ".join(
        islice(dict.fromkeys(name for name in unknown if name not in HARMLESS), MAX_NAMED)
    ):
        found.append(f"{UNKNOWN_FIELD}: {short(names)}")
    if total and total != tokens_in(usage):
        found.append(MISCOUNTED)
    used = {short(unit) or "tool": n for unit, n in details.items() if n > 0}
    if not (used or found):
        return usage
    used = dict(islice(used.items(), MAX_TOOLS)) | (usage.details or {})
    return replace(usage, details=used or None, caveats=tuple(dict.fromkeys(found)))


def nested(outer: str, names: str) -> set[str]:
    return {f"{outer}.{name}" for name in names.split()}
