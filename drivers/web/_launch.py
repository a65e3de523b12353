"""Starting Chromium with a fresh profile, and leaving nothing of it behind."""

import asyncio
import json
import os
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import psutil
from playwright.async_api import BrowserContext, Error, Playwright, async_playwright

from runtally.drivers.games import HEIGHT, WIDTH
from runtally.drivers.receipts import holding, process_receipt, scratch_folder
from runtally.journal import Append, RuntallyError
from runtally.journal.events import ResourceAcquired

_PREFERENCES = {"net": {"network_prediction_options": 2}}  # no prefetch, no preconnect
# Playwright's own switches turn off background networking; these turn off what is left.
_SWITCHES = ("--no-pings", "--disable-domain-reliability", "--disable-smooth-scrolling")
# Only what a browser needs, so that no key reaches it under any name.
_INHERITED = re.compile(
    r"PATH|HOME|USER|LANG|LANGUAGE|LC_\w+|TZ|XDG_\w+|FONTCONFIG_\w+|LD_LIBRARY_PATH"
    r"|(HTTPS?|ALL|NO)_PROXY|SYSTEM(ROOT|DRIVE)|WINDIR|(LOCAL)?APPDATA|USERPROFILE|PROGRAM\w+",
    re.IGNORECASE,
)
_TEMPORARY = ("TMPDIR", "TEMP", "TMP", "CHROME_CONFIG_HOME", "XDG_CACHE_HOME")
_CLOSE_S = 5


@asynccontextmanager
async def launch(
    browser: str, switches: list[str], append: Append
) -> AsyncIterator[tuple[BrowserContext, Path]]:
    """Gives the running browser, and the scratch folder that holds its profile."""
    async with AsyncExitStack() as stack:
        try:
            folder = await stack.enter_async_context(scratch_folder(append))
            (folder / "profile/Default").mkdir(parents=True)
            (folder / "profile/Default/Preferences").write_text(json.dumps(_PREFERENCES))
        except OSError as error:
            raise RuntallyError(
                f"Cannot make {error.filename} ({error.strerror}); set TMPDIR to another folder.",
                code="browser_failed",
            ) from error
        playwright = await stack.enter_async_context(async_playwright())
        context = await _start(playwright, browser, folder, switches)
        stack.push_async_callback(_close, context)
        if receipt := _browser_receipt(folder):
            # Killed before it is closed: the profile is thrown away, so nothing needs saving.
            await stack.enter_async_context(holding(receipt, append))
        yield context, folder


async def _close(context: BrowserContext) -> None:
    with suppress(Error, TimeoutError):
        await asyncio.wait_for(context.close(), _CLOSE_S)


def _browser_receipt(folder: Path) -> ResourceAcquired | None:
    for process in psutil.Process().children(recursive=True):  # parents come first
        with suppress(psutil.Error):
            if folder.name in " ".join(process.cmdline()):
                return process_receipt(process, f"{folder.name}-browser")
    return None


async def _start(
    playwright: Playwright, browser: str, folder: Path, switches: list[str]
) -> BrowserContext:
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    try:
        return await playwright.chromium.launch_persistent_context(
            folder / "profile",
            executable_path=browser,
            artifacts_dir=folder / "artifacts",
            args=[*_SWITCHES, *switches],
            env={**inherited, **dict.fromkeys(_TEMPORARY, str(folder))},
            viewport={"width": WIDTH, "height": HEIGHT},
            accept_downloads=False,
            handle_sigint=False,  # the run ends itself, in the journal first
            timeout=60_000,
        )
    except Error as error:
        raise RuntallyError(
            f"The browser {browser} did not start; set RUNTALLY_BROWSER to a working Chromium.",
            code="browser_failed",
        ) from error
