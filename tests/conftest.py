import gc
import os
import re
import signal

import pytest
from hypothesis import HealthCheck, settings

from runtally.journal import Journal

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# No test may reach a provider, or use a key that happens to be on this machine.
_PROVIDER_SETTING = re.compile(
    r"(ANTHROPIC|OPENAI|OPENROUTER|GEMINI|GOOGLE|CODEX|CLAUDE|AWS|AZURE)_.*"
    r"|.*_(API_KEY|API_BASE|API_URL|BASE_URL)|HF_TOKEN"
    r"|RUNTALLY_(JOURNAL|BILLING|HOST_TOKEN|GATEWAY_.*)|(HTTPS?|ALL)_PROXY",
    re.IGNORECASE,
)
for _name in list(filter(_PROVIDER_SETTING.fullmatch, os.environ)):
    del os.environ[_name]
# Nor may one find an agent on this machine's PATH.
os.environ.update(RUNTALLY_CLAUDE=os.devnull, RUNTALLY_CODEX=os.devnull)
# Nor use prices that `runtally prices update` has saved on it.
os.environ["XDG_DATA_HOME"] = os.devnull
# A shell's background job ignores Ctrl-C, and so would the commands that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)
# The SDKs bring a million objects, which each full collection would walk.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _caches(tmp_path_factory):
    """So that each command need not load the price catalogue, nor Playwright compile itself."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))
    os.environ["NODE_COMPILE_CACHE"] = str(tmp_path_factory.mktemp("node"))


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")
