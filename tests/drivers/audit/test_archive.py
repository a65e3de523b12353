"""A month that leaves the journal for its pack."""

import json
import shutil
from zipfile import ZipFile

import pytest

from fakes.month import COST, HAIKU, call, costs, record, write_csv
from runtally.journal import Journal
from runtally.journal.events import PeriodArchived, RunEnded, StreamArchived
from runtally.tools.cli import main

LONG = "20260621-120000-abcdef"  # a run in two parts
ENDED = [RunEnded(reason="finished")]


def log(path, *days, **more):
    """A dollar's call on each day."""
    usage = {"input_tokens": 10**6, "output_tokens": 0}
    rows = (
        {"timestamp": f"2026-{d}T12:00:00Z", "id": f"msg_{d}", "model": HAIKU, "usage": usage}
        for d in days
    )
    path.write_text("".join(json.dumps(row | more) + "\n" for row in rows))
    return path


def july(folder):
    row = "2026-07-01", "Claude Haiku 4.5", "Default", "ours", "input_no_cache", "1.00"
    return write_csv(folder / "july.csv", COST, row)


@pytest.fixture
def june(journal, run, keys, tmp_path):
    """June is closed, and July has begun. Gives the words that archive June."""
    run("import", log(tmp_path / "june.jsonl", "06-29", "06-30"))
    run("import", log(tmp_path / "july.jsonl", "07-01"))
    statement = costs(tmp_path / "june.csv", *((d, "input_no_cache", "1.00") for d in (29, 30)))
    assert run("close", statement, "--name", "june", "--sign", keys.ada)[0] == 0
    return "close", "--show", "june", "--pack", tmp_path / "june.zip", "--archive"


def test_later_closes_and_verify_go_on_without_it(journal, june, run, keys, tmp_path):
    assert run("close", july(tmp_path), "--name", "before", "--sign", keys.ada)[0] == 0
    run("anchor", "--out", tmp_path / "anchor")
    assert "Add --sign" in run(*june)[1]["error"]["message"]
    assert run(*june, "--sign", keys.signers)[0] == 2
    assert len(journal.streams("runs")) == 2
    status, done = run(*june, "--sign", keys.ada)
    archived = done["pack"]["archived"]
    assert (status, archived["dispatches"], len(journal.streams("runs"))) == (0, 2, 1)

    assert run("close", july(tmp_path), "--name", "after", "--sign", keys.ada)[0] == 0
    for name in ("before", "after", "after"):
        status, shown = run("close", "--show", name, "--pack", tmp_path / f"{name}.zip")
        assert (status, shown["reproduced"], shown["pack"]["problems"]) == (0, True, [])
    status, verdict = run("verify", "--signers", keys.signers, "--against", tmp_path / "anchor")
    assert [each["code"] for each in verdict["problems"]] == ["no_signature"]  # the anchor's own
    assert (run("verify")[0], verdict["archived"]) == (0, {"june.zip": 1})
    # Any writer can archive, so an anchor does not take the journal's word for it.
    [problem] = run("verify", "--against", tmp_path / "anchor")[1]["problems"]
    assert problem["code"] == "anchored_gone"
    assert run("close", "--show", "after", "--pack", tmp_path / "june.zip")[0] == 2

    (journal.root / f"{archived['record']}.sig").unlink()
    assert run("verify", "--signers", keys.signers)[0] == 3
    shutil.rmtree(journal.root / "archives")
    assert {each["code"] for each in run("verify")[1]["problems"]} == {"closed_gone"}


