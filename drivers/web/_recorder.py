"""Journalling what listeners report: in order, without repeats, and within stated caps."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable
from typing import Literal

from runtally.drivers.builds import BuildOrigins, host_of, origin_of, without_query
from runtally.journal import Append, events
from runtally.projections.play import gist

Via = Literal["navigate", "page", "window", "redirect"]

DOWNLOAD = "The game offered a download, which was not saved."

MAX_NOTES = 25  # from each source
MAX_NOTE_CHARS = 500
MAX_REFUSALS = 50
MAX_DIALOGS = 200
_MAX_COUNTED_HOSTS = 10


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
        self._queue: deque[events.Event] = deque()
        self._draining: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        self._closed = False
        self._noted: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._unlisted: Counter[tuple[str, Via]] = Counter()

    def note(
        self, source: events.NoteSource, text: str, severity: events.Severity | None = None
    ) -> None:
        # Scrubbed before it is cut, or half of a secret would stay.
        text = self._scrub(self._build.portable(text))[:MAX_NOTE_CHARS]
        said = gist(source, text) if source in ("console", "exception") else text
        if said not in self._noted and self._has_room(f"{source} notes", MAX_NOTES):
            self._noted.add(said)
            self.post(events.NoteAdded(text=text, source=source, severity=severity))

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

    def post(self, event: events.Event) -> None:
        if not (self._failure or self._closed):
            self._queue.append(event)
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
                await self._append(self._queue.popleft())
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
