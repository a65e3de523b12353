"""A finding's id, its cause, and what replays make of it."""

from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from fakes.streams import click, rates, stamped
from runtally.journal.events import (
    ActionEnded,
    ActionStarted,
    Burst,
    Click,
    Key,
    NavigationRefused,
    NoteAdded,
    Recurrence,
    ReplayEnded,
    ReplayStarted,
    RunEnded,
    RunStarted,
    ScreenObserved,
    StackFrame,
    Wait,
)
from runtally.projections.play import report, reproduction, shortcuts, smaller, steps
from runtally.tools.views.junit import junit_xml


def error(message="TypeError: no tile", file="/a.js", line=7, code="tile.draw();"):
    return NoteAdded(
        text=f"Uncaught {message} (at {file}:{line})",
        source="exception",
        severity="major",
        stack=(StackFrame(file=file, line=line, code=code),),
    )


def minor(source, text):
    return NoteAdded(text=text, source=source, severity="minor")


def missing(*addresses):
    return [minor("network", f"A request for {address} got status 404.") for address in addresses]


def run(*events, controller="explorer"):
    started = RunStarted(kind="play", subject="game", controller=controller)
    ended = [] if events and isinstance(events[-1], RunEnded) else [RunEnded(reason="finished")]
    return stamped(started, *events, *ended)


def of(*runs):
    return report("job", {f"runs/{n}": events for n, events in enumerate(runs, 1)}, rates())


def found(*notes):
    return of(run(click(1, "Go", *notes))).findings


def ids(*notes):
    return [finding.id for finding in found(*notes)]


def test_ids_are_those_that_baselines_already_hold():
    assert ids(error(), *missing("/a.png")) == ["39ececc837df", "fa38718ef90a"]


def test_an_id_outlasts_a_new_build_and_tells_two_lines_apart():
    assert ids(error()) == ids(error(file="/app-3f2a.js", line=90, code="tile.draw( );"))
    assert ids(*missing("/a.png")) == ids(*missing("https://preview-7.example.com/a.png"))
    assert len(ids(error(), error(line=9, code="tile.move();"))) == 2


@pytest.mark.parametrize(
    ("after", "kinds"),
    [
        ('- button "Back" [box=0,-40,9,9]', ["hidden"]),
        ('- button "Back" [box=0,-300,9,9]', []),
        ("", []),
    ],
)
def test_a_control_that_was_on_its_way_out_is_not_at_fault_for_being_hidden(after, kinds):
    *missed, screen = click(1, "Back", changed=False, fault="hidden")
    before = replace(screen, step=0, text='- button "Back" [box=0,-40,9,9]')
    reported = of(run(before, *missed, replace(screen, text=after)))
    assert [finding.kind for finding in reported.findings] == kinds


def test_a_control_that_the_driver_excused_is_no_finding():
    def kinds(excused):
        missed = click(1, "Buy", changed=False, fault="covered", excused=excused)
        return [finding.kind for finding in of(run(missed)).findings]

    assert (kinds(True), kinds(False)) == ([], ["covered"])


SOUNDS = [f"/audio/{name}.ogg" for name in "abcd"]


@pytest.mark.parametrize(
    ("notes", "kinds"),
    [
        (missing(*SOUNDS), ["network"]),
        (missing(*SOUNDS[:2]), ["network"] * 2),
        (missing("/a.js", "/b.png", "/c.css"), ["network"] * 3),
        ([*missing("/art/a.png"), minor("broken_image", "/art/a.png is broken")], ["network"]),
        ([error(), minor("console", "Caught TypeError: no tile")], ["exception"]),
        ([error(), minor("console", "No sound")], ["exception", "console"]),
        ([error("Error: no oak"), error("Error: no elm")], ["exception"]),
        ([*missing(*SOUNDS), error("EncodingError: Unable to decode audio data")], ["exception"]),
        ([*missing("/a.png"), error()], ["exception", "network"]),
    ],
)
def test_one_cause_is_one_finding_and_no_sign_of_it_is_lost(notes, kinds):
    findings = found(*notes)
    assert [finding.kind for finding in findings] == kinds
    assert {sign.title for f in findings for sign in f.signs} >= {note.text for note in notes}


