"""The gateway's settings file: its upstreams and its budgets."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from runtally.drivers.files import read_toml
from runtally.projections.caps import Cap
from runtally.projections.labels import check_label_name, parse_labels
from runtally.projections.money import checked_usd


def separate_labels(pairs: Sequence[str]) -> dict[str, str]:
    """The header's `a=b,c=d` would be one label here, and no cap would match. Raises ValueError."""
    if joined := next((pair for pair in pairs if re.search(r"=.*,\s*[\w.-]+\s*=", pair)), None):
        raise ValueError(f"{joined!r} is several labels. Give one NAME=VALUE at a time.")
    return parse_labels(pairs)


class _Budget(Struct, kw_only=True, forbid_unknown_fields=True):
    max_usd: Decimal
    per: Literal["day", "month"]
    label: str | None = None
    warn_usd: Decimal | None = None
    webhook: str | None = None

    def __post_init__(self) -> None:
        if self.label is not None and "=" in self.label:
            self.label = "=".join(*separate_labels([self.label]).items())
        elif self.label is not None:
            check_label_name(self.label)
        checked_usd(self.max_usd, "max_usd")
        if self.warn_usd is not None and checked_usd(self.warn_usd, "warn_usd") > self.max_usd:
            raise ValueError("warn_usd is above max_usd")
        if self.webhook is not None and self.warn_usd is None:
            raise ValueError("webhook needs warn_usd")
        if self.webhook is not None and not re.fullmatch(r"https?://[^/\s]\S*", self.webhook):
            raise ValueError("webhook must be an http:// or https:// address")


class Config(Struct, forbid_unknown_fields=True):
    upstreams: dict[str, str] = {}
    budget: list[_Budget] = []

    @property
    def caps(self) -> list[Cap]:
        return [Cap(**asdict(budget)) for budget in self.budget]


def read_config(path: Path | None) -> Config:
    return read_toml(path, Config) if path else Config()
