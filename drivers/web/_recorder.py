"""Journalling what the page does by itself: in order, without repeats, and within stated caps."""

import asyncio
import re
from collections import Counter, deque
from collections.abc import Callable
from typing import Literal

from runtally.drivers.builds import BuildOrigins, host_of, origin_of, without_query
from runtally.drivers.games import MAX_NOTES, Quota
from runtally.drivers.web._stacks import Stacks
from runtally.journal import Append, events
from runtally.projections.play import gist

Via = Literal["navigate", "page", "window", "redirect"]

DOWNLOAD = "The game offered a download, which was not saved."

MAX_NOTE_CHARS = 500
MAX_REFUSALS = 50
MAX_DIALOGS = 200
_MAX_COUNTED_HOSTS = 10
PLACE = re.compile(r"^\s+at .*?(https?://[^\s?]+?)(?:\?\S*?)?(:\d+)(:\d+)\)?$", re.MULTILINE)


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
        self._quota = Quota()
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
        if place := PLACE.search(stack):
            said += place[3]  # A minified bundle has every error on one line.
        if said in self._noted:
            return
        note = events.NoteAdded(text=text, source=source, severity=severity)
        if admitted := self._quota.admit(note, f"{source} notes", MAX_NOTES):
            self._noted.add(said)
            self.post(admitted, stack if admitted is note else "")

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
        answered = events.DialogAnswered(kind=kind, text=text, accepted=True)
        if admitted := self._quota.admit(answered, "dialogs", MAX_DIALOGS):
            self.post(admitted)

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
