"""Running other people's programs. The tests that do so run only when asked for.

    npm install --prefix PEERS openai @anthropic-ai/sdk @google/genai \\
        @anthropic-ai/claude-code @openai/codex @google/gemini-cli opencode-ai
    python3 -m venv PEERS/py
    PEERS/py/bin/pip install 'litellm[proxy]' langchain-openai langchain-anthropic \\
        'pydantic-ai-slim[openai,anthropic]' opentelemetry-sdk
    RUNTALLY_TEST_PEERS=PEERS tools/check -k peers

They try to reach their makers, so each runs in a network namespace, with an empty home folder.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

PEERS = Path(os.environ.get("RUNTALLY_TEST_PEERS", "")).absolute()
needs_peers = pytest.mark.skipif(
    "RUNTALLY_TEST_PEERS" not in os.environ, reason="RUNTALLY_TEST_PEERS names no folder"
)
KEYS = ("ANTHROPIC", "OPENAI", "GEMINI", "OPENROUTER", "CODEX")
LOCAL = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS")


def isolated(home, module, *words, **settings):
    """The JSON that one of the fakes prints."""
    home.mkdir()
    (home / "node_modules").symlink_to(PEERS / "node_modules")
    env = {"PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin", "HOME": home, **settings}
    env |= {"PYTHONPATH": Path(__file__).parents[1]}
    env |= {f"{name}_API_KEY": "made-up-for-this-test" for name in KEYS}
    env |= {f"LITELLM_LOCAL_{name}": "True" for name in (*LOCAL, "POLICY_TEMPLATES")}
    offline = ["unshare", "-rn", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh"]
    command = [*offline, sys.executable, "-m", module, *words]
    return json.loads(subprocess.check_output(command, env=env, cwd=home))
