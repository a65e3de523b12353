"""A finding's life, as a user meets it: found, shrunk, handed to CI, and checked after a fix."""

import json
import os
import shlex
import shutil
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import jsonschema
import pytest
import xmlschema
from markdown_it import MarkdownIt
from msgspec import convert
from msgspec.structs import replace

from fakes.cli import runtally
from fakes.sites import Site
from runtally.drivers.play import Options, play
from runtally.drivers.reading import read_baseline
from runtally.journal import BadInput, Journal
from runtally.journal.events import StackFrame
from runtally.projections.play import Report
from runtally.tools.views.sarif import sarif_json

SCHEMAS = os.environ.get("RUNTALLY_TEST_SCHEMAS")
NASTY = "<b>&amp; ]]> [a](b) {0} `x`"
GAME = f"""<button onclick="this.after('.')">Wave</button>
<button onclick="chest.hidden = false">Dig</button>
<button id=chest hidden onclick="open_()">Open</button>
<script>
function open_() {{
  const roll = Math.random().toString(36).slice(2);
  throw new Error("no loot_" + roll + " {NASTY}\\uffff\\x1b");
}}
</script>"""


def script(path, *targets):
    path.write_text("\n".join(json.dumps({"kind": "click", "target": t}) for t in targets))
    return path


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("played")
    (folder / "dist").mkdir()
    (folder / "dist/index.html").write_text(GAME)
    steps = script(folder / "steps.jsonl", "Dig", "Wave", "Open")
    flags = ("--fail-on", "major", "--junit", "out/junit.xml", "--sarif", "out/game.sarif")
    done = runtally(
        "play", "dist", "--offline", "--seed", 5, "--script", steps, *flags, "--json", cwd=folder
    )
    [finding] = done.json["findings"]
    return SimpleNamespace(folder=folder, done=done, finding=finding)


@pytest.fixture
def here(played, tmp_path):
    return shutil.copytree(played.folder, tmp_path / "copy")


def test_a_finding_is_confirmed_and_shrunk_by_replays_that_are_journalled_first(played):
    finding, [run] = played.finding, played.done.json["runs"]
    assert (played.done.returncode, run["actions"], finding["step"]) == (1, 3, 3)
    assert (finding["confirmed"], finding["seed"]) == (True, 5)
    assert [action["target"] for action in finding["actions"]] == ["Dig", "Open"]
    assert [(f["function"], f["line"]) for f in finding["stack"][:1]] == [("open_", 7)]
    types = [e.type for e in Journal(played.folder / ".runtally").read(f"runs/{run['run_id']}")]
    replay = types[types.index("replay.started") : types.index("replay.ended")]
    assert replay.count("resource.acquired") == replay.count("resource.released") == 2


@pytest.mark.parametrize(
    ("build", "status", "result"),
    [
        (GAME.replace("<script>", "<script>\n\n").replace("new Error", "Error"), 1, "present"),
        (GAME.replace("throw new Error", "String"), 0, "gone"),
        (GAME.replace(">Dig<", ">Mine<"), 2, "unknown"),
    ],
)
def test_reproduce_says_whether_the_fault_is_in_a_build(played, here, build, status, result):
    (here / "next.html").write_text(build)
    done = runtally("reproduce", played.finding["id"][:6], "next.html", "--json", cwd=here)
    assert (done.returncode, done.json["result"]) == (status, result)
    assert runtally("report", "--json", cwd=here).json["id"] == played.done.json["id"]


@pytest.mark.parametrize("wanted", ["0000", "the chest"])
def test_an_unknown_finding_is_bad_input(here, wanted):
    done = runtally("reproduce", wanted, "dist", "--json", cwd=here)
    assert (done.returncode, done.json["error"]["code"]) == (2, "unknown_finding")


def test_a_fault_that_the_server_shows_once_did_not_recur(journal, tmp_path):
    pages = iter(["<script>console.error('Cold start')</script>Hello"])
    with Site({"/": lambda: next(pages, "Hello")}) as site:
        options = Options(script=script(tmp_path / "steps.jsonl"), offline=True)
        [finding] = play(site.url, options, journal=journal.root).findings
    assert finding.confirmed is False
    assert "It did not recur" in runtally("report", journal=journal).stdout


def test_junit_and_sarif_hold_the_finding_with_its_text_as_text(played):
    suite = ElementTree.parse(played.folder / "out/junit.xml").find("testsuite")
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["2", "1", "0"]
    failure = suite.find("testcase/failure")
    assert NASTY in failure.get("message") and '2. click "Open"' in failure.text
    [result] = json.loads((played.folder / "out/game.sarif").read_text())["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == (
        "dist/index.html",
        7,
    )
    assert "[a] (b) {{0}}" in result["message"]["text"]
    assert list(result["partialFingerprints"].values()) == [played.finding["id"]]
    page = MarkdownIt().render((played.folder / played.done.json["report"]).read_text())
    assert "<b>" not in page and 'href="b"' not in page and page.count("&lt;b&gt;") == 2


