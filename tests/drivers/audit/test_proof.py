"""What someone who can write the journal may try, and how `verify` and a pack's check show it."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from fakes.attesting import new_authority
from fakes.cli import runtally
from fakes.month import call, costs, record
from runtally.drivers.audit import pack_problems
from runtally.journal import Journal
from runtally.tools.cli import main

MONTHS = {"first": 10, "second": 20, "third": 30}  # each close's one day of June


@pytest.fixture(scope="module")
def closed(tmp_path_factory, keys):
    """Three signed closes in `journal`, and the last one's pack, unzipped in `pack`."""
    folder = tmp_path_factory.mktemp("closed")
    journal = Journal(folder / "journal")
    signed = ["--sign", keys.ada, "--timestamp", keys.url, "--journal", journal.root]
    for name, day in MONTHS.items():
        record(journal, call(f"2026-06-{day}T12:00", 10**6))
        statement = costs(folder / f"{name} <b>.csv", (day, "input_no_cache", "1.00"))
        assert main([*map(str, ["close", statement, "--name", name, *signed])]) == 0
    record(journal, call("2026-07-05T12:00", 5))
    done = runtally("close", "--show", "third", "--pack", folder / "p.zip", journal=journal)
    assert (done.returncode, "python3 -I check.py" in done.stdout) == (0, True)
    ZipFile(folder / "p.zip").extractall(folder / "pack")
    return folder


def test_one_command_closes_and_packs_and_a_bad_place_closes_nothing(journal, tmp_path):
    record(journal, call(input=10**6))
    words = ["close", costs(tmp_path / "c.csv", (21, "input_no_cache", "1.00")), "--name", "june"]

    def close(path):
        return main([*map(str, [*words, "--pack", path, "--journal", journal.root])])

    assert [close(tmp_path / taken) for taken in ("c.csv", "nowhere/p.zip")] == [2, 2]
    assert journal.streams("closes") == []
    assert close(tmp_path / "p.zip") == 0
    assert pack_problems(tmp_path / "p.zip") == []


@pytest.fixture
def pack(closed, tmp_path):
    shutil.copytree(closed / "journal", tmp_path / "journal")
    return shutil.copytree(closed / "pack", tmp_path / "pack")


