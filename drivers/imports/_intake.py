"""What the rows of a log add to a journal that may know of them already."""

from collections import Counter, defaultdict

from msgspec.structs import replace

from runtally.drivers.imports._amendments import correction, fuller_record, withdrawal
from runtally.drivers.imports._batches import Batches
from runtally.drivers.imports._known import Known
from runtally.drivers.imports._logged_cost import HIGHER
from runtally.drivers.imports._overlaps import DOUBLE, Doubles, Sessions
from runtally.drivers.imports._rows import LogRow, digest, named
from runtally.drivers.reading import Index
from runtally.drivers.usage import UNKNOWN_FIELD
from runtally.journal import RUNS
from runtally.journal.events import Rate, RateRecorded, RowLeftOpen
from runtally.projections.costs import ROW_PREFIX, Dispatch, is_imported, is_total
from runtally.projections.otlp import SpanDispatch
from runtally.projections.records import Kind, Record
from runtally.projections.wording import counted

_ADVICE = {
    UNKNOWN_FIELD: " If that costs nothing, import the log with --map ignore=NAME for each name.",
    HIGHER: " If its costs have a markup or another currency, import it with --map ignore=cost.",
}
_NAMED_DOUBTS = 5
_OTHER_CHARGE = (
    "The log states another charge for {calls} than the journal has. The journal's stands; to "
    "change it, take the earlier import back with `runtally import --undo`."
)


