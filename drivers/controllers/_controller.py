"""The interface between the play loop and a kind of player."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from decimal import Decimal
from math import inf
from typing import Self

from runtally.drivers.games import GameInfo, Screen
from runtally.drivers.models import ModelOptions
from runtally.drivers.system import observe, observe_rules
from runtally.journal import Append, Journal, events
from runtally.projections import billing
from runtally.projections.costs import Rates
from runtally.projections.play import Budget, Part, Say, Step
from runtally.projections.providers import Provider

# In a shared world's script: the persona whose line it is, or None for everyone, and the move.
ScriptLine = tuple[str | None, events.Action | Say]

MAX_SAID_CHARS = 200
DEFAULT_PERSONA = "fresh-eyes"
PERSONAS = {
    "fresh-eyes": (
        "You have never seen this game. Do what the screen invites you to do, and say so whenever "
        "you do not know what to do next or why something happened."
    ),
    "speedrunner": (
        "You want to reach the end in as few actions as you can. Skip what can be skipped, look "
        "for shortcuts, and say what slows you down."
    ),
    "completionist": (
        "You want to see everything. Open every menu, try every control, go back for what you "
        "missed, and say what is broken or leads nowhere."
    ),
}


@dataclass(frozen=True, kw_only=True)
class ControllerOptions(ModelOptions):
    """The flags of `runtally play` that choose the players and set them up."""

    model: str | None = None
    script: str | os.PathLike[str] | None = None
    compare: str | None = None
    shared_world: bool = False


@dataclass(frozen=True)
class ControllerSettings:
    """`cap_usd` is the lower of the run's cap and the job's."""

    options: ControllerOptions
    journal: Journal
    rates: Rates
    environ: Mapping[str, str] = field(repr=False)
    cap_usd: Decimal | None = None

    def environ_for(self, provider: Provider | None) -> Mapping[str, str]:
        """The environment, with --base-url in place of the provider's own variable."""
        if provider and provider.url_variable and self.options.base_url:
            return {**self.environ, provider.url_variable: self.options.base_url}
        return self.environ

    def billing_requirements(
        self, provider: Provider | None, offer: str = ""
    ) -> events.RequirementsChecked:
        """`offer` is another way to play, for when the key is missing."""
        environ = self.environ_for(provider)
        names = (billing.SETTING, *(provider.cloud_options if provider else ()))
        rules = billing.billing_rules(
            provider, {name: observe(name, environ) for name in names}, offer
        )
        return observe_rules(rules, environ)


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """What a player is told for one run. `variables` are the names it may type as `${NAME}`.

    In a shared world, `players` names everyone in the order of arrival, and `player` is its place.
    """

    game: GameInfo
    persona: str
    steps: int | None
    seed: int = 0
    brief: str | None = None
    variables: tuple[str, ...] = ()
    players: tuple[str, ...] = ()
    player: int = 0


@dataclass(frozen=True)
class Turn:
    """`last` is how the previous action ended. `news` is what else happened, in plain words.

    `progress` is the share of the run's steps, or of its time, that has been used.
    """

    screen: Screen
    last: events.ActionEnded | None = None
    news: tuple[str, ...] = ()
    progress: float = 0
    seconds_left: float = inf
    heard: tuple[events.MessageReceived, ...] = ()

    @property
    def is_late(self) -> bool:
        """From then on, the explorer tries what may end the game or leave it."""
        return self.progress >= 0.8


@dataclass(frozen=True)
class Stop:
    reason: events.EndReason
    detail: str | None = None


@dataclass(frozen=True)
class Decision:
    """In a shared world, the other players are told what it has to `say`, before its move."""

    move: events.Action | Stop
    why: str | None = None
    notes: tuple[events.NoteAdded, ...] = ()
    say: str | None = None


class Controller(ABC):
    """The player of one run."""

    @abstractmethod
    async def decide(self, turn: Turn) -> Decision: ...

    async def report(self, played: Sequence[Step], reason: events.EndReason) -> events.Event | None:
        """`report.written` or `report.skipped`. With None, the journal alone gives the report."""
        return None


@dataclass(repr=False)
class ControllerKind(ABC):
    """A kind of player, set up for a plan. The defaults suit one that calls no model."""

    name: str
    settings: ControllerSettings
    provider: Provider | None = field(default=None, kw_only=True)
    lines: tuple[ScriptLine, ...] = field(default=(), kw_only=True)

    is_scripted = False  # If so, in a shared world it is played from its `lines`, each on its cue.
    calls_model = False  # If so, it journals its own dispatches and shares the job's cap.
    has_price = True  # A cap is refused without one.
    stops_when_stuck = True
    fills_its_time = False  # If so, a time limit that is given alone lifts the default step limit.
    burst_share = 1.0  # the most that one burst may take, of the time that is left

    @classmethod
    @abstractmethod
    def claim(cls, name: str, settings: ControllerSettings) -> Self | None:
        """This kind, if `name` is one of its names, as given to --model or --compare."""

    @abstractmethod
    def open(
        self, briefing: Briefing, append: Append, budget: Budget
    ) -> AbstractAsyncContextManager[Controller]: ...

    def requirements(self) -> events.RequirementsChecked:
        return self.settings.billing_requirements(self.provider)

    def worst_case(self, briefing: Briefing) -> Decimal | None:
        """The most dollars that a run can cost, or None if that is unknown."""
        return Decimal(0)

    def report_usd(self, briefing: Briefing) -> Decimal | None:
        """What the budget must keep back for the report."""
        return Decimal(0)

    def with_part(self, part: Part) -> Self:
        """This kind, for the one player of a shared world whose part this is."""
        return self

    def step_limit(self, default: int) -> int | None:
        """The limit when --steps is not given."""
        return default

    def planned_steps(self, limit: int | None) -> int | None:
        return limit
