"""Reading a response as it passes, for the events that may be stored about it. No I/O is here."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from runtally.drivers.usage import Meter
from runtally.journal import Scrubber
from runtally.journal.events import DispatchEnded, DispatchMetered, Event, Outcome
from runtally.projections.providers import Api

E = TypeVar("E", bound=Event)
Decoder = Callable[[bytes], Iterable[bytes]]


class ResponseReader:
    """It never raises, and its events hold none of `keys` and none of the provider's prose."""

    def __init__(
        self, dispatch_id: str, api: Api | None, region: str | None = None, keys: Sequence[str] = ()
    ) -> None:
        self._meter = Meter(dispatch_id, api or "chat_completions", region=region)
        self._readable, self._keys = api is not None, keys
        self._decode: Decoder | None = None

    @property
    def done(self) -> bool:
        """Whether the answer has said that nothing follows."""
        return self._meter.reading.done

    def open(self, status: int, headers: Mapping[str, str], decode: Decoder | None) -> None:
        self._meter.open(status, headers)
        self._decode = decode

    def feed(self, chunk: bytes) -> DispatchMetered | None:
        """Take raw bytes of the body. Gives an event when they hold usage worth journalling."""
        metered = None
        try:
            if self._readable:
                for piece in self._decode(chunk) if self._decode else (chunk,):
                    metered = self._meter.feed(piece) or metered
        except Exception:  # The caller's own decoder will meet the same bytes, and say so.
            self._readable = False
        return without(self._keys, metered) if metered and not self.done else None

    def end(self, failure: Outcome | None = None, error: str | None = None) -> DispatchEnded:
        ended, reading = self._meter.end(failure, error), self._meter.reading
        if reading.error:  # A provider's message may quote the prompt.
            ended = replace(ended, error=reading.error_code)
        return without(self._keys, ended)


def without(keys: Sequence[str], event: E) -> E:
    """A key is kept out of its own call's events, and so need not be remembered afterwards."""
    return Scrubber(keys).struct(event) if any(key in repr(event) for key in keys) else event


def decoder(library: Any, encoding: str | None) -> Decoder | None:
    """A copy of httpx's or httpx2's own decoder, so that we can read whatever its callers can."""
    if not encoding:
        return None
    inner = None

    def decode(chunk: bytes) -> Iterator[bytes]:
        nonlocal inner
        if inner is None:  # Made here, where a failure costs only the measurement.
            copied = library.Response(200, headers={"content-encoding": encoding}, content=iter(()))
            inner = copied._get_content_decoder()
        decoded = inner.decode(chunk)
        yield from [decoded] if isinstance(decoded, bytes) else decoded

    return decode
