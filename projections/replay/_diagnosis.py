"""What went wrong in a stream, most telling first."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from runtally.journal import Entry, Problem
from runtally.journal.events import BudgetReached, Event, NavigationRefused
from runtally.projections.costs import Dispatch, Economics, economics
from runtally.projections.money import cost_words, dollars
from runtally.projections.play import early_stop, is_loss, steps
from runtally.projections.replay._descriptions import (
    LOST_END,
    describe_event,
    early_stop_words,
    ending_words,
    is_open,
    trouble,
)
from runtally.projections.replay._hosted import clues
from runtally.projections.replay._recording import Recording
from runtally.projections.replay._timeline import TimelineEntry
from runtally.projections.runs import ADDED_LATER, RunStatus, unreleased
from runtally.projections.wording import Tone, counted

MAX_LISTED = 5
_UNENDED: dict[str, tuple[str, Tone]] = {
    "running": ("Not yet: it is running", "plain"),
    "interrupted": ("Interrupted: the runner is gone, and no end is recorded", "bad"),
    "open": ("No end is recorded: it is still running, or it died", "warning"),
}


class Clue(Struct, frozen=True):
    """`seq` is the event to look at, where there is one."""

    stream: str
    topic: str
    text: str
    tone: Tone
    seq: int | None = None


def diagnose(recording: Recording, run: RunStatus | None) -> list[Clue]:
    entries, calls, money = recording.entries, recording.troubled, economics(recording.tally)
    live = run is not None and run.state == "running"
    found = [
        *(_ending(entries, run) if run else ()),
        *_budgets(entries, recording.repeats[BudgetReached]),
        *_silence(run, money),
        *clues(entries),
        *_progress(entries, live),
        *_early_stops(calls),
        *_calls(calls, money, live, recording.lost_at),
        *_unpriced(money, recording.timeline),
        *_refusals(entries),
        *_damage(entries, money, recording.repeats[Problem]),
    ]
    return [Clue(recording.head.stream, *clue) for clue in found]


def absence(job: str, run_id: str) -> Clue:
    words = f"{run_id} has not started, or its file is not here. No total includes it"
    return Clue(job, "Missing", words, "warning")


_Found = Iterator[tuple[str, str, Tone, int | None]]


def _ending(entries: Sequence[Entry], run: RunStatus) -> _Found:
    own = [entry for entry in entries if not isinstance(entry, ADDED_LATER)]
    last = next((entry.seq for entry in reversed(own) if isinstance(entry, Event)), None)
    if run.ended:
        words = ending_words(run.ended, run.detail)
        tone: Tone = "plain" if run.state == "finished" else "bad"
        yield "Ended", words[0].upper() + words[1:], tone, last
    elif run.state != "running" and own and is_loss(own[-1]):
        yield "Ended", "Unknown: the stream's last line is damaged", "bad", last
    else:
        words, tone = _UNENDED[run.state]
        if run.state == "interrupted" and unreleased(entries):
            words += ". `runtally reclaim` removes what it left behind"
        yield "Ended", words, tone, last
    if run.undone:
        yield "Undone", "This import was taken back, so no total counts its calls", "warning", None


def _budgets(entries: Sequence[Entry], refusals: int) -> _Found:
    """The first refusal by each cap in each stage."""
    firsts: dict[tuple[str, str | None, str], BudgetReached] = {}
    for entry in entries:
        if isinstance(entry, BudgetReached):
            firsts.setdefault((entry.scope, entry.label, entry.stage), entry)
    for entry in (listed := list(firsts.values())[:MAX_LISTED]):
        _, words, tone = describe_event(entry)
        yield "Budget", f"A call was not made: {words}", tone, entry.seq
    if more := refusals - len(listed):
        yield "Budget", f"{more:,} more; `--type budget` lists them", "warning", None


def _silence(run: RunStatus | None, money: Economics) -> _Found:
    if run and run.kind == "capture" and run.ended and not money.dispatches["total"]:
        words = "No model call was recorded. Any that the program made unrecorded is in no total"
        yield "No calls", words, "warning", None


def _progress(entries: Sequence[Entry], live: bool) -> _Found:
    _, *played = steps(entries)
    good = [step for step in played if step.ended and step.ended.changed and not step.ended.fault]
    unsure = [step for step in played if step.lost and not step.ended]
    if good:
        words = f"Step {good[-1].number} of {played[-1].number}, {good[-1].words}"
        later = unsure and unsure[-1].number > good[-1].number
        yield "Last good", f"{words}, or a lost one" if later else words, "plain", good[-1].seq
    elif any(step.ended for step in played):
        which = "No step that can be read" if unsure else "No step"
        yield "Last good", f"{which} changed the game", "warning", None
    for step in [s for s in played if s.lost and not (s.started and s.ended)][:MAX_LISTED]:
        why = LOST_END if step.started else "its start is lost"
        words = f", {step.words}: {why}" if step.started or step.ended else ": its action is lost"
        yield "Lost", f"Step {step.number}{words}", "warning", step.seq or None
    if played and not ((last := played[-1]).ended or last.lost):
        words = f"Step {last.number}, {last.words}"
        yield "Under way" if live else "Unfinished", words, "plain" if live else "bad", last.seq


def _early_stops(calls: Iterable[Dispatch]) -> _Found:
    for stop, topic in (("refusal", "Refusal"), ("ceiling", "Cut reply")):
        count, found = _last(1, (d for d in calls if early_stop(d.ended.stop_reason) == stop))
        for last in found:
            which = "A call" if count == 1 else f"The last of {count:,} such calls,"
            words = f"{which} to {last.model()}: {early_stop_words(last.ended)}"
            yield topic, words, "warning", last.started.seq


def _calls(calls: Iterable[Dispatch], money: Economics, live: bool, lost_at: int) -> _Found:
    count, unknown = _last(MAX_LISTED, (d for d in calls if d.kind in ("unmeasured", "streamed")))
    for dispatch in unknown:
        if live and is_open(dispatch, lost_at):
            words = f"A call to {dispatch.model()}. Its cost is not known yet"
            yield "Under way", words, "plain", dispatch.started.seq
            continue
        projected = dispatch.started.projected_usd
        cost = "unknown" if dispatch.kind == "unmeasured" else "known only in part"
        cost += f", projected at {dollars(projected)}" if projected else ""
        words = f"A call to {dispatch.model()}: {trouble(dispatch, lost_at)}. Its cost is {cost}"
        tone: Tone = "bad" if dispatch.kind == "unmeasured" else "warning"
        yield dispatch.kind.capitalize(), words, tone, dispatch.started.seq
    if earlier := count - len(unknown):
        yield (
            "Earlier",
            f"{counted(earlier, 'more call')} whose full cost is unknown",
            "warning",
            None,
        )
    if failed := money.retry_waste.dispatches["total"]:
        cost = cost_words(money.retry_waste.cost)
        words = f"{counted(failed, 'attempt')} failed or went unused. Their cost: {cost}"
        yield "Wasted", words, "warning", None


def _unpriced(money: Economics, timeline: Iterable[TimelineEntry]) -> _Found:
    for each in money.unpriced[:MAX_LISTED]:
        calls = (m for m in timeline if m.basis != "complete" and m.call and m.call.tokens)
        first = next((m.seq for m in calls if m.call and m.call.model == each.model), None)
        words = f"{counted(each.dispatches, 'call')} to {each.model}: {each.reason}"
        yield "Unpriced", words, "warning", first
    if more := sum(each.dispatches for each in money.unpriced[MAX_LISTED:]):
        yield "Unpriced", f"{counted(more, 'more call')}, to other models", "warning", None


def _last(most: int, calls: Iterable[Dispatch]) -> tuple[int, list[Dispatch]]:
    """How many there are, and the last of them."""
    last = deque(enumerate(calls, 1), most)
    return last[-1][0] if last else 0, [dispatch for _, dispatch in last]


def _refusals(entries: Sequence[Entry]) -> _Found:
    refusals = [entry for entry in entries if isinstance(entry, NavigationRefused)]
    hosts: Counter[str] = Counter()
    for refusal in refusals:
        hosts[refusal.host] += refusal.count
    if refusals:
        named = ", ".join(host for host, _ in hosts.most_common(MAX_LISTED))
        words = f"{counted(hosts.total(), 'attempt')} to leave the game, for {named}"
        yield "Refused", words, "warning", refusals[0].seq


def _damage(entries: Sequence[Entry], money: Economics, problems: int) -> _Found:
    if not entries:
        yield "Empty", "The stream holds no events", "warning", None
    seen, intact = 0, None
    for entry in entries:
        if not isinstance(entry, Problem):
            intact = entry.seq
        elif (seen := seen + 1) <= MAX_LISTED:
            after = f"Intact up to event {intact}. " if intact else ""
            words = f"{after}Line {entry.line}: {entry.message}"
            tone: Tone = "bad" if entry.is_damage else "warning"
            yield "Damage" if entry.is_damage else "Cut short", words, tone, intact
    if problems > MAX_LISTED:
        yield "Damage", f"{problems - MAX_LISTED:,} more; `runtally verify` lists them", "bad", None
    for cause, why in (("unknown", "from a later release"), ("lost", "that could not be read")):
        if lines := money.left_out[cause]:
            yield "Incomplete", f"No total includes {counted(lines, 'line')} {why}", "warning", None
