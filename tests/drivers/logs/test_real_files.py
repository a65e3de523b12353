"""Logs that other people published. They hold their prompts, so none is kept here.

These run only when RUNTALLY_TEST_LOGS names a folder with a checkout of each repository, under
its name.
"""

import os
from decimal import Decimal
from pathlib import Path

import pytest

from fakes.logs import calls_in, costs_in, load

FOLDER = os.environ.get("RUNTALLY_TEST_LOGS", "")
pytestmark = pytest.mark.skipif(not FOLDER, reason="RUNTALLY_TEST_LOGS names no folder")
MAX_BYTES = 4 << 20  # Some mirrors lack larger files.
# The owner, the repository and the path; then the dispatches and the dollars.
LOGS = {
    "marot/spotter/test/fixtures/transcripts/**/*.jsonl": (904, "51.74258"),
    "meawoppl/rust-code-agent-sdks/claude-codes/**/explore_count_files.jsonl": (1, "0.0763163"),
    "nikhilxhub/x402-agent/codex-session.jsonl": (5, "0.123563"),
    "littlebearapps/token-audit/examples/gemini-cli-session/*.json": (2, "0.045534"),
    "agentevals-dev/agentevals/samples/helm.json": (2, "0.0011808"),
    "hannibal8856/claude_backup/.claude/projects/**/*.jsonl": (5382, "1206.89609585"),
    "madshn/localpush/src-tauri/tests/fixtures/codex/2026-02-23/raw/**/*.jsonl": (
        485,
        "16.80864535",
    ),
    "italo-luz/pfm-categorization/opencode-session.json": (21, "2.2848005"),
}


@pytest.mark.parametrize("where", LOGS)
def test_it_gives_the_known_total(journal, where):
    found = sorted(Path(FOLDER).glob(where.partition("/")[2]))
    assert not load(
        journal, *(path for path in found if path.stat().st_size < MAX_BYTES)
    ).unreadable
    calls, usd = LOGS[where]
    assert (len(calls_in(journal)), costs_in(journal)[0].usd.quantize(Decimal(usd))) == (
        calls,
        Decimal(usd),
    )


def test_wingorithms_gemini_chats_give_the_known_tokens(journal):
    load(journal, Path(FOLDER, "Vibe-Coding-Comparison-Project/.gemini/tmp/ticketing-vc/chats"))
    lines = [line for call in calls_in(journal) for line in call.ended.usage]
    sums = [sum(getattr(u, name) for u in lines) for name in ("input", "cache_read", "output")]
    assert (len(calls_in(journal)), sums) == (82, [564_496, 2_558_255, 42_077])