def test_no_answer_takes_its_calls_for_zero_and_it_can_be_put_back(
    journal, june, run, keys, tmp_path, capsys
):
    run(*june, "--sign", keys.ada)
    words = "The journal no longer has 2 calls of 2026-06-29 to 2026-06-30, archived in june.zip."
    assert words in run("economics")[1]["warnings"]
    assert words not in run("economics", "--from", "2026-07-01")[1]["warnings"]
    assert words in run("reconcile", tmp_path / "june.csv")[1]["warnings"]
    main(["merge", str(journal.root), "--journal", str(tmp_path / "other")])
    assert words in capsys.readouterr().err
    main(["runs", "--journal", str(journal.root)])
    assert words in capsys.readouterr().err
    for refused in (("--show", "june"), (tmp_path / "june.csv", "--name", "restated")):
        assert run("close", *refused)[1]["error"]["code"] == "archived"

    ZipFile(tmp_path / "june.zip").extractall(tmp_path / "out")
    assert run("close", "--show", "june", root=tmp_path / "out/journal")[0] == 0
    shutil.copytree(tmp_path / "out/journal/runs", journal.root / "runs", dirs_exist_ok=True)
    assert (run("close", "--show", "june")[0], run("verify")[0]) == (0, 0)
    assert words not in run("economics")[1]["warnings"]
    assert run(*june[:-1])[0] == 2  # The record has that file's hash.
    first = next(s for s in journal.streams("runs") if "06-29" in journal.path(s).read_text())
    run("import", "--undo", first, "--author", "Ada", "--reason", "wrong flags")
    assert run("import", tmp_path / "june.jsonl")[1]["rows"]["added"] == 2


def test_the_same_command_finishes_what_a_crash_left(journal, june, run, keys):
    shutil.copytree(journal.root / "runs", kept := journal.root.parent / "runs")
    record = run(*june, "--sign", keys.ada)[1]["pack"]["archived"]["record"]
    (journal.root / f"{record}.sig").unlink()
    for put_back in (False, True):
        if put_back:
            shutil.copytree(kept, journal.root / "runs", dirs_exist_ok=True)
        status, done = run(*june, "--sign", keys.ada)
        assert (status, done["pack"]["archived"]["dispatches"]) == (0, 2)
        assert (journal.streams("archives"), len(journal.streams("runs"))) == ([record], 1)
        assert run("verify", "--signers", keys.signers)[0] == 0


def test_a_made_up_record_shows_and_is_not_signed(journal, june, run, keys, tmp_path):
    run(*june[:-1])
    stream = next(s for s in journal.streams("runs") if "06-29" in journal.path(s).read_text())
    with ZipFile(june[4]) as whole, ZipFile(hollow := tmp_path / "hollow.zip", "w") as pack:
        for name in set(whole.namelist()) - {f"journal/{stream}.jsonl"}:
            pack.writestr(name, whole.read(name))
    digest = journal.file_sha256(hollow)
    last = PeriodArchived(close="june", parts=1, pack=hollow.name, pack_sha256=digest)
    with journal.writer("archives/made-up") as writer:
        writer.extend([StreamArchived(head=journal.head(stream), calls=()), last])
    journal.path(stream).unlink()
    status, answer = run(*june[:4], hollow, "--archive", "--sign", keys.ada)
    assert (status, "lacks runs" in answer["error"]["message"]) == (3, True)
    [problem] = run("verify", "--signers", keys.signers)[1]["problems"]
    assert (problem["stream"], problem["code"]) == ("archives/made-up", "no_signature")


def test_an_archive_is_attested_as_its_close_is(journal, june, run, keys):
    stamp = "--timestamp", keys.url
    assert "is not timestamped" in run(*june, "--sign", keys.ada, *stamp)[1]["error"]["message"]
    run(*june[:3], *stamp)
    assert "Add --timestamp" in run(*june, "--sign", keys.ada)[1]["error"]["message"]
    assert run(*june, "--sign", keys.ada, *stamp)[1]["pack"]["archived"]["streams"] == 1
    assert run("verify", "--signers", keys.signers, "--timestamp-ca", keys.ca)[0] == 0