def check(pack, *flags):
    """With no packages, and so no runtally."""
    words = [sys.executable, "-I", "-S", pack / "check.py", *flags]
    done = subprocess.run(words, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stdout


def found(verdict):
    return verdict[0], {(problem["stream"], problem["code"]) for problem in verdict[1]["problems"]}


def rehash(path, old, new):
    head, lines = b"0" * 64, []
    assert old in path.read_bytes()
    for line in path.read_bytes().replace(old, new).splitlines():
        head = hashlib.sha256(head + line[:-66]).hexdigest().encode()
        lines.append(line[:-66] + head + b'"}\n')
    path.write_bytes(b"".join(lines))


def rewrite_a_stream(root, _keys):
    rehash(root / "runs/june.jsonl", b"1000000", b"9000000")


def remove_a_stream(root, _keys):
    (root / "runs/june.jsonl").unlink()


def remove_a_close(root, _keys):
    for path in root.glob("closes/second.*"):
        path.unlink()


def remove_the_last_close(root, _keys):
    (root / "closes/third.jsonl").unlink()


def forge_an_old_close(root, _keys):
    rehash(root / "closes/first.jsonl", b'"unexplained_usd"', b'"author":"Eve","unexplained_usd"')


def forge_a_close(root, _keys):
    rehash(root / "closes/third.jsonl", b'"unexplained_usd"', b'"author":"Eve","unexplained_usd"')
    (root / "closes/third.sig").unlink()
    (root / "closes/third.tsr").unlink()


def forge_and_sign_a_close(root, keys):
    forge_a_close(root, keys)
    sign_as(root, keys.eve, "runtally")


def sign_for_git(root, keys):
    sign_as(root, keys.ada, "git")


def sign_as(root, key, namespace):
    line = (root / "closes/third.jsonl").read_bytes().splitlines(keepends=True)[-1]
    words = ["ssh-keygen", "-Y", "sign", "-n", namespace, "-f", key]
    signed = subprocess.run(words, input=line, capture_output=True, check=True)
    (root / "closes/third.sig").write_bytes(signed.stdout)


def swap_a_signature(root, _keys):
    shutil.copy(root / "closes/second.sig", root / "closes/third.sig")


@pytest.mark.parametrize(
    ("tamper", "stream", "code", "needs_signers"),
    [
        (rewrite_a_stream, "runs/june", "closed_changed", False),
        (remove_a_stream, "runs/june", "closed_gone", False),
        (remove_a_close, "closes/second", "closed_gone", False),
        (remove_the_last_close, "closes/third", "closed_gone", False),
        (forge_an_old_close, "closes/first", "closed_changed", False),
        (forge_a_close, "closes/third", "no_signature", True),
        (forge_and_sign_a_close, "closes/third", "bad_signature", True),
        (sign_for_git, "closes/third", "bad_signature", True),
        (swap_a_signature, "closes/third", "bad_signature", True),
    ],
)
def test_it_shows_in_both(journal, pack, keys, run, tamper, stream, code, needs_signers):
    tamper(journal.root, keys)
    tamper(pack / "journal", keys)
    flags = ["--signers", keys.signers] if needs_signers else []
    assert found(run("verify", *flags)) == (3, {(stream, code)})
    status, said = check(pack, *flags)
    assert (status, f"WRONG {stream}: " in said) == (3, True)


def test_an_honest_journal_and_its_pack_hold_also_after_windows(journal, pack, keys, run, closed):
    for path in (*journal.root.rglob("*"), *(pack / "journal").rglob("*")):
        if path.suffix in (".jsonl", ".sig"):
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (signers := pack.parent / "signers").write_text(keys.signers.read_text(), "utf-16")
    flags = "--signers", signers, "--timestamp-ca", keys.ca
    status, verdict = run("verify", *flags)
    assert status == 0
    assert [(r["name"], r["signer"], bool(r["timestamped_at"])) for r in verdict["records"]] == [
        (f"closes/{name}", "ada@example.com", True) for name in MONTHS
    ]
    assert "Not checked: 3 signatures" in runtally("verify", journal=journal).stdout
    status, said = check(pack, *flags)
    assert (status, said.count("by ada@example.com"), said.count("timestamped 2")) == (0, 3, 3)
    assert "anyone could have made them" in check(pack)[1]
    [statement] = (pack / "statements").iterdir()
    assert statement.read_bytes() == (closed / "third <b>.csv").read_bytes()
    assert "<b>.csv" not in (pack / "index.html").read_text()
    assert json.loads((pack / "rates.json").read_text())["listed_rates"]
    status, shown = run("close", "--show", "third", root=pack / "journal")
    assert (status, shown["reproduced"], run("verify", root=pack / "journal")[0]) == (0, True, 0)


def test_a_packs_other_files_are_covered(journal, pack):
    changed = ["result.json", "rates.json", f"statements/{next(pack.glob('statements/*')).name}"]
    changed += (f"journal/evidence/{path.name}" for path in pack.glob("journal/evidence/*"))
    for name in changed:
        (pack / name).write_text((pack / name).read_text().replace("1", "2"))
    (pack / "statements/more.csv").touch()
    (pack / "journal/runs/more.jsonl").touch()
    shutil.copy(journal.path("runs/june"), pack / "journal/runs")  # It has a later call.
    status, said = check(pack)
    wrong = {line.split()[1][:-1] for line in said.splitlines() if line.startswith("WRONG")}
    assert (status, wrong) == (3, {*changed, "statements/more.csv", "runs/more", "runs/june"})
    assert check(pack, pack.parent)[0] == 2  # The wrong folder is no sign of forgery.


def test_a_kept_statement_is_covered(journal, pack, run):
    kept = journal.root / "statements" / journal.file_sha256(next(pack.glob("statements/*")))
    kept.write_text(kept.read_text().replace("1.00", "0.10"))
    assert found(run("verify")) == (3, {("closes/third", "evidence_changed")})


def test_signing_again_covers_up_no_forgery(journal, pack, keys, run, capsys):
    forge_and_sign_a_close(journal.root, keys)
    words = "close", "--show", "third", "--sign", keys.ada, "--journal", journal.root
    main([*map(str, words)])
    said = capsys.readouterr()
    assert "closes/third.sig was kept" in said.err
    assert "Follows second Attested in closes/third.sig" in " ".join(said.out.split())
    assert found(run("verify", "--signers", keys.signers))[1] == {("closes/third", "bad_signature")}


def test_a_timestamp_must_be_of_this_close_and_from_that_authority(journal, pack, keys, run):
    other = new_authority(pack.parent)
    assert len(found(run("verify", "--timestamp-ca", other))[1]) == 3
    assert check(pack, "--timestamp-ca", other)[1].count("not from an authority") == 3
    for root in (journal.root, pack / "journal"):
        (root / "closes/first.tsr").replace(root / "closes/third.tsr")
    wrong = {("closes/first", "no_timestamp"), ("closes/third", "bad_timestamp")}
    assert found(run("verify", "--timestamp-ca", keys.ca)) == (3, wrong)
    assert "WRONG closes/third: the timestamp is not of this text" in check(pack)[1]


def test_with_every_close_gone_nothing_vouches(journal, pack, keys, run):
    shutil.rmtree(journal.root / "closes")
    assert found(run("verify", "--signers", keys.signers)) == (3, {("closes", "no_signature")})
    assert run("verify", "--signers", keys.ada.with_suffix(".pub"))[0] == 2
    assert check(pack, "--signers", keys.ada.with_suffix(".pub"))[0] == 2


def test_a_broken_ssh_keygen_is_no_sign_of_forgery(journal, pack, keys, run, monkeypatch):
    (program := pack.parent / "ssh-keygen").write_text("#!/bin/sh\necho No user >&2; exit 255")
    program.chmod(0o700)
    monkeypatch.setenv("PATH", str(pack.parent))
    status, answer = run("verify", "--signers", keys.signers)
    assert (status, answer["error"]["message"]) == (2, "Cannot use ssh-keygen: No user.")
    assert check(pack)[0] == 2


def test_what_cannot_be_signed_is_not_closed(journal, pack, keys, run, closed):
    close = "close", closed / "third <b>.csv", "--name", "again"
    assert run(*close, "--sign", keys.signers)[1]["error"]["code"] == "bad_key"
    (open_key := pack / "key").write_bytes(keys.ada.read_bytes())
    open_key.chmod(0o644)
    assert "chmod 600" in run(*close, "--sign", open_key)[1]["error"]["message"]
    for url in (f"{keys.url}/stale", f"{keys.url}/page", f"{keys.url}/absent", "no url"):
        status, answer = run(*close, "--timestamp", url)
        assert (status, answer["error"]["code"]) == (6, "timestamp_failed")
    assert list(run("close", "--list")[1]["closes"]) == list(MONTHS)
    status, answer = run(*close, "--sign", keys.ada)
    assert (status, [h["stream"] for h in answer["closed"]["previous"]]) == (0, ["closes/third"])
    assert run("verify", "--signers", keys.signers)[0] == 0


def test_an_anchor_is_checked_by_us_and_by_the_stock_tools(journal, keys, run, tmp_path):
    record(journal, call())
    anchor, trust = tmp_path / "a.json", ("--signers", keys.signers, "--timestamp-ca", keys.ca)
    assert run("anchor", "--out", anchor, "--sign", keys.ada, "--timestamp", keys.url)[0] == 0
    for words in (
        f"ssh-keygen -Y verify -n runtally -I ada@example.com -f {keys.signers} -s {anchor}.sig",
        f"openssl ts -verify -data {anchor} -in {anchor}.tsr -CAfile {keys.ca}",
    ):
        subprocess.run(words.split(), input=anchor.read_bytes(), check=True, capture_output=True)
    anchor.write_bytes(anchor.read_bytes().replace(b"\n", b"\r\n"))
    assert run("verify", "--against", anchor, *trust)[0] == 0
    anchor.write_text(json.dumps(json.loads(anchor.read_text()) | {"streams": {}}))
    wrong = {(str(anchor), "bad_signature"), (str(anchor), "bad_timestamp")}
    assert found(run("verify", "--against", anchor, *trust)) == (3, wrong)
    assert run("anchor", "--out", anchor)[0] == 0
    assert list(tmp_path.glob("a.json*")) == [anchor]


def test_a_close_by_release_0_1_verifies_and_can_be_signed_and_packed(journal, keys, run, tmp_path):
    frozen = Path(__file__).parents[2] / "release/format1"
    shutil.copytree(frozen / "journal", journal.root)
    [name] = run("close", "--list")[1]["closes"]
    assert run("verify")[0] == 0
    assert found(run("verify", "--signers", keys.signers))[0] == 3
    show = "close", "--show", name, "--pack", tmp_path / "p.zip"
    assert run(*show, "--sign", keys.ada)[1]["error"]["code"] == "no_statement"
    assert "SHA-256 differs" in run(*show, keys.signers)[1]["error"]["message"]
    assert run(*show, frozen / "june.csv")[1]["pack"]["problems"] == []
    assert run("verify", "--signers", keys.signers)[0] == 0
