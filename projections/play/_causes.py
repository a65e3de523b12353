"""One cause is one finding, however many signs it leaves and however many runs meet it."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence

from msgspec.structs import replace

from runtally.projections.play._finding import (
    Finding,
    failed_request,
    folder_title,
    ranked,
    worst,
)
from runtally.projections.play._identity import finding_id, symptom

_FILES_FOR_A_FOLDER = 3
# How browsers say that a file which a script asked for did not come.
_NO_FILE = re.compile(
    r"Failed to fetch|decode audio|no supported sources?|is not valid JSON|in the 'broken' state"
)


def by_cause(found: Iterable[Finding]) -> list[Finding]:
    causes: list[Finding] = []
    # A cause takes in only the signs that come after it in this order.
    for finding in sorted(ranked(_by_folder(list(found))), key=_is_side_effect):
        place = next((n for n, cause in enumerate(causes) if _explains(cause, finding)), None)
        if place is None:
            causes.append(finding)
        else:
            causes[place] = _joined(causes[place], [finding])
    return ranked(causes)


def merged(groups: Iterable[Iterable[Finding]]) -> list[Finding]:
    """Several runs' findings as one list. Each keeps the evidence with the surest, shortest way."""
    found = [finding for group in groups for finding in group]
    wholes = {finding.id for finding in found}

    def cause(finding: Finding) -> str:
        """One run may have met a single file of a folder that another found missing."""
        folder = finding_id(finding.kind, folder_title(finding) or finding.title)
        return folder if folder_title(finding) and folder in wholes else finding.id

    def merit(f: Finding) -> tuple[bool, bool, int, int, tuple[str, ...]]:
        doubt = (True, None, False).index(f.confirmed)
        return f.id != cause(f), not f.complete, doubt, len(f.actions), f.runs

    return ranked(_joined(best, rest) for best, *rest in _grouped(sorted(found, key=merit), cause))


def _by_folder(found: Sequence[Finding]) -> Iterable[Finding]:
    for files in _grouped(sorted(found, key=lambda f: f.events), lambda f: folder_title(f) or f.id):
        if len(files) >= _FILES_FOR_A_FOLDER and (title := folder_title(files[0])):
            yield _joined(replace(files[0], id=finding_id("network", title), title=title), files)
        else:
            yield from files


def _is_side_effect(finding: Finding) -> int:
    return {"network": 1, "console": 2, "broken_image": 2}.get(finding.kind, 0)


def _explains(cause: Finding, other: Finding) -> bool:
    together = cause.step == other.step
    match cause.kind, other.kind:
        case "exception", "exception":
            return bool(cause.stack) and cause.stack == other.stack
        case "exception", "console":  # The game logged what it threw.
            message = re.sub(r"^Uncaught (\w*Error: )?", "", symptom(cause.kind, cause.title)[1])
            return together and message in symptom(other.kind, other.title)[1]
        case "exception", "network":
            alone = all(sign.kind != "network" for sign in cause.related)
            return together and alone and bool(_NO_FILE.search(cause.title))
        case "network", "console" | "broken_image":
            named = any(address in other.title for address in _addresses(cause))
            return named or (together and bool(_NO_FILE.search(other.title)))
    return False


def _addresses(finding: Finding) -> list[str]:
    requests = (failed_request(replace(finding, title=sign.title)) for sign in finding.signs)
    return [r.address.lstrip("/") for r in requests if r and not r.address.endswith("/")]


def _joined(main: Finding, others: Sequence[Finding]) -> Finding:
    every = (main, *others)
    signs = {sign.id: sign for each in every for sign in each.signs if sign.id != main.id}
    events = (seq for each in every if each.runs[0] == main.runs[0] for seq in each.events)
    return replace(
        main,
        severity=worst(*(each.severity for each in every)),
        runs=tuple(dict.fromkeys(run for each in every for run in each.runs)),
        events=tuple(dict.fromkeys(events)),
        comments=tuple(dict.fromkeys(text for each in every for text in each.comments)),
        related=tuple(signs.values()),
    )


def _grouped(found: Iterable[Finding], key: Callable[[Finding], Hashable]) -> list[list[Finding]]:
    groups: dict[Hashable, list[Finding]] = {}
    for finding in found:
        groups.setdefault(key(finding), []).append(finding)
    return list(groups.values())
