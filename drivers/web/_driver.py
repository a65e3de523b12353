"""The driver for web games, and how it finds a Chromium on this machine."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from runtally.drivers.builds import Target, resolve_target
from runtally.drivers.games import Game, GameContext, GameDriver, GameInfo
from runtally.drivers.system import require_found
from runtally.drivers.web._sandbox import sandbox_requirement
from runtally.journal import Refused
from runtally.journal.events import RequirementsChecked
from runtally.projections.play import all_required

_ON_PATH = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_INSTALLED = (
    "/opt/google/chrome/chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)
_WINDOWS_FOLDERS = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
_IN_A_DOWNLOAD = ("chrome-linux*/chrome", "chrome-mac*/*.app/Contents/MacOS/*", "*/chrome.exe")
_NO_BROWSER = (
    "A Chromium or Chrome must be in RUNTALLY_BROWSER, on PATH, or installed by "
    "`playwright install chromium`"
)


class WebDriver(GameDriver):
    info = GameInfo("web game", rules="Links to other sites are refused.", resizable=True)
    has_touch = True

    def claims(self, target: str) -> bool:
        """Whatever no other driver wants, so that `resolve` can say what is wrong with it."""
        return True

    def resolve(self, target: str) -> tuple[str, Target]:
        resolved = resolve_target(target)
        return resolved.name, resolved

    def requirements(self, environ: Mapping[str, str]) -> RequirementsChecked:
        browser = find_browser(environ)
        found = require_found("browser", bool(browser), _NO_BROWSER, at="start")
        return all_required(found, sandbox_requirement(browser)) if browser else found

    def open(self, resolved: Target, context: GameContext) -> AbstractAsyncContextManager[Game]:
        from runtally.drivers.web._game import open_game  # Playwright is slow to load.

        browser = find_browser(context.environ)
        if browser is None:
            raise Refused(f"{_NO_BROWSER}.", code="no_browser")
        return open_game(resolved, browser, context)


def find_browser(environ: Mapping[str, str] | None = None) -> str | None:
    """The browser's path. A `RUNTALLY_BROWSER` that is wrong gives None, never another browser."""
    environ = os.environ if environ is None else environ
    named = environ.get("RUNTALLY_BROWSER")
    for candidate in [os.path.expanduser(named)] if named else _candidates(environ):
        if found := shutil.which(candidate, path=environ.get("PATH", "")):
            return os.path.abspath(found)
    return None


def _candidates(environ: Mapping[str, str]) -> Iterator[str]:
    yield from _ON_PATH
    yield from _INSTALLED
    for folder in filter(None, map(environ.get, _WINDOWS_FOLDERS)):
        yield str(Path(folder, "Google/Chrome/Application/chrome.exe"))
    for cache in _playwright_caches(environ):
        for download in sorted(cache.glob("chromium-*"), reverse=True):
            for pattern in _IN_A_DOWNLOAD:
                yield from map(str, download.glob(pattern))


def _playwright_caches(environ: Mapping[str, str]) -> list[Path]:
    if chosen := environ.get("PLAYWRIGHT_BROWSERS_PATH"):
        return [Path(chosen)]
    caches = [environ.get("XDG_CACHE_HOME"), environ.get("LOCALAPPDATA")]
    if home := environ.get("HOME"):
        caches += [f"{home}/.cache", f"{home}/Library/Caches"]
    return [Path(cache, "ms-playwright") for cache in caches if cache]
