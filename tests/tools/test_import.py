import json
import os
import pty
import subprocess
from hashlib import sha256

from fakes.cli import RUNTALLY, environment, runtally
from fakes.samples import SAMPLES, needs_samples

ROW = json.dumps({"ts": "2026-06-21", "model": "gpt-4o", "input_tokens": 9, "output_tokens": 1})


@needs_samples
def test_the_real_log_gives_its_totals(journal):
    runtally("import", SAMPLES / "statements" / "anthropic_client_log.jsonl", journal=journal)
    shown = runtally("economics", "--json", journal=journal).json
    assert shown["dispatches"]["measured"] == shown["dispatches"]["total"] == 424
    assert list(shown["tokens"].values()) == [709_965, 121_680, 24_336, 265_567]
    assert shown["cost"] == {"usd": "7.693572", "basis": "complete"}


def test_an_unreadable_line_is_named_and_makes_the_totals_incomplete(journal, tmp_path):
    (log := tmp_path / "log.jsonl").write_text(f"{ROW}\n{ROW[:30]}")
    done = runtally("import", log, "--json", journal=journal)
    assert done.returncode == 0
    assert done.stderr == "warning: log.jsonl, line 2: it is not whole JSON.\n"
    digest = sha256(log.read_bytes()).hexdigest()
    assert done.json["files"][0]["sha256"] == digest
    assert digest in journal.path(f"runs/{done.json['run_id']}").read_text()
    assert runtally("economics", "--json", journal=journal).json["tokens_complete"] is False


def test_bad_input_exits_2(journal, tmp_path):
    for words, said in (["absent.csv"], "no such file"), ([".", "--map", "when"], "FIELD=NAME"):
        done = runtally("import", *words, "--json", journal=journal, cwd=tmp_path)
        assert done.returncode == 2
        assert said in done.json["error"]["message"]


def test_a_terminal_gets_a_progress_bar(journal, tmp_path):
    (log := tmp_path / "log.jsonl").write_text(f"{ROW}\n")
    screen, terminal = pty.openpty()
    words = [RUNTALLY, "import", log, "--json", "--journal", journal.root]
    printed = subprocess.check_output(words, stderr=terminal, env=environment(TERM="xterm"))
    assert json.loads(printed)["rows"]["added"] == 1
    assert b"100%" in os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