def test_a_missing_folder_is_one_finding_in_a_job_and_in_a_baseline():
    whole, part = (run(click(1, "Go", *missing(*files))) for files in (SOUNDS, ["/audio/z.ogg"]))
    [folder] = of(part, whole).findings
    assert (folder.title, folder.runs) == ("Requests in /audio/ got status 404.", ("2", "1"))
    assert not of(part).against({folder.id}).fails("minor")
    assert of(part).against(set(ids(*missing(SOUNDS[0])))).fails("minor")


def test_leaving_is_a_fault_only_when_the_player_did_nothing():
    left = NavigationRefused(host="a.example", via="page"), minor("refusal", "Refused.")
    followed = of(run(click(1, "Credits", *left, changed=False), click(2, "Credits", left[0])))
    assert followed.findings == []
    assert [(r.step, r.host, r.count) for r in followed.refusals] == [(1, "a.example", 2)]
    assert [finding.kind for finding in of(run(*left)).findings] == ["refusal"]


WAY = [*click(1, "Shop"), *click(2, "Help"), *click(3, "Buy", error())]
RECURRED = (Recurrence(finding_id=ids(error())[0], steps=2),)


@pytest.mark.parametrize(
    ("actions", "ended", "confirmed", "names"),
    [
        ((1, 3, 2), ReplayEnded(outcome="played", recurred=RECURRED), True, "Shop Buy"),
        ((1, 2, 3, Wait(ms=1)), ReplayEnded(outcome="played"), False, "Shop Help Buy"),
        ((1, 3), ReplayEnded(outcome="played"), None, "Shop Help Buy"),
        ((1, 2, 3), ReplayEnded(outcome="time_limit"), None, "Shop Help Buy"),
        ((1, 2, 3), RunEnded(reason="signal"), None, "Shop Help Buy"),
    ],
)
def test_only_a_whole_replay_shows_that_a_finding_does_not_recur(actions, ended, confirmed, names):
    [finding] = of(run(WAY, ReplayStarted(actions=actions), ended)).findings
    assert finding.confirmed is confirmed
    assert [action.target for action in finding.actions] == names.split()


def test_the_shortcut_keeps_the_steps_that_brought_each_control_on_the_screen():
    shown = {"Wood": "Menu", "Menu": "Save", "Stone": "Save", "Save": "Import", "Import": ""}
    events = [ScreenObserved(step=0, url="/", title="", text="Menu")]
    for number, (label, text) in enumerate(shown.items(), 1):
        *acted, screen = click(number, label, *[error()] if label == "Import" else [])
        events += [*acted, replace(screen, text=text)]
    [finding] = of(run(*events)).findings
    [way] = shortcuts(finding, steps(run(*events)))
    assert [action.target for action in way] == ["Menu", "Save", "Import"]


def test_shrinking_ends_with_only_the_steps_and_inputs_that_matter():
    def fails(actions):
        inputs = [word for action in actions for word in getattr(action, "inputs", "").split()]
        return Click(target="7") in actions and {"k3", "k90"} <= set(inputs)

    actions = (
        *(Click(target=str(n)) for n in range(20)),
        Burst(inputs=" ".join(f"k{n}" for n in range(100))),
    )
    while shorter := next(filter(fails, smaller(actions)), None):
        actions = shorter
    assert actions == (Click(target="7"), Burst(inputs="k3 k90"))


def looked_in_vain(step, label):
    started, ended, screen = click(step, label, fault="not_found")
    return [started, replace(ended, again=Wait(ms=1000)), screen]


OTHER = error(line=9, code="tile.move();")


