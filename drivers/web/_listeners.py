"""What the page does by itself: errors, failed requests, dialogs and downloads."""

import re
from contextlib import suppress

from playwright.async_api import ConsoleMessage, Dialog, Error, Page, Request, Response

from runtally.drivers.builds import BuildOrigins, origin_of, without_query
from runtally.drivers.web._recorder import DOWNLOAD, Recorder

# Chromium's own console lines about a request, which has a note already.
_ECHO = re.compile(
    r"Failed to load resource|Access to .* has been blocked by CORS|A bad HTTP response code"
    r"|Refused to (apply style|execute script) from .* MIME type|Failed to launch '"
)
_SOCKET = re.compile(r"WebSocket connection to 'ws(s?://[^']*)' failed")
_FETCH_FAILED = re.compile(r"Failed to fetch|NetworkError")
_PLACE = re.compile(r"^\s+at .*?(https?://[^\s?]+?)(?:\?\S*?)?(:\d+):\d+\)?$", re.MULTILINE)


class Listeners:
    """`requests` are those on their way, which an action may still be waiting for."""

    def __init__(
        self, page: Page, build: BuildOrigins, recorder: Recorder, *, offline: bool
    ) -> None:
        self.requests: set[Request] = set()
        self.document_status = 0
        self._page = page
        self._build = build
        self._recorder = recorder
        self._offline = offline
        self._blocked_any = self._blocked_a_script = False
        page.on("console", self._on_console)
        page.on("pageerror", self._on_exception)
        page.on("request", lambda request: self.requests.add(request))
        page.on("requestfinished", lambda request: self.requests.discard(request))
        page.on("requestfailed", self._on_failure)
        page.on("response", self._on_response)
        page.on("download", lambda _: recorder.undone(DOWNLOAD))
        page.on("filechooser", lambda _: recorder.undone("The game asked for a file; none given."))
        page.context.on("dialog", self._on_dialog)

    def navigations(self) -> set[Request]:
        """The tab's own requests for a page that have no answer yet."""
        return {
            request
            for request in self.requests
            if request.is_navigation_request() and request.existing_response is None
            if request.frame == self._page.main_frame
        }

    def _on_console(self, message: ConsoleMessage) -> None:
        text = message.text
        if message.type != "error" or self._follows_from_a_block(text):
            return
        if not message.args and (socket := _SOCKET.match(text)):
            self._network(f"http{socket[1]}", "A WebSocket to {} failed.")
        elif "ClockController" in text and not message.location["url"]:
            # A held clock runs the timers itself, and logs what they throw.
            self._uncaught(text.partition("\n")[0], text)
        elif message.args or not _ECHO.match(text):
            self._recorder.note("console", text.partition("\n    at ")[0], "minor")

    def _on_exception(self, error: Error) -> None:
        if self._blocked_a_script and error.name == "ReferenceError":
            self._recorder.note(
                "driver", f"{error.message}, after a script was blocked as offline."
            )
        elif not self._follows_from_a_block(error.message):
            self._uncaught(": ".join(filter(None, [error.name, error.message])), error.stack or "")

    def _uncaught(self, what: str, stack: str) -> None:
        place = _PLACE.search(stack)
        where = f" (at {place[1]}{place[2]})" if place else ""
        self._recorder.note("exception", f"Uncaught {what}{where}", "major")

    def _on_response(self, response: Response) -> None:
        if response.request.is_navigation_request():
            self.document_status = response.status
        if response.status >= 400:
            self._network(response.url, f"A request for {{}} got status {response.status}.")

    def _on_failure(self, request: Request) -> None:
        self.requests.discard(request)
        self._blocked_a_script |= request.resource_type == "script" and self._blocks(request.url)
        noted = request.existing_response and request.existing_response.status >= 400
        # Aborted is what a refusal looks like, and any request that the page itself gave up.
        if "ERR_ABORTED" not in str(request.failure) and not noted:
            self._network(request.url, f"A request for {{}} failed ({request.failure}).")

    def _network(self, url: str, template: str) -> None:
        if self._blocks(url):
            self._blocked_any = True
        elif not (shown := without_query(url)).endswith("/favicon.ico"):
            self._recorder.note("network", template.format(shown[:200]), "minor")

    def _blocks(self, url: str) -> bool:
        return self._offline and origin_of(url) is not None and url not in self._build

    def _follows_from_a_block(self, text: str) -> bool:
        return self._blocked_any and bool(_FETCH_FAILED.search(text))

    async def _on_dialog(self, dialog: Dialog) -> None:
        self._recorder.dialog(dialog.type, dialog.message)
        with suppress(Error):
            await dialog.accept(dialog.default_value or "Ada")
