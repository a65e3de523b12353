"""Events that hold a judgement: a model's report, and what became of a note."""

from typing import Annotated, Literal

from msgspec import Meta

from runtally.journal.events._base import Event, Name, Part
from runtally.journal.events._runs import Severity

Score = Annotated[int, Meta(ge=1, le=5)]


class Claim(Part, frozen=True, kw_only=True):
    """A fault as a model reported it. `evidence` holds the `seq` of events in the same stream."""

    title: str
    severity: Severity
    evidence: tuple[int, ...] = ()


class ReportWritten(Event, tag="report.written", frozen=True, kw_only=True):
    """How the persona felt, in the model's words. Scores run from 1 to 5."""

    words: str
    fun: Score
    clarity: Score
    frustration: Score
    would_continue: bool
    findings: tuple[Claim, ...] = ()


class ReportSkipped(Event, tag="report.skipped", frozen=True, kw_only=True):
    """The model could not write its report, so the report comes from the journal alone."""

    reason: str


class NoteMoved(Event, tag="note.moved", frozen=True, kw_only=True):
    """A tape note or a punch-list item was closed. Promoting a note opens a punch-list item."""

    item_id: Name
    to: Literal["done", "dropped", "promoted"]