class Intake:
    """`counts` says what became of the rows.

    It `leans_on_others` if another import holds some of the rows of the file that it is in.
    """

    def __init__(self, known: Known, batches: Batches, index: Index) -> None:
        self._known, self._batches = known, batches
        self._sessions, self.doubles = Sessions(known, batches), Doubles(index)
        self.counts: Counter[str] = Counter()
        self._warnings: list[str] = []
        self._caveats: Counter[str] = Counter()
        self._doubts: Counter[str] = Counter()
        self._seen_in: set[str] = set()  # the streams that knew some of the rows
        self._rates: dict[object, Rate] = {}
        self._open_lines: dict[int, list[RowLeftOpen]] = defaultdict(list)
        for event in (e for state in known.imports.values() for e in state.left_open.values()):
            self._open_lines[event.line].append(event)
        self.begin()

    def begin(self) -> None:
        """A file starts."""
        self._last_call, self._last_fate, self.leans_on_others = "", "known", False

    def take(self, key: str, row: LogRow) -> None:
        if row.repeat:
            self.counts["known" if self._last_fate == "known" else "merged"] += 1
            return
        if row.exported and row.call and is_imported(row.call):
            key = row.exported.started.dispatch_id  # so that the log that it came from is known
        if row.supersedes:
            self._discard(self._last_call)
        for event in self._open_lines.get(row.line, ()) if row.call else ():
            self._withdraw_if_cut(event, row)
        self._last_call, self._last_fate = key, self._fate(key, row)
        self.counts[self._last_fate] += 1

    def warnings(self) -> list[str]:
        said, imports = list(self._warnings), self._known.imports
        for caveat, calls in self._caveats.most_common(_NAMED_DOUBTS):
            floor = f"The cost of {counted(calls, 'call')} is only a floor: {caveat}."
            said.append(floor + _ADVICE.get(caveat.partition(": ")[0], ""))
        said += (doubt.format(calls=counted(n, "call")) for doubt, n in self._doubts.items())
        if calls := self.doubles.count:
            said.append(
                f"Likely counted twice: {counted(calls, 'call')} with the counts and time of a "
                "call in the journal, under another id. To see them, run `runtally dispatches "
                f"--label {'='.join(DOUBLE)}`; to take the log back, "
                "`runtally import --undo latest`."
            )
        if totals := self._sessions.replaced:
            said.append(
                f"{counted(totals, 'total')} that an agent had printed now counts as nothing, "
                "since its session's calls are listed. Import all of that session's files."
            )
        for stream in sorted(self._seen_in):
            if stream in imports and not imports[stream].checked:
                said.append(
                    "Release 0.1 imported some of these rows, and did not check them for unknown "
                    "fields, stale snapshots or reused ids. To have them checked, run `runtally "
                    f"import --undo {RUNS.id_of(stream)} --author NAME --reason TEXT` first."
                )
        return said

    def _fate(self, key: str, row: LogRow) -> str:
        known, batches = self._known, self._batches
        # Even for a known row, since it may have come as a span, which names no session.
        if row.session and row.call and not is_total(row.call):
            self._sessions.note_call(row.session)
        before = known.row(key) or (row.exported and self._original(row.exported))
        if before and before.kind not in (Kind.OPEN, Kind.REJECTED):
            self._seen_in.add(before.stream)
            self._lean_on(before)
            self.doubles.note_pair(before)
            return "corrected" if row.call and self._gains_charge(before, row.call) else "known"
        assert row.call
        call = named(row.call, key)
        if before and before.kind == Kind.OPEN:  # An import was killed between its two events.
            batches.add(before.stream, call.ended)
            return "added"
        if is_total(call) and not row.exported and (calls := self._sessions.calls_of(row)):
            self._lean_on(calls)
            batches.merged(key, calls.stream)
            fates = [self._fate(ROW_PREFIX + part.digest.hex(), part) for part in row.parts]
            return "added" if "added" in fates else "merged"
        held = known.same_call(batches.stream, call)
        # What a journal held as two calls stays two, whatever ids they had.
        if held and not (row.exported and held.stream == batches.stream):
            self._lean_on(held)
            self.doubles.note_pair(held)
            if news := fuller_record(held, call, "a log"):
                batches.correct(held.stream, news)
            batches.merged(key, held.stream)
            return "corrected" if news else "merged"
        if known.is_archived(call):
            return "known"
        self._add(row, self.doubles.flagged(call, by_format=row.by_format))
        return "added"

    def _gains_charge(self, held: Record, call: Dispatch) -> bool:
        """A table's row is known by its counts, and a later export may state its charge."""
        old, charge = held.dispatch, call.ended.reported_usd
        if charge is None or not old or held.kind != Kind.ENDED or held.by_hand:
            return False
        if old.started.engine != call.started.engine or old.ended.reported_usd == charge:
            return False
        if old.ended.reported_usd is not None:
            self._doubts[_OTHER_CHARGE] += 1
            return False
        after, reason = replace(old.ended, reported_usd=charge), "a log states its charge"
        self._batches.correct(held.stream, correction(old, after, "import", reason))
        return True

    def _add(self, row: LogRow, call: Dispatch) -> None:
        batches = self._batches
        for rate in row.exported.rates if row.exported else ():
            what = batches.stream, rate.provider, rate.model, rate.tier, rate.region, rate.half_hour
            if self._rates.get(what) != rate:
                self._rates[what] = rate
                batches.add(batches.stream, RateRecorded(rate=rate))
        batches.add(batches.stream, call.started, call.ended)
        for usage in call.ended.usage:
            if usage.caveats:
                self._caveats.update(usage.caveats)
        if row.doubt:
            self._doubts[row.doubt] += 1
        if not row.ended:
            self._leave_open(call.started.dispatch_id, row)

    def _original(self, exported: SpanDispatch) -> Record | None:
        """The dispatch that was exported, if this journal has it."""
        held = self._known.row(exported.started.dispatch_id)
        same = held and RUNS.id_of(held.stream) == exported.run
        return replace(held, kind=Kind.MERGED) if held and same else None

    def _lean_on(self, record: Record) -> None:
        others = {record.stream, record.holder} - {self._batches.stream, None}
        self.leans_on_others |= bool(others) and not others.isdisjoint(self._known.imports)

    def _leave_open(self, key: str, row: LogRow) -> None:
        """Many files end so for good, and their last row must not wait for ever."""
        text = _text(row)
        event = RowLeftOpen(row=key, line=row.line, chars=len(text), digest=_digest(text))
        self._batches.add(self._batches.stream, event)
        if text[-1:].isdigit():
            self._warnings.append(
                f"Line {row.line} has no line end. It was counted, and if it is still being "
                "written, the next import will replace it."
            )

    def _withdraw_if_cut(self, event: RowLeftOpen, row: LogRow) -> None:
        text, held = _text(row), self._known.row(event.row)
        goes_on = len(text) > event.chars and _digest(text[: event.chars]) == event.digest
        if goes_on and held and held.dispatch and held.kind == Kind.ENDED:
            reason = "its line was not finished when it was read"
            self._batches.add(held.stream, withdrawal(held.dispatch, "import", reason))

    def _discard(self, row: str) -> None:
        held = self._known.row(row)
        if (
            held
            and (call := held.dispatch)
            and call.ended.outcome == "completed"
            and call.ended.usage
        ):
            after = replace(call.ended, outcome="discarded")
            self._batches.correct(
                held.stream, correction(call, after, "import", "a later attempt replaced it")
            )


def _text(row: LogRow) -> str:
    return "\x1f".join(row.cells)


def _digest(text: str) -> str:
    return digest(text.encode(errors="surrogateescape")).hex()
