"""Can this run start, and what is missing? One answer for `doctor`, the gate and a replay."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from runtally.journal import Entry
from runtally.journal.events import Condition, Observation, RequirementsChecked, Rule

_SEEN = {"on": "on", "off": "set but off", "blank": "blank", "unrecognised": "not recognised"}


class Requirement(Struct, frozen=True):
    name: str
    any_of: tuple[str, ...]
    blocking: bool
    at: str
    present: bool
    why: str


class Requirements(Struct, frozen=True):
    ok: bool
    rows: list[Requirement]

    @property
    def refusal(self) -> str | None:
        """The first blocking row that is missing, in full, and the names of the rest."""
        if self.ok:
            return None
        first, *rest = (row for row in self.rows if row.blocking and not row.present)
        also = f" Also missing: {', '.join(row.name for row in rest)}." if rest else ""
        return f"Nothing was spent. {first.why}{also}"

    def has(self, name: str) -> bool:
        return any(row.name == name and row.present for row in self.rows)

    @property
    def warnings(self) -> list[str]:
        """What is missing, but does not stop a run."""
        lacking = (row for row in self.rows if not (row.present or row.blocking))
        return [f"{row.name} is missing. {row.why}" for row in lacking]


def requirements(checked: RequirementsChecked) -> Requirements:
    seen = {observation.name: observation for observation in checked.observations}
    rows = [_row(rule, seen) for rule in checked.rules]
    return Requirements(all(row.present or not row.blocking for row in rows), rows)


def all_required(*parts: RequirementsChecked) -> RequirementsChecked:
    """Each name once: the first rule wins, unless only a later one is blocking."""
    rules: dict[str, Rule] = {}
    seen: dict[str, Observation] = {}
    for part in parts:
        for rule in part.rules:
            first = rules.setdefault(rule.name, rule)
            if rule.blocking and not first.blocking:
                rules[rule.name] = rule
        for observation in part.observations:
            seen.setdefault(observation.name, observation)
    return RequirementsChecked(rules=tuple(rules.values()), observations=tuple(seen.values()))


def recorded_requirements(entries: Iterable[Entry]) -> Requirements | None:
    checks = [entry for entry in entries if isinstance(entry, RequirementsChecked)]
    return requirements(checks[-1]) if checks else None


def _row(rule: Rule, seen: Mapping[str, Observation]) -> Requirement:
    present = any(all(_holds(condition, seen) for condition in way) for way in rule.ways)
    names = dict.fromkeys(condition.name for way in rule.ways for condition in way)
    states = [
        f"{name} is {_SEEN[seen[name].state]}"
        for name in names
        if not present and name in seen and seen[name].state in _SEEN
    ]
    why = f"{rule.why} ({'; '.join(states)})" if states else rule.why
    return Requirement(rule.name, rule.any_of, rule.blocking, rule.at, present, f"{why}.")


def _holds(condition: Condition, seen: Mapping[str, Observation]) -> bool:
    observed = seen.get(condition.name)
    return ((observed.word or observed.state) if observed else "unset") in condition.accepts
