"""Finding a Chromium on this machine. It starts nothing and does not import Playwright."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

_ON_PATH = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_INSTALLED = (
    "/opt/google/chrome/chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)
_WINDOWS_FOLDERS = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
_IN_A_DOWNLOAD = ("chrome-linux*/chrome", "chrome-mac*/*.app/Contents/MacOS/*", "*/chrome.exe")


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
