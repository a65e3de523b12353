"""What client and host share: the token, the routes' root, the JSON bodies and a lock."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from msgspec import Struct

from runtally.journal import BadInput, Entry, Journal, Refused, WriteFailed, events
from runtally.projections.wallet import ArchiveLimits

TOKEN_VARIABLE = "RUNTALLY_HOST_TOKEN"
ROOT = "/api/v1/games/{game}/playtest"
# A client that sends this header gets streams as written, and not in the terms of release 0.1.
AS_WRITTEN = "x-runtally-as-written"


class Profile(Struct, frozen=True):
    """A kind of build that a host takes."""

    name: events.Word
    hold_cents: events.Cents
    limits: ArchiveLimits


class Capabilities(Struct, frozen=True):
    host_id: events.Id
    profiles: list[Profile]
    controllers: list[events.Word]
    max_steps: int


class Builds(Struct, frozen=True):
    builds: list[events.BuildState]


class Plays(Struct, frozen=True):
    job_id: events.Id
    runs: tuple[events.PlayState, ...]


class PaymentKey(Struct, frozen=True):
    key: events.Word


class Resolution(Struct, frozen=True):
    """What became of a key. `void` promises that it was not charged and never will be."""

    key: events.Word
    void: bool
    admission: events.AdmissionState | None = None
    build: events.BuildState | None = None


class Manifest(Struct, frozen=True):
    """The streams of a settled job."""

    job_id: events.Id
    report_id: events.Id
    heads: tuple[events.StreamHead, ...]


class ErrorDetail(Struct, frozen=True, omit_defaults=True):
    code: events.Word
    message: str = ""
    top_up_cents: events.Cents | None = None


class ErrorBody(Struct, frozen=True):
    error: ErrorDetail


def evidence_of(entry: Entry) -> str | None:
    """The file that goes with this entry in a download."""
    if isinstance(entry, events.ScreenObserved):
        return entry.frame
    return entry.video if isinstance(entry, events.VideoRecorded) else None


def read_token(environ: Mapping[str, str]) -> str:
    token = environ.get(TOKEN_VARIABLE, "").strip()
    if not token:
        raise Refused(
            f"{TOKEN_VARIABLE} is not set. "
            "A host needs a long random secret, and a client the token that its operator gave.",
            code="requirement_missing",
        )
    if not (token.isascii() and token.isprintable()):
        raise BadInput(f"{TOKEN_VARIABLE} must be printable ASCII. Set it again.")
    return token


@contextmanager
def money_lock(journal: Journal, place: str, busy: Exception, wait_s: float) -> Iterator[None]:
    """As `Journal.lock`, but a journal that cannot be written is a refusal: nothing was spent."""
    with ExitStack() as stack:
        try:
            stack.enter_context(journal.lock(place, busy, wait_s))
        except WriteFailed as error:
            raise Refused(f"No money moved. {error}", code=error.code) from error
        yield


def check_game(game: str) -> str:
    if not events.is_id(game):
        raise BadInput(
            f"{game!r} cannot name a game. Use up to 100 ASCII letters, digits, "
            "dots, dashes and underscores."
        )
    return game