def test_sarif_finds_a_source_that_its_map_names_by_another_machines_path(played, here):
    (here / "src").mkdir()
    (here / "src/chest.ts").touch()
    frame = StackFrame(file="/home/ada/game/src/chest.ts", line=3)
    report = convert(played.done.json, Report)
    moved = replace(report, findings=[replace(report.findings[0], stack=(frame,))])
    with chdir(here):
        assert b'"src/chest.ts"' in sarif_json(moved, Path("dist"), compared=False)


def test_a_playtest_that_was_killed_does_not_pass(here):
    [path] = here.glob(".runtally/runs/*.jsonl")
    lines = path.read_bytes().splitlines(keepends=True)
    first_action = next(n for n, line in enumerate(lines) if b'"action.ended"' in line)
    path.write_bytes(b"".join(lines[: first_action + 1]))
    done = runtally("report", "--fail-on", "blocker", "--junit", "junit.xml", cwd=here)
    assert (done.returncode, "did not finish: it was killed" in done.stderr) == (1, True)
    assert 'errors="1"' in (here / "junit.xml").read_text()


def test_a_command_to_paste_names_the_journal_that_was_given(played, here):
    name = (here / ".runtally").rename(here / ("longer than a line " * 5)).name
    done = runtally("reproduce", played.finding["id"], "dist", "--journal", name, cwd=here)
    _, *words = shlex.split(done.stdout.partition("Replay")[2])
    assert words[-2:] == ["--journal", name] and runtally(*words, cwd=here).returncode == 0


def test_a_baseline_lets_its_findings_pass_and_no_others(played, here):
    def gate(text):
        (here / "known").write_text(text)
        flags = ("--fail-on", "minor", "--baseline", "known", "--junit", "j", "--sarif", "s")
        status = runtally("report", *flags, cwd=here).returncode
        [result] = json.loads((here / "s").read_text())["runs"][0]["results"]
        skipped = ElementTree.parse(here / "j").find("testsuite").get("skipped")
        return status, result["baselineState"], skipped

    assert gate(played.done.stdout) == (0, "unchanged", "1")
    assert gate("0123456789ab") == (1, "new", "0")
    done = runtally("report", "--baseline", "known", "--sarif", "known", cwd=here)
    assert (done.returncode, (here / "known").read_text()) == (2, "0123456789ab")


@pytest.mark.parametrize(
    "saved",
    [
        b"# Known\r\n\r\n  0123456789AB  the chest # soon\r\n",
        '"0123456789ab"\n'.encode("utf-16"),
        '\ufeff["0123456789ab"]'.encode(),
        '{"findings": [{"id": "0123456789ab", "title": "Caf\xe9"}]}'.encode("cp1252"),
    ],
)
def test_a_baseline_reads_as_people_save_it(tmp_path, saved):
    (tmp_path / "known").write_bytes(saved)
    assert read_baseline(tmp_path / "known") == {"0123456789ab"}


@pytest.mark.parametrize("saved", ["0123456789a", '{"runs": []}', '{"findings": [{}]}', '{"fin'])
def test_what_is_no_baseline_is_refused_and_not_taken_for_an_empty_one(tmp_path, saved):
    (tmp_path / "known").write_text(saved)
    with pytest.raises(BadInput, match="A baseline is"):
        read_baseline(tmp_path / "known")


@pytest.mark.skipif(not SCHEMAS, reason="Set RUNTALLY_TEST_SCHEMAS.")
@pytest.mark.parametrize("untested", [False, True])
def test_junit_and_sarif_follow_their_published_schemas(played, here, untested):
    if untested:
        (here / "known").write_text(played.finding["id"])
        (here / "dist/index.html").write_text(f"{GAME}<script>open_()</script><img src=a.png>")
        flags = ("--baseline", "known", "--junit", "out/junit.xml", "--sarif", "out/game.sarif")
        runtally("play", "dist", "--script", script(here / "s", "Gone"), *flags, cwd=here)
        assert ElementTree.parse(here / "out/junit.xml").find("testsuite").get("errors") == "1"
    xmlschema.validate(str(here / "out/junit.xml"), str(Path(SCHEMAS, "junit-10.xsd")))
    schema = json.loads(Path(SCHEMAS, "sarif-schema-2.1.0.json").read_text())
    jsonschema.validate(json.loads((here / "out/game.sarif").read_text()), schema)
