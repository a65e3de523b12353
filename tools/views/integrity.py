"""What `verify` and `salvage` say."""

from collections.abc import Iterator

from rich.console import RenderableType

from runtally.drivers.integrity import ANCHOR_CODES, Anchor, Verification
from runtally.journal import Problem, Salvage
from runtally.projections.wording import counted
from runtally.tools.views.terminal import facts, indented, show, text

_ADVICE = {
    ("bad_hash", "seq_gap", "malformed", "line_too_long"): (
        "Restore the damaged files from a backup, or run `runtally salvage` to go on with what "
        "can be trusted."
    ),
    ("wrong_stream",): "Give a renamed file its name back. Move a spare copy out of the journal.",
    ("evidence_missing", "evidence_changed"): "Restore those files from a backup.",
    ("doubled_id", "end_without_start"): (
        "Check the program that wrote those ids. Totals count each dispatch by its id."
    ),
    ("doubled_call",): (
        "Withdraw a doubled import with `runtally import --undo RUN`. To join journals, use "
        "`runtally merge` and do not copy their files."
    ),
    ("bad_salvage",): "Compare the copy with its original, and move the wrong one away.",
    ANCHOR_CODES: "Anchored events can come back only from a backup.",
    ("closed_gone", "closed_changed"): "Restore what was closed from a backup, or from its pack.",
    ("bad_signature", "bad_timestamp"): "Do not rely on that record. Compare it with a pack.",
    ("no_signature", "no_timestamp"): (
        "Find out who made that record. `runtally close --show NAME` takes --sign and --timestamp. "
        "For an archive's record, add --pack with its pack, and --archive."
    ),
}


def show_verdict(verdict: Verification, anchor: Anchor | None) -> None:
    damage = [problem for problem in verdict.problems if problem.is_damage]
    checked = f"{counted(verdict.streams, 'stream')} and {counted(verdict.events, 'event')} checked"
    if anchor:
        checked += f" against the anchor of {anchor.at:%Y-%m-%d %H:%M} UTC"
    answer = f"damaged, with {counted(len(damage), 'problem')}" if damage else "intact"
    codes = {problem.code for problem in damage}
    show(
        *(part for problem in verdict.problems for part in _problem(problem)),
        "" if verdict.problems else None,
        *(text(words) for words in _vouched(verdict)),
        text(f"{checked}: {answer}.", "bad" if damage else "good"),
        *(text(words, "warning") for words in _caveats(verdict)),
        *(advice for kinds, advice in _ADVICE.items() if codes.intersection(kinds)),
    )


def _problem(problem: Problem) -> Iterator[RenderableType]:
    place = f"{problem.file}, line {problem.line} (byte {problem.offset}): {problem.code}"
    yield text(place, "bad" if problem.is_damage else "warning")
    yield indented(text(problem.message))


def _vouched(verdict: Verification) -> Iterator[str]:
    for each in verdict.records:
        signed = [f"signed by {each.signer}"] if each.signer else []
        at = each.timestamped_at
        stamped = [f"timestamped {at:%Y-%m-%d %H:%M} UTC"] if at else []
        if signed or stamped:
            yield f"{each.name}: {', '.join(signed + stamped)}"


def _caveats(verdict: Verification) -> Iterator[str]:
    for what, flag in (("signature", "--signers"), ("timestamp", "--timestamp-ca")):
        if count := sum(what in each.unchecked for each in verdict.records):
            yield f"Not checked: {counted(count, what)}. Give {flag} FILE."
    for pack, count in verdict.archived.items():
        yield f"Not checked: {counted(count, 'stream')} archived in {pack}."
    for stream in sorted({*verdict.salvaged, *verdict.lost}):
        was = "was salvaged and " if stream in verdict.salvaged else ""
        lost = verdict.lost.get(stream)
        lacks = f"lacks {counted(lost, 'event')}, so totals are incomplete" if lost else "is whole"
        yield f"{stream} {was}{lacks}."
    if verdict.unknown:
        yield f"This release cannot read {counted(verdict.unknown, 'event')}. Upgrade runtally."
    if any(not problem.is_damage for problem in verdict.problems):
        yield "A crash or a live writer can leave half a last line. The next writer repairs it."


def show_salvaged(salvaged: list[Salvage], refused: dict[str, str]) -> None:
    for done in salvaged:
        rows = [
            ("Kept", counted(done.kept, "event")),
            ("Lost", counted(done.lost, "event")),
            ("Now in", done.copy),
            ("Unchanged", done.original),
        ]
        show(text(f"Salvaged {done.stream}", "bold"), facts(rows))
    show(*(text(why, "bad") for why in refused.values()))
    if any(done.lost for done in salvaged):
        show("Totals now count what was kept, and say that they are incomplete.")
    if not salvaged and not refused:
        show("No stream is damaged, so there is nothing to salvage.")
