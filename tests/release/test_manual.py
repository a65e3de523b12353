"""Every `sh` and `python` block of the manual is run, in the order of its page."""

import gzip
import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from fakes.cli import RUNTALLY, environment
from fakes.hosts import COUNTER, ENV, Served, pack
from fakes.logs import SAMPLES, sample, write
from fakes.month import call, record
from fakes.provider import Reply, provider
from runtally.drivers.controllers import read_script
from runtally.drivers.gateway import read_config
from runtally.drivers.play import Options, Settings
from runtally.drivers.prices import read_rate_file
from runtally.journal import Journal

ROOT = Path(__file__).resolve().parents[2]
FORMAT_1 = Path(__file__).with_name("format1")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE_HOST = "http://127.0.0.1:8750"
# Exit 1 is an answer: an example's month has a gap in it.
SHELL = f"""set -eu
runtally() {{ {shlex.quote(RUNTALLY)} "$@" || [[ $? = 1 && $1 =~ ^(reconcile|close)$ ]]; }}
"""
USAGE = {"input_tokens": 9, "output_tokens": 1}
ANSWER = json.dumps({"type": "message", "content": [], "usage": USAGE}).encode()


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in languages]


@pytest.fixture
def folder(tmp_path):
    """What the pages take a reader to have."""
    journal = Journal(shutil.copytree(FORMAT_1 / "journal", tmp_path / ".runtally"))
    shutil.rmtree(journal.root / "closes")
    shutil.rmtree(journal.root / "explanations")
    record(journal, call(dispatch_id="d_5c1e0a7b9d2f4e68"), stream="runs/0-june")
    shutil.copy(FORMAT_1 / "june.csv", tmp_path)
    (tmp_path / "my-game").mkdir()
    (tmp_path / "my-game" / "index.html").write_text(COUNTER)
    pack(tmp_path / "game.zip")
    (tmp_path / "calls.jsonl").write_text(
        '{"timestamp":"2026-06-21","model":"gpt-4o","usage":null}\n'
    )
    (tmp_path / "usage.csv").write_text("Started,model,input,Tokens generated\n2026-06-21,x,1,2\n")
    (tmp_path / "work" / "_driver").mkdir(parents=True)
    (tmp_path / "work" / "_driver" / "draft.jsonl").write_text(
        '{"ts":"2026-06-21","model":"code"}\n'
    )
    shutil.copytree(SAMPLES / "claude-folder", tmp_path / "home" / ".claude")
    write(tmp_path / "home/.codex/sessions/rollout.jsonl", *sample("codex-rollout.jsonl"))
    older = (SAMPLES / "litellm-spend-logs.jsonl").read_bytes()
    (tmp_path / "older.jsonl.gz").write_bytes(gzip.compress(older))
    return tmp_path


@pytest.mark.parametrize(
    "page",
    # The format page's verifier has a test of its own.
    [page for page in PAGES if blocks(page, "sh", "python") and page.name != "format.md"],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, folder):
    with ExitStack() as stack:
        model = stack.enter_context(
            provider(Reply(ANSWER, headers={"content_type": "application/json"}))
        )
        env = environment(**ENV, ANTHROPIC_BASE_URL=model.url, ANTHROPIC_API_KEY="for-the-example")
        shell, python = (
            "\n".join(code for _, code in blocks(page, kind)) for kind in ("sh", "python")
        )
        shell = shell.replace("~/", "home/")  # The real home folder may hold an agent's logs.
        if EXAMPLE_HOST in shell:
            host = stack.enter_context(Served(folder / "host"))
            host.fund("lanterns", 1000)
            shell = shell.replace(EXAMPLE_HOST, host.url)
            shutil.rmtree(folder / ".runtally")
        elif page.name in ("replay.md", "requirements.md"):  # They speak of the latest playtest.
            shell = f"runtally play my-game --steps 1\n{shell}"
        for command in (["bash", "-c", SHELL + shell], [sys.executable, "-c", python]):
            done = subprocess.run(
                command,
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            assert (done.returncode, "error:" in done.stderr) == (0, False), done.stderr


@pytest.mark.parametrize(
    ("page", "language", "read"),
    [
        ("play.md", "toml", lambda path: Settings(Options(config=path), Journal(path.parent), {})),
        ("gateway.md", "toml", read_config),
        ("play.md", "jsonl", read_script),
        ("prices.md", "toml", read_rate_file),
    ],
)
def test_the_example_files_are_read(tmp_path, page, language, read):
    examples = list(blocks(ROOT / "docs" / page, language))
    assert examples
    for _, content in examples:
        (tmp_path / "example").write_text(content)
        assert read(tmp_path / "example")


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )
        assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()


def test_every_source_file_that_the_manual_names_exists():
    folders = ("journal", "projections", "drivers", "tools", "tests")
    files = [f"/{path.relative_to(ROOT)}" for top in folders for path in (ROOT / top).rglob("*.py")]
    named = {n for page in PAGES for n in re.findall(r"`(\w*[_/][\w/]*\.py)`", page.read_text())}
    assert named
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
