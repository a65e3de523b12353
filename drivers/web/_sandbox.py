"""Whether Chromium's sandbox can start here. Only on Linux can it be missing."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from functools import cache
from tempfile import TemporaryDirectory

from runtally.drivers.system import require_found
from runtally.journal.events import RequirementsChecked

SANDBOX = "sandbox"
_NEEDS = (
    "Chromium's sandbox needs a user other than root, and user namespaces or the package "
    "chromium-sandbox. Without it, play only builds that you trust"
)
# Any other failure leaves the sandbox on, so that a passing fault can never turn it off.
_UNUSABLE = re.compile(
    rb"No usable sandbox|SUID sandbox helper|move to new namespace|FATAL.*(zygote_host|credentials)"
)
_PROBE_S = 30


def sandbox_requirement(browser: str) -> RequirementsChecked:
    return require_found(SANDBOX, has_sandbox(browser), _NEEDS, at="start", blocking=False)


@cache  # So that a run's record and its launch agree.
def has_sandbox(browser: str) -> bool:
    if sys.platform != "linux":
        return True
    return os.geteuid() != 0 and not _UNUSABLE.search(_complaints(browser))


def _complaints(browser: str) -> bytes:
    """Told to pack a missing extension, Chromium starts its sandbox, opens nothing and exits."""
    with (
        suppress(OSError, subprocess.TimeoutExpired),
        TemporaryDirectory(ignore_cleanup_errors=True) as home,
    ):
        switches = ["--headless", f"--user-data-dir={home}", f"--pack-extension={home}/missing"]
        kept = {
            name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ
        }
        return subprocess.run(
            [browser, *switches],
            env=kept | {"HOME": home},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_S,
        ).stderr
    return b""
