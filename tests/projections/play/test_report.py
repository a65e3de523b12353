from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from fakes.streams import click, rates, stamped
from runtally.journal.events import (
    Claim,
    Click,
    NavigationRefused,
    NoteAdded,
    ReportSkipped,
    ReportWritten,
    RunEnded,
    RunStarted,
)
from runtally.projections.play._report import report, shortened

ERROR = NoteAdded(text="Boom", source="exception", severity="major")
MISSING = NoteAdded(text="/a.png answered 404", source="network", severity="minor")


def run(*events, controller="explorer"):
    return stamped(RunStarted(kind="play", subject="game", controller=controller), *events)


def of(*runs):
    return report("job", {f"runs/{n}": events for n, events in enumerate(runs, 1)}, rates())


def written(*claims):
    return ReportWritten(
        words="Fine.", fun=3, clarity=4, frustration=1, would_continue=True, findings=claims
    )


def titles(view):
    return [(finding.severity, finding.title) for finding in view.findings]


def test_each_fault_is_found_once_and_ranked():
    view = of(
        run(
            click(1, "Hint", changed=False),
            click(2, "Bell", ERROR),
            click(3, "Hint", changed=False),
        )
    )
    assert titles(view) == [("major", "Boom"), ("minor", 'Clicking "Hint" does nothing')]
    assert view.findings[0].actions == (Click(target="Hint"), Click(target="Bell"))
    assert view.findings[0].frames == (f"{1:064x}.png", f"{2:064x}.png")


def test_a_control_that_ever_did_something_is_not_dead():
    refusal = NavigationRefused(host="example.com", via="page")
    events = (
        click(1, "Undo", changed=False),
        click(2, "Undo"),
        click(3, "Shop", refusal, changed=False),
    )
    assert titles(of(run(*events))) == []


def test_the_drivers_faults_are_never_findings_nor_steps_to_one():
    view = of(
        run(
            click(1, "Go", changed=False, fault="ambiguous", detail="Two fit."),
            click(2, "Bell", ERROR),
        )
    )
    assert [(f.title, f.actions) for f in view.findings] == [("Boom", (Click(target="Bell"),))]
    assert [trouble.text for trouble in view.driver_faults] == ['Could not click "Go": Two fit.']


def test_a_claim_without_evidence_is_dropped_and_listed():
    view = of(run(click(1, "Go"), written(Claim(title="Dull", severity="blocker", evidence=(99,)))))
    assert (view.findings, [item.title for item in view.dropped]) == ([], ["Dull"])


def test_a_claim_backed_only_by_the_network_is_at_most_minor():
    view = of(
        run(
            click(1, "Go", MISSING),
            written(Claim(title="No art", severity="blocker", evidence=(3,))),
        )
    )
    assert titles(view) == [("minor", MISSING.text)]
    assert view.findings[0].comments == ("No art",)


def test_a_models_own_finding_stands_on_the_step_it_cites():
    view = of(
        run(
            click(1, "Go"),
            click(2, "Buy"),
            written(Claim(title="Wrong price", severity="major", evidence=(6,))),
        )
    )
    assert [(f.title, f.step) for f in view.findings] == [("Wrong price", 2)]


def test_a_job_merges_duplicates_keeps_the_shortest_way_and_compares_controllers():
    long = run(click(1, "Hint", changed=False), click(2, "Bell", ERROR))
    view = of(long, run(click(1, "Bell", ERROR), controller="openai:x"))
    assert [(f.runs, len(f.actions)) for f in view.findings] == [(("2", "1"), 1), (("1",), 1)]
    assert [(c.controller, c.findings, c.only_here) for c in view.comparison] == [
        ("explorer", 2, ['Clicking "Hint" does nothing']),
        ("openai:x", 1, []),
    ]


def test_a_report_that_no_model_wrote_says_so_and_invents_no_feelings():
    [player] = of(run(click(1, "Go"), ReportSkipped(reason="HTTP 500"))).runs
    assert (player.written_by, player.fun, player.would_continue) == ("journal", None, None)
    assert "written from the journal" in player.words and "HTTP 500" in player.words


def test_words_are_cut_at_a_paragraph_else_a_sentence():
    assert shortened("One two. Three.\n\nFour. Five six seven.", 30) == "One two. Three."
    assert shortened("One two. Three four. Five six seven.", 30) == "One two. Three four."


@given(st.text("ab .\n", max_size=200))
def test_words_never_pass_their_limit(words):
    assert len(shortened(words, 40)) <= 40


def test_a_players_own_fault_is_not_lost_in_what_the_page_logged_meanwhile():
    stuck = NoteAdded(text="It never loads", source="controller", severity="blocker")
    view = of(run(click(1, "Go", MISSING, ERROR), stuck))
    assert titles(view) == [
        ("blocker", "It never loads"),
        ("major", "Boom"),
        ("minor", MISSING.text),
    ]


def test_a_players_word_on_a_dead_control_is_the_same_finding():
    said = NoteAdded(text="No hint came", source="controller", severity="major")
    view = of(run(click(1, "Hint", changed=False), said))
    assert titles(view) == [("major", 'Clicking "Hint" does nothing')]


def test_a_dead_control_is_found_beside_a_working_one_of_the_same_name():
    started, ended, screen = click(2, "Buy", changed=False)
    view = of(run(click(1, "Buy"), started, replace(ended, again=Click(x=5, y=9)), screen))
    assert [finding.step for finding in view.findings] == [2]


def test_errors_that_differ_only_in_a_number_are_one_unless_it_is_the_line():
    texts = ("no tile at 1 (at /a.js:7)", "no tile at 22 (at /a.js:7)", "no tile at 1 (at /a.js:9)")
    view = of(run(click(1, "Go", *(replace(ERROR, text=text) for text in texts))))
    assert [len(finding.events) for finding in view.findings] == [2, 1]


def test_a_playtest_that_did_not_happen_fails():
    assert of(run(RunEnded(reason="budget"))).fails("blocker")
    assert report("job", {"runs/1": run(click(1, "Go"))}, rates(), ["1", "2"]).untested == ["2"]
    assert not of(run(click(1, "Go", ERROR), RunEnded(reason="budget"))).fails("blocker")
