"""Starting Chromium with a fresh profile, and leaving nothing of it behind."""

import asyncio
import json
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from playwright.async_api import BrowserContext, Error, Playwright, async_playwright

from runtally.drivers.games import HEIGHT, WIDTH
from runtally.drivers.web._receipts import browser_receipt, folder_receipt, make_folder, release
from runtally.journal import Append, RuntallyError
from runtally.journal.events import ResourceAcquired, ResourceReleased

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
async def scratch_folder(append: Append) -> AsyncIterator[Path]:
    """The one folder that holds everything temporary of a run."""
    receipt = folder_receipt()
    await append(receipt)
    try:
        yield _prepare(receipt)
    finally:
        await asyncio.to_thread(release, receipt)
        if not os.path.exists(str(receipt.path)):
            await append(ResourceReleased(resource_id=receipt.resource_id))


@asynccontextmanager
async def launch(
    browser: str, folder: Path, switches: list[str], append: Append
) -> AsyncIterator[BrowserContext]:
    async with async_playwright() as playwright:
        context = await _start(playwright, browser, folder, switches)
        receipt = browser_receipt(folder)
        try:
            if receipt:
                await append(receipt)
            yield context
        finally:
            if receipt:  # the profile is thrown away, so there is nothing to close gently
                await asyncio.to_thread(release, receipt)
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(context.close(), _CLOSE_S)
            if receipt:
                await append(ResourceReleased(resource_id=receipt.resource_id))


def _prepare(receipt: ResourceAcquired) -> Path:
    try:
        folder = make_folder(receipt)
        (folder / "profile/Default").mkdir(parents=True)
        (folder / "profile/Default/Preferences").write_text(json.dumps(_PREFERENCES))
    except OSError as error:
        raise RuntallyError(
            f"Cannot make {receipt.path} ({error.strerror}); set TMPDIR to a writable folder.",
            code="browser_failed",
        ) from error
    return folder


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
