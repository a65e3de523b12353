"""Events that say why a run was allowed to spend, or was stopped."""

from decimal import Decimal
from typing import Literal

from runtally.journal.events._base import Event, Name, Part

SettingState = Literal["unset", "blank", "set", "on", "off", "found", "unrecognised"]


class Observation(Part, frozen=True, kw_only=True):
    """The state of a setting. `word` is there only when it is one that a rule lists."""

    name: Name
    state: SettingState
    word: Name | None = None


class Condition(Part, frozen=True, kw_only=True):
    """It holds when the setting's word, or else its state, is one of `accepts`."""

    name: Name
    accepts: tuple[Name, ...]


class Rule(Part, frozen=True, kw_only=True):
    """A requirement. It is met when all the conditions of any one of `ways` hold."""

    name: Name
    ways: tuple[tuple[Condition, ...], ...]
    why: str
    any_of: tuple[Name, ...] = ()
    blocking: bool = True
    at: Literal["start", "order"] = "order"


class RequirementsChecked(Event, tag="requirements.checked", frozen=True, kw_only=True):
    """The rules and what was seen. With both here, no later release can change the verdict."""

    rules: tuple[Rule, ...]
    observations: tuple[Observation, ...]


class BudgetReached(Event, tag="budget.reached", frozen=True, kw_only=True):
    """A call was not made, and the figures that decided it.

    `spent_usd` books calls of unknown cost at their projection. `report_usd` is what the reports
    still to be written are projected to cost, and `waiting_usd` is the share of a job's cap that is
    kept for runs that have not started.
    """

    scope: Literal["run", "job"]
    stage: str
    cap_usd: Decimal
    spent_usd: Decimal
    next_usd: Decimal
    dearest_usd: Decimal
    report_usd: Decimal
    waiting_usd: Decimal
