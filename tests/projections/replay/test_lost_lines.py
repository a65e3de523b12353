"""Whichever line of a run is lost, its post-mortem is right or says that it may not be."""

from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from fakes.cli import runtally
from fakes.streams import RATE, call, click, rates, usage
from runtally.drivers.reading import find
from runtally.drivers.replay import recordings
from runtally.journal import Journal, events, salvage
from runtally.projections.play import finding_id, findings_in
from runtally.projections.replay import post_mortem, slides
from runtally.tools.views.finding import LOST_LINES, finding_text

CRASH = events.NoteAdded(text="Uncaught Error: bell", source="exception", severity="major")
LOGGED = events.NoteAdded(text="No sound", source="console", severity="minor")


def by_ref(step, label, *happened, **ending):
    """As a model plays: only the end has an action that works in another run."""
    started, *rest = click(step, label, *happened, **ending)
    again = events.Click(target=label)
    rest = [replace(e, again=again) if isinstance(e, events.ActionEnded) else e for e in rest]
    return [replace(started, action=events.Click(ref=f"e{step}")), *rest]


def story():
    recurred = events.Recurrence(finding_id=finding_id("exception", CRASH.text), steps=2)
    return [
        events.RunStarted(kind="play", subject="game", setup=events.Setup(seed=7)),
        events.RateRecorded(rate=RATE),
        events.ScreenObserved(step=0, url="/", title="Game", text=""),
        *by_ref(1, "Start"),
        *call(usage()),
        *by_ref(2, "Hint", changed=False),
        *by_ref(3, "Bell", CRASH),
        LOGGED,
        *by_ref(4, "Bell", CRASH),
        *by_ref(5, "Door", changed=False),
        *by_ref(6, "Door"),
        events.ReplayStarted(actions=(1, 3)),
        events.ReplayEnded(outcome="played", recurred=(recurred,)),
        events.RunEnded(reason="finished"),
    ]


def written(folder, name="run"):
    journal = Journal(folder)
    with journal.writer(f"runs/{name}") as writer:
        writer.extend(story())
    return journal


def spoil(journal, seq, way="edited", name="run"):
    path = journal.path(f"runs/{name}")
    lines = path.read_bytes().splitlines(keepends=True)
    line = lines[seq - 1]
    spoilt = {"deleted": b"", "garbled": b"\xff" * 40 + b"\n"}
    lines[seq - 1] = spoilt.get(way, line.replace(b'"at":"2', b'"at":"3', 1))
    path.write_bytes(b"".join(lines))
    if way == "salvaged":
        salvage(journal, f"runs/{name}")


def told(journal):
    read, _ = recordings(find(journal, "run"), rates())
    return post_mortem(read, datetime.now(UTC)), list(slides(read[0]))


def seq_of(kind, step):
    return next(n for n, e in enumerate(story(), 2) if type(e) is kind and e.step == step)


@pytest.mark.parametrize("way", ["edited", "deleted", "garbled", "salvaged"])
def test_no_lost_line_makes_a_claim_wrong_without_a_mark(tmp_path, way):
    whole, whole_deck = told(written(tmp_path / "whole"))
    right = {finding.id: finding for finding in whole.findings}
    steps_of_notes = {m.seq: m.step for m in whole.timeline if m.types == ("note.added",)}
    assert [(f.step, len(f.actions), f.complete) for f in right.values()] == [
        (3, 2, True),
        (2, 2, True),
        (3, 3, True),
    ]
    last = len(story()) + 1
    # Only an anchor shows that a last line was deleted.
    for seq in range(1, last + (way != "deleted")):
        spoil(journal := written(tmp_path / str(seq)), seq, way)
        view, deck = told(journal)
        for finding in view.findings:
            assert finding == right.get(finding.id) or LOST_LINES in finding_text(finding), seq
            if finding.id in right and finding.events[0] == right[finding.id].events[0]:
                assert finding.step == right[finding.id].step, seq
        timeline = list(view.timeline)
        assert [m.step for m in timeline if m.label.startswith("step")] == [1, 2, 3, 4, 5, 6], seq
        assert all(steps_of_notes[m.seq] == m.step for m in timeline if "note.added" in m.types)
        for slide, was in zip([s for s in deck if s.step], whole_deck[1:], strict=True):
            assert slide.step == was.step, seq
            assert (slide.seq, slide.words) == (was.seq, was.words) or "lost" in slide.words, seq
        said = [each.text for each in (*timeline, *view.diagnosis)] + [s.words for s in deck]
        assert not [words for words in said if "never ended" in words or "no end" in words], seq


def test_a_lost_start_is_told_from_its_end(tmp_path):
    spoil(journal := written(tmp_path), seq_of(events.ActionStarted, 3))
    view, deck = told(journal)
    crash = view.findings[0]
    assert (crash.step, [a.target for a in crash.actions]) == (3, ["Start", "Bell"])
    assert deck[3].words == 'click "Bell" (its start is lost)'
    assert ("Lost", 'Step 3, click "Bell": its start is lost') in [
        (clue.topic, clue.text) for clue in view.diagnosis
    ]


def test_a_whole_lost_step_leaves_its_notes_and_frames_to_no_other(tmp_path):
    journal = written(tmp_path)
    for kind in (events.ActionStarted, events.ActionEnded, events.ScreenObserved):
        spoil(journal, seq_of(kind, 3))
    view, deck = told(journal)
    assert {f.title: f.step for f in view.findings}[LOGGED.text] == 3
    assert [m.step for m in view.timeline if m.label.startswith("step")] == [1, 2, 3, 4, 5, 6]
    assert [slide.lost for slide in deck] == [False, False, False, True, True, False, False]


def test_a_jobs_intact_run_gives_the_steps(tmp_path):
    journal = written(tmp_path, "a")
    written(tmp_path, "b")
    spoil(journal, seq_of(events.ActionEnded, 1), name="a")
    found = findings_in({name: list(journal.scan(name)) for name in ("runs/a", "runs/b")})
    assert {(finding.runs, finding.complete) for finding in found} == {(("b", "a"), True)}


def test_other_commands_do_not_trust_a_salvaged_run(tmp_path):
    journal = written(tmp_path)
    written(tmp_path / "other", "whole")
    spoil(journal, seq_of(events.ActionEnded, 2), "salvaged")
    assert "may lack steps" in runtally("replay", "run", "--actions", journal=journal).stderr
    whole = tmp_path / "other/runs/whole.jsonl"
    [parting] = runtally("diff", "run", whole, "--json", journal=journal).json["partings"]
    assert (parting["step"], parting["a"]) == (2, "a line is lost")
    crash = finding_id("exception", CRASH.text)
    assert runtally("reproduce", crash, tmp_path, journal=journal).returncode == 3
