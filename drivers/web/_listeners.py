"""Hearing what the page does by itself, and telling the game's faults from what we caused."""

import re
from contextlib import suppress

from playwright.async_api import ConsoleMessage, Dialog, Error, Page, Request, Response

from runtally.drivers.builds import BuildOrigins, Origin, origin_of, without_query
from runtally.drivers.web._recorder import DOWNLOAD, PLACE, Recorder

# Chromium's own console lines about a request, which has a note already.
_ECHO = re.compile(
    r"Failed to load resource|Access to .* has been blocked by CORS|A bad HTTP response code"
    r"|Refused to (apply style|execute script) from .* MIME type|Failed to launch '"
)
_SOCKET = re.compile(r"WebSocket connection to 'ws(s?://[^']*)' failed")
_FETCH_FAILED = re.compile(r"Failed to fetch|NetworkError")
_NO_ANSWER = re.compile(
    r'"<!DOCTYPE "\.* is not valid JSON|\b501\b|Not Implemented|Unsupported method'
)
# The game's clock outruns its sound, so it stops sounds that have not yet begun.
_SOUND_CUT_SHORT = "The play() request was interrupted"
# Many games count their visitors. Blocking such a script explains only the names that it defines.
_TRACKER = re.compile(r"/((analytics|ga|gtm|adsbygoogle|matomo|piwik)\.js|gtag/js)$")
_TRACKER_NAME = re.compile(
    r"(_?ga[qt]?|gtag|dataLayer|_paq|(adsby|analytics|google|matomo|piwik)\w*) ", re.IGNORECASE
)
# The second is how the proxy of --offline passes on the first.
_NO_SERVER = re.compile(r"ERR_CONNECTION_REFUSED|ERR_SOCKS_CONNECTION_FAILED")
_SERVER_GONE = "The game's server went down during play."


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
        self._blocked_any = self._unanswered = False
        self._blocked_scripts: set[str] = set()
        # The build has every name for loopback, and its server may listen on only one.
        self._answering: set[Origin | None] = set()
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
        if message.type != "error" or self._is_our_doing(text):
            return
        if not message.args and (socket := _SOCKET.match(text)):
            self._network(f"http{socket[1]}", "A WebSocket to {} failed.", text)
        elif "ClockController" in text and not message.location["url"]:
            # A held clock runs the timers itself, and logs what they throw.
            self._uncaught(text.partition("\n")[0], text)
        elif message.args or not _ECHO.match(text):
            self._recorder.note("console", text.partition("\n    at ")[0], "minor")

    def _on_exception(self, error: Error) -> None:
        if error.name == "ReferenceError" and self._lacks_a_script(error.message):
            self._recorder.note(
                "driver", f"{error.message}, after a script was blocked as offline."
            )
        elif not self._is_our_doing(error.message):
            self._uncaught(": ".join(filter(None, [error.name, error.message])), error.stack or "")

    def _uncaught(self, what: str, stack: str) -> None:
        place = PLACE.search(stack)
        where = f" (at {place[1]}{place[2]})" if place else ""
        self._recorder.note("exception", f"Uncaught {what}{where}", "major", stack)

    def _on_response(self, response: Response) -> None:
        if response.url in self._build:
            self._answering.add(origin_of(response.url))
        if response.request.is_navigation_request():
            self.document_status = response.status
        if response.status == 501 and self._build.served and response.url in self._build:
            self._unanswered = True
            text = f"A request for {without_query(response.url)[:200]} needs the game's own server."
            self._recorder.note("driver", text)
        elif response.status >= 400:
            self._network(response.url, f"A request for {{}} got status {response.status}.")

    def _on_failure(self, request: Request) -> None:
        self.requests.discard(request)
        if request.resource_type == "script" and self._blocks(request.url):
            self._blocked_scripts.add(without_query(request.url))
        noted = request.existing_response and request.existing_response.status >= 400
        # Aborted is what a refusal looks like, and any request that the page itself gave up.
        if "ERR_ABORTED" not in str(request.failure) and not noted:
            why = str(request.failure)
            self._network(request.url, f"A request for {{}} failed ({why}).", why)

    def _network(self, url: str, template: str, why: str = "") -> None:
        if self._blocks(url):
            self._blocked_any = True
        elif origin_of(url) in self._answering and _NO_SERVER.search(why):
            self._recorder.note("page", _SERVER_GONE, "blocker")
        elif not (shown := without_query(url)).endswith("/favicon.ico"):
            self._recorder.note("network", template.format(shown[:200]), "minor")

    def _blocks(self, url: str) -> bool:
        return self._offline and origin_of(url) is not None and url not in self._build

    def _lacks_a_script(self, message: str) -> bool:
        """Whether a blocked script may be what defines the name that `message` misses."""
        scripts = self._blocked_scripts
        return any(_TRACKER_NAME.match(message) or not _TRACKER.search(url) for url in scripts)

    def _is_our_doing(self, text: str) -> bool:
        """Whether an error comes of how the game is run here."""
        return bool(
            (self._blocked_any and _FETCH_FAILED.search(text))
            or (self._unanswered and _NO_ANSWER.search(text))
            or _SOUND_CUT_SHORT in text
        )

    async def _on_dialog(self, dialog: Dialog) -> None:
        self._recorder.dialog(dialog.type, dialog.message)
        with suppress(Error):
            await dialog.accept(dialog.default_value or "Ada")
