"""Starting Chromium with a fresh profile, offline if asked, and leaving nothing of it behind.

Offline, a SOCKS5 proxy connects the browser to the build and to nothing else. Intercepting requests
would miss WebSockets and some workers, but every connection passes a proxy.
"""

import asyncio
import json
import os
import re
from asyncio import StreamReader, StreamWriter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import psutil
from playwright.async_api import BrowserContext, Error, Playwright, async_playwright

from runtally.drivers.builds import BuildOrigins
from runtally.drivers.receipts import holding, process_receipt, scratch_folder
from runtally.drivers.web._sandbox import has_sandbox
from runtally.journal import Append, RuntallyError
from runtally.journal.events import ResourceAcquired, Setup

# The address bar's popups are pages that load at every start, though nobody can open them. They are
# turned off as in chrome://flags, since a second --disable-features would replace Playwright's.
_FLAGS = ["webui-omnibox-popup@2", "webui-omnibox-aim-popup@2"]
_PROFILE = {
    "Default/Preferences": {"net": {"network_prediction_options": 2}},  # no prefetch or preconnect
    "Local State": {"browser": {"enabled_labs_experiments": _FLAGS}},
}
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
_NO_SIGN_IN = b"\x05\x00"
_GRANTED = b"\x05\x00\x00\x01" + bytes(6)


@asynccontextmanager
async def launch(
    browser: str, switches: list[str], setup: Setup, append: Append
) -> AsyncIterator[tuple[BrowserContext, Path]]:
    """Gives the running browser, and the scratch folder that holds its profile."""
    async with AsyncExitStack() as stack:
        try:
            folder = await stack.enter_async_context(scratch_folder(append))
            (folder / "profile/Default").mkdir(parents=True)
            for name, settings in _PROFILE.items():
                (folder / "profile" / name).write_text(json.dumps(settings))
        except OSError as error:
            raise RuntallyError(
                f"Cannot make {error.filename} ({error.strerror}); set TMPDIR to another folder.",
                code="browser_failed",
            ) from error
        playwright = await stack.enter_async_context(async_playwright())
        context = await _start(playwright, browser, folder, switches, setup)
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
    playwright: Playwright, browser: str, folder: Path, switches: list[str], setup: Setup
) -> BrowserContext:
    inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    phone = setup.device == "phone"
    try:
        return await playwright.chromium.launch_persistent_context(
            folder / "profile",
            executable_path=browser,
            chromium_sandbox=has_sandbox(browser),
            artifacts_dir=folder / "artifacts",
            args=[*_SWITCHES, *switches],
            env={**inherited, **dict.fromkeys(_TEMPORARY, str(folder))},
            viewport={"width": setup.width, "height": setup.height},
            has_touch=phone,
            user_agent=playwright.devices["Pixel 7"]["user_agent"] if phone else None,
            accept_downloads=False,
            handle_sigint=False,  # the run ends itself, in the journal first
            timeout=60_000,
        )
    except Error as error:
        raise RuntallyError(
            f"The browser {browser} did not start; set RUNTALLY_BROWSER to a working Chromium.",
            code="browser_failed",
        ) from error


@asynccontextmanager
async def offline_switches(build: BuildOrigins) -> AsyncIterator[list[str]]:
    """Runs the proxy, and gives the switches that make Chromium use it."""
    connections: set[asyncio.Task[None]] = set()

    def accept(reader: StreamReader, writer: StreamWriter) -> None:
        task = asyncio.create_task(_relay(build, reader, writer))
        connections.add(task)
        task.add_done_callback(connections.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    direct = [address.partition("://")[2] for address in build.addresses()]
    try:
        yield [
            f"--proxy-server=socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}",
            f"--proxy-bypass-list={';'.join(['<-loopback>', *direct])}",
            "--webrtc-ip-handling-policy=disable_non_proxied_udp",
        ]
    finally:
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


async def _relay(build: BuildOrigins, reader: StreamReader, writer: StreamWriter) -> None:
    try:
        with suppress(OSError, EOFError):
            host, port = await _destination(reader, writer)
            if build.listens_at(host, port):
                far_reader, far_writer = await asyncio.open_connection(host, port)
                writer.write(_GRANTED)
                await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))
    finally:
        writer.close()


async def _destination(reader: StreamReader, writer: StreamWriter) -> tuple[str, int]:
    _, methods = await reader.readexactly(2)
    await reader.readexactly(methods)
    writer.write(_NO_SIGN_IN)
    *_, length = await reader.readexactly(5)  # Chromium always sends the host as a name
    address = await reader.readexactly(length + 2)
    return address[:-2].decode("latin-1").strip("[]"), int.from_bytes(address[-2:])


async def _pipe(reader: StreamReader, writer: StreamWriter) -> None:
    try:
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
                await writer.drain()
    finally:
        writer.close()
