"""One event as one hash-chained line, and back. Bytes in, bytes out: no I/O lives here."""

import operator
from datetime import datetime
from functools import reduce
from hashlib import sha256

import msgspec
from msgspec.structs import force_setattr, replace

from runtally.journal import events
from runtally.journal._errors import BadInput
from runtally.journal._scrub import Scrubber
from runtally.journal.events import UNSTAMPED, Event, Instant, UnknownEvent

FORMAT = 1
GENESIS = b"0" * 64
MAX_LINE_BYTES = 1 << 20
HASH_KEY = b'"hash":"'
SEAL_BYTES = 66  # what follows HASH_KEY: 64 hex digits, a quote and a brace
_STAMP_BYTES = 140  # room for seq, at and the hash

EVENT_TYPES: tuple[type[Event], ...] = tuple(
    kind
    for kind in vars(events).values()
    if isinstance(kind, type) and issubclass(kind, Event) and kind not in (Event, UnknownEvent)
)

_encode = msgspec.json.Encoder().encode
decode_known = msgspec.json.Decoder(reduce(operator.or_, EVENT_TYPES)).decode


class _Envelope(msgspec.Struct):
    type: str
    seq: int
    at: Instant


class Draft(msgspec.Struct, frozen=True, gc=False):
    """An event that is scrubbed, checked and encoded, and lacks only its place in the chain."""

    event: Event
    opening: bytes
    fields: bytes
    at: datetime | None = None  # for an event that happened in another journal


def draft(event: Event, scrubber: Scrubber) -> Draft:
    try:
        if event.seq or event.at is not UNSTAMPED:
            event = replace(event, seq=0, at=UNSTAMPED)
        # msgspec checks types only when it decodes, and a bad line would be there for good.
        checked: Event = decode_known(_encode(scrubber.struct(event)))
        encoded = _encode(checked)  # Money that was given as a float is now a decimal string.
        if encoded.find(b'NaN"') > 0 or encoded.find(b'Infinity"') > 0:  # `in` is slower.
            scrubber.struct(checked)  # An amount that was given as text is only now a number.
    except (AttributeError, ValueError, TypeError, RecursionError, msgspec.MsgspecError) as error:
        why = scrubber.text(str(error))  # It may quote the value.
        raise BadInput(f"This {type(event).__name__} cannot be journalled: {why}.") from None
    if not encoded.isascii():
        # Legal in JSON, but some readers end a line at them.
        for separator in "\x85\u2028\u2029":
            encoded = encoded.replace(separator.encode(), b"\\u%04x" % ord(separator))
    if len(encoded) + _STAMP_BYTES > MAX_LINE_BYTES:
        raise BadInput(f"This {event.type} is over the limit of 1 MiB for one event.")
    split = encoded.index(b'"', len(b'{"type":"')) + 1
    return Draft(checked, encoded[:split], encoded[split:-1])


def seal(draft: Draft, seq: int, at: datetime, previous: bytes) -> tuple[bytes, bytes]:
    """Stamp the draft's event, and give its line and that line's hash."""
    force_setattr(draft.event, "seq", seq)
    force_setattr(draft.event, "at", at)
    body = b'%b,"seq":%d,"at":%b%b,%b' % (draft.opening, seq, _encode(at), draft.fields, HASH_KEY)
    return chain(previous, body)


def chain(previous: bytes, body: bytes) -> tuple[bytes, bytes]:
    """The line that puts `body` after the hash `previous`, and that line's hash."""
    digest = link(previous, body)
    return b'%b%b"}\n' % (body, digest), digest


def link(previous: bytes, body: bytes) -> bytes:
    return sha256(previous + body).hexdigest().encode()


def decode(line: bytes) -> Event | None:
    """The event on a line, or None if the line is not exactly one event."""
    try:
        try:
            event: Event = decode_known(line)
        except msgspec.ValidationError:
            envelope = msgspec.json.decode(line, type=_Envelope)
            return UnknownEvent(seq=envelope.seq, at=envelope.at, stored_type=envelope.type)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None
    return event
