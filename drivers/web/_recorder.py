"""What the page does by itself (errors, failed requests, dialogs, downloads), and journalling it.

Events are written in order, without repeats, and within stated caps.
"""

import asyncio
import re
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from playwright.async_api import ConsoleMessage, Dialog, Error, Page, Request, Response

from runtally.drivers.builds import BuildOrigins, host_of, origin_of, without_query
from runtally.drivers.web._stacks import Stacks
from runtally.journal import Append, events
from runtally.projections.play import gist

Via = Literal["navigate", "page", "window", "redirect"]

DOWNLOAD = "The game offered a download, which was not saved."

MAX_NOTES = 25  # from each source
MAX_NOTE_CHARS = 500
MAX_REFUSALS = 50
MAX_DIALOGS = 200
_MAX_COUNTED_HOSTS = 10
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
_PLACE = re.compile(r"^\s+at .*?(https?://[^\s?]+?)(?:\?\S*?)?(:\d+)(:\d+)\)?$", re.MULTILINE)


class Recorder:
    """Listeners cannot wait or raise, so their events queue here and `flush` does both.

    `details` is what a controller should hear of the current action. `responses` counts what the
    game did that leaves no trace on the page, such as a dialog.
    """

    def __init__(self, append: Append, build: BuildOrigins, scrub: Callable[[str], str]) -> None:
        self.details: dict[str, None] = {}
        self.responses = 0
        self.refusals = 0
        self._append = append
        self._build = build
        self._scrub = scrub
        self._stacks = Stacks(build)
        self._queue: deque[tuple[events.Event, str]] = deque()
        self._draining: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        self._closed = False
        self._noted: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._unlisted: Counter[tuple[str, Via]] = Counter()

    def note(
        self,
        source: events.NoteSource,
        text: str,
        severity: events.Severity | None = None,
        stack: str = "",
    ) -> None:
        """`stack` is an error's, as V8 writes it."""
        # Scrubbed before it is cut, or half of a secret would stay.
        text = self._scrub(self._build.portable(text))[:MAX_NOTE_CHARS]
        said = gist(source, text) if source in ("console", "exception") else text
        if place := _PLACE.search(stack):
            said += place[3]  # A minified bundle has every error on one line.
        if said not in self._noted and self._has_room(f"{source} notes", MAX_NOTES):
            self._noted.add(said)
            self.post(events.NoteAdded(text=text, source=source, severity=severity), stack)

    def refusal(self, url: str, via: Via) -> None:
        host = host_of(url)
        self.refusals += 1
        if self.refusals <= MAX_REFUSALS:
            shown = without_query(url)[:MAX_NOTE_CHARS] if origin_of(url) else None
            self.post(events.NavigationRefused(host=host, via=via, url=shown))
        else:
            fits = (host, via) in self._unlisted or len(self._unlisted) < _MAX_COUNTED_HOSTS
            self._unlisted[host if fits else "other hosts", via] += 1
        text = f"Leaving the game for {host} was refused."
        self.details[text] = None
        self.note("refusal", text, "minor")

    def dialog(self, kind: str, text: str) -> None:
        text = self._scrub(self._build.portable(text))[:MAX_NOTE_CHARS]
        if kind != "beforeunload":
            self.response(f'A dialog said "{text}", and was accepted.')
        if self._has_room("dialogs", MAX_DIALOGS):
            self.post(events.DialogAnswered(kind=kind, text=text, accepted=True))

    def response(self, text: str) -> None:
        self.responses += 1
        self.details[text] = None

    def undone(self, text: str) -> None:
        """The game did something reasonable that the driver does not follow."""
        self.response(text)
        self.note("driver", text)

    def post(self, event: events.Event, stack: str = "") -> None:
        if not (self._failure or self._closed):
            self._queue.append((event, stack))
            self._draining = self._draining or asyncio.create_task(self._drain())

    async def flush(self) -> None:
        """Wait until everything posted is durable. Raises what any earlier append raised."""
        self._post_counts()
        if self._draining:
            await asyncio.shield(self._draining)
        if self._failure:
            raise self._failure

    async def close(self) -> None:
        """Take no more: what a closing browser reports is not the game's doing."""
        self._post_counts()
        self._closed = True
        await self.flush()

    def _post_counts(self) -> None:
        for (host, via), count in self._unlisted.items():
            self.post(events.NavigationRefused(host=host, via=via, count=count))
        self._unlisted.clear()

    async def _drain(self) -> None:
        try:
            while self._queue:
                event, stack = self._queue.popleft()
                if stack and isinstance(event, events.NoteAdded):
                    event = await self._stacks.added_to(event, stack)
                await self._append(event)
        except Exception as error:
            self._failure = error
        finally:
            self._draining = None

    def _has_room(self, kind: str, most: int) -> bool:
        self._counts[kind] += 1
        if self._counts[kind] == most + 1:
            text = f"There were more than {most} {kind}; the rest are not listed."
            self.post(events.NoteAdded(text=text, source="driver"))
        return self._counts[kind] <= most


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
            self._network(f"http{socket[1]}", "A WebSocket to {} failed.")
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
        place = _PLACE.search(stack)
        where = f" (at {place[1]}{place[2]})" if place else ""
        self._recorder.note("exception", f"Uncaught {what}{where}", "major", stack)

    def _on_response(self, response: Response) -> None:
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
            self._network(request.url, f"A request for {{}} failed ({request.failure}).")

    def _network(self, url: str, template: str) -> None:
        if self._blocks(url):
            self._blocked_any = True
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