@pytest.mark.parametrize(
    ("replayed", "result"),
    [
        (click(1, "Buy", error()), "present"),
        (click(1, "Buy", error(file="/b.js", code="if (a) tile.draw();")), "present"),
        (click(1, "Buy"), "gone"),
        (click(1, "Buy", OTHER), "gone"),
        (click(1, "Buy", fault="not_found"), "unknown"),
        (looked_in_vain(1, "Buy"), "unknown"),
        (click(1, "Buy", NoteAdded(text="no tile, after a block", source="driver")), "unknown"),
        (click(1, "Buy", fault="covered"), "unknown"),
        ([error("SyntaxError: bad"), *click(1, "Buy")], "unknown"),
        ([*missing("/game.js"), *click(1, "Buy")], "unknown"),
        ([*missing("/logo.png"), *click(1, "Buy")], "gone"),
    ],
)
def test_a_fault_is_gone_only_if_its_steps_were_played(replayed, result):
    original = run(click(1, "Buy", error()), click(2, "Sell", OTHER), looked_in_vain(3, "Map"))
    finding = of(original).findings[0]
    assert reproduction(finding, steps(original), steps(run(replayed)), None).result == result
    flaky = reproduction(replace(finding, confirmed=False), steps(original), [], None)
    assert flaky.result == "unknown"


def test_steps_that_the_game_no_longer_answers_show_no_fix():
    def result(*changes):
        original = run(*WAY[-3 * len(changes) - 1 :])
        replayed = run(*(click(n, "Go", changed=changed) for n, changed in enumerate(changes, 1)))
        return reproduction(of(original).findings[0], steps(original), steps(replayed), None).result

    assert [result(False), result(True, False), result(False, False)] == ["gone", "gone", "unknown"]


def screen(step, functions_run):
    return ScreenObserved(
        step=step, url="/", title="", text="", functions=200, functions_run=functions_run
    )


def press(changed, functions_run):
    ended = ActionEnded(step=1, changed=changed)
    return [ActionStarted(step=1, action=Click(x=1, y=1)), ended, screen(1, functions_run)]


def test_a_run_that_never_got_in_fails_and_says_how_far_it_got():
    stayed, entered = (of(run(screen(0, 50), press(*did))) for did in ((False, 50), (True, 120)))
    assert "never got in" in stayed.runs[0].untested and stayed.fails("blocker")
    assert (entered.runs[0].untested, entered.fails("minor")) == (None, False)
    reach = entered.runs[0].reach
    assert (reach.functions_at_load, reach.functions_run, reach.functions) == (50, 120, 200)
    assert of(run(click(1, "Go"))).runs[0].reach.functions_run is None


@pytest.mark.parametrize(
    ("action", "functions_run", "text", "got_in"),
    [
        (Burst(inputs="a b"), 52, "Press start [ref=e{}]", False),
        (Burst(inputs="a b"), 70, "Press start", True),
        (Burst(inputs="a b"), 52, "Score {}", True),
        (Key(key="a"), 52, "Press start", True),
        (Wait(ms=9), 70, "Clock {}", False),
    ],
)
def test_a_title_screen_that_moves_is_not_play(action, functions_run, text, got_in):
    events = [screen(0, 50), *press(False, 50)]
    for step in range(2, 8):
        events += [ActionStarted(step=step, action=action), ActionEnded(step=step, changed=True)]
        events.append(replace(screen(step, functions_run), text=text.format(step)))
    assert of(run(*events)).runs[0].reach.got_in is got_in


def test_a_script_tested_nothing_only_if_no_step_of_it_could_be_played():
    assert of(run(click(1, "Go", fault="not_found"), controller="script")).fails("blocker")
    assert not of(run(press(False, 50), controller="script")).fails("minor")


def test_a_junit_test_keeps_its_name_when_code_moves():
    def name(note):
        cases = ElementTree.fromstring(junit_xml(of(run(click(1, "Go", note))), "minor"))
        return cases.find(".//testcase[failure]").get("name")

    before, after = error("Error: no tile 3"), error("Error: no tile 5", file="/b.js", line=90)
    assert name(before) == name(after) == f"Uncaught Error: no tile # [{ids(before)[0]}]"