def test_its_rows_stay_known(journal, june, run, keys, tmp_path):
    copy = Journal(shutil.copytree(journal.root, tmp_path / "copy"))
    again = log(tmp_path / "again.jsonl", "06-28", "06-29", "06-30", note="another logger's")
    run("import", log(tmp_path / "theirs.jsonl", "06-30", note="theirs"), root=tmp_path / "theirs")
    run(*june, "--sign", keys.ada)
    for other in (copy.root, tmp_path / "theirs"):
        assert run("merge", other)[1]["dispatches"]["added"] == 0
    rows = run("import", tmp_path / "june.jsonl")[1]["rows"]
    assert (rows["added"], rows["known"]) == (0, 2)
    rows = run("import", again)[1]["rows"]
    assert (rows["added"], rows["known"]) == (1, 2)
    shutil.rmtree(journal.root / "cache")
    for path in (ids := next(journal.root.glob("evidence/*.ids")), *journal.root.glob("stat*/*")):
        old = path.read_bytes()  # A copy may change line ends either way.
        path.write_bytes(old.replace(*((b"\r", b"") if b"\r" in old else (b"\n", b"\r\n"))))
    assert (run("import", again)[1]["rows"]["added"], run("verify")[0]) == (0, 0)
    shutil.rmtree(journal.root / "cache")
    ids.write_text("")
    assert run("import", tmp_path / "june.jsonl")[0] == 3


def test_what_is_still_needed_stays(journal, run, tmp_path):
    def add(name, *calls):
        record(journal, call(input=1), *calls, stream=f"runs/{name}")

    add(LONG, ENDED)
    add(f"{LONG}.2")
    add("later", call("2026-07-01T12:00", 1), ENDED)
    add("unbilled", call(input=1000, engine="openai", model="gpt-4o"), ENDED)
    add("grown", ENDED)
    add("salvaged", call(input=2), ENDED)
    (path := journal.path("runs/salvaged")).write_text(path.read_text().replace("T", "t", 1))
    run("salvage")
    run("close", costs(tmp_path / "june.csv", (21, "input_no_cache", "0.00")), "--name", "june")
    add("grown")
    done = run("close", "--show", "june", "--pack", tmp_path / "june.zip", "--archive")[1]
    assert done["pack"]["archived"]["stayed"] == {
        "running": 1,
        "later_calls": 1,
        "not_closed": 1,
        "changed": 1,
        "salvaged": 1,
    }
    assert journal.streams("runs") == [
        f"runs/{n}" for n in (f"{LONG}.2", "grown", "later", "salvaged", "unbilled")
    ]
    for name, warned in ((LONG, True), ("later", False)):
        assert ("june.zip" in str(run("economics", name)[1]["warnings"])) == warned
    assert run("verify")[0] == 0


def test_a_total_that_lacks_archived_calls_is_not_complete(june, run, keys, tmp_path):
    run(*june, "--sign", keys.ada)
    whole, july_only = run("economics")[1], run("economics", "--from", "2026-07-01")[1]
    assert whole["cost"] == whole["groups"][0]["cost"] == {"usd": "1", "basis": "lower_bound"}
    assert (whole["tokens_complete"], july_only["cost"]["basis"]) == (False, "complete")
    assert run("economics", "--to", "2026-06-30")[1]["cost"] == {"usd": None, "basis": "unknown"}
    for way in ("day", "run"):
        assert run("economics", "--by", way)[1]["groups"][0]["cost"]["basis"] == "complete"
    both = run("reconcile", tmp_path / "june.csv", july(tmp_path))[1]
    assert [day["basis"] for day in both["days"]] == ["lower_bound", "lower_bound", "complete"]
    assert (both["basis"], run("reconcile", july(tmp_path))[1]["basis"]) == (
        "lower_bound",
        "complete",
    )
    explain = "correct", "gap", tmp_path / "june.csv", "--author", "Ada", "--reason", "Lost"
    assert run(*explain, "--day", "2026-06-30")[1]["error"]["code"] == "archived"
