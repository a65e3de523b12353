"""The mistakes that people make at the command line, and what they are told."""

import pytest

from fakes.cli import runtally
from fakes.month import call, costs, record
from fakes.provider import provider
from runtally.journal.events import NoteAdded, RunStarted

ASCII = {"PYTHONIOENCODING": "ascii"}


def start(journal, name, kind, subject="game"):
    with journal.writer(f"runs/{name}") as stream:
        stream.append(RunStarted(kind=kind, subject=subject))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("recncile", "No such command 'recncile'. Did you mean 'reconcile'?"),
        ("zzz", "No such command 'zzz'. See"),
        ("--journal=x runs", "--journal goes after the command's name."),
        ("close june.csv --name June,2026", "'--name': use letters, digits, dots and dashes"),
        ("correct usage d1 --input -1", "'--input': -1 is not in the range x>=0."),
        ("host serve --port 70000", "'--port': 70000 is not in the range 0<=x<=65535."),
        ("host serve --model openai:x", "--model needs --max-usd. See `runtally host serve"),
        ("hosted status --at noon", "'noon' is not a time such as"),
        ("replay --at noon", "'noon' is not a time such as"),
    ],
)
def test_wrong_usage_is_told_in_the_commands_own_words(tmp_path, words, said):
    done = runtally(*words.split(), cwd=tmp_path)
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_a_filter_that_names_nothing_is_warned_of(journal):
    record(journal, call(input=5, stage="draft"))
    asked = "--type dispach --type measured --stage draft --stage final --json"
    done = runtally("replay", *asked.split(), journal=journal)
    assert (done.returncode, len(done.json["timeline"])) == (0, 1)
    assert done.stderr.splitlines() == [
        "warning: this timeline has no type 'dispach'. Did you mean 'dispatch'?",
        "warning: this timeline has no stage 'final'. It has draft.",
    ]


def test_a_mistyped_tape_verb_gets_a_hint(journal):
    assert "Did you mean 'list'?" in runtally("tape", "lst", journal=journal).stderr
    assert "Did you mean" not in runtally("tape", "list is cut off", journal=journal).stderr


def test_no_output_takes_the_place_of_an_input_or_a_stream(journal, tmp_path):
    record(journal, call(input=5))
    statement = costs(tmp_path / "june.csv", (21, "input_no_cache", "3.00"))
    copy, stream = tmp_path / "copy.jsonl", journal.path("runs/anchor")
    copy.write_bytes(journal.path("runs/june").read_bytes())
    before = statement.read_bytes(), copy.read_bytes()
    for words in (
        ("reconcile", statement, "--html", statement),
        ("replay", copy, "--html", copy),
        ("export", copy, "--out", copy),
        ("anchor", "--out", stream),
    ):
        assert runtally(*words, journal=journal).returncode == 2, words
    assert (statement.read_bytes(), copy.read_bytes()) == before and not stream.exists()


def test_a_report_is_of_a_playtest(journal):
    start(journal, "first-log", "import")
    assert "holds no playtest" in runtally("report", journal=journal).stderr
    for name, kind in (("b-older", "play"), ("a-newer", "play"), ("program", "capture")):
        start(journal, name, kind)
    assert runtally("report", "--json", journal=journal).json["id"] == "a-newer"
    named = runtally("report", "program", journal=journal)
    assert (named.returncode, "is not a playtest" in named.stderr) == (2, True)


def test_an_ascii_terminal_is_given_what_it_can_show(journal):
    start(journal, "june", "play", subject="Tür")
    record(journal, call(input=10**6), call(), [NoteAdded(text="ελ")])
    assert "# Playtest of T\\xfcr" in runtally("report", journal=journal, env=ASCII).stdout
    assert "added: T\\xfcr" in runtally("tape", "Tür", journal=journal, env=ASCII).stdout
    assert ">=$1.00" in runtally("runs", journal=journal, env=ASCII).stdout


@pytest.mark.parametrize(
    ("flags", "reason"), [((), "check the address"), (("--model", "openai:x"), "OPENAI_API_KEY")]
)
def test_a_run_that_cannot_begin_gives_its_reason_once(journal, flags, reason):
    with provider() as no_game:
        done = runtally("play", no_game.url, *flags, journal=journal, env={"COLUMNS": "120"})
    assert " ".join(done.stderr.split()).count(reason) == 1, done.stderr


def test_the_help_cuts_no_summary_short():
    assert "...\n" not in runtally("--help").stdout.partition("Options:")[2]
