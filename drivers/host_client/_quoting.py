"""Getting a quote that can be trusted: from the host, or from a file saved earlier."""

from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from runtally.drivers.files import read_text
from runtally.drivers.host_api import Builds
from runtally.drivers.host_client._host import Host
from runtally.journal import BadInput, Refused
from runtally.journal.events import BuildState, HostQuote, Order
from runtally.projections.admissions import flaw


class Offer(Struct, frozen=True):
    """A quote as it is saved. The digest shows an edit; it is not a signature."""

    schema: Literal["runtally-quote/v1"]
    host: str
    subject: str
    quote: HostQuote
    digest: str


def ask_for_quote(
    host: Host, build_id: str | None, controllers: Sequence[str], steps: int, record_video: bool
) -> Offer:
    build = _build(host, build_id)
    order = Order(
        build_id=build.build_id,
        controllers=tuple(dict.fromkeys(controllers)),
        steps=steps,
        record_video=record_video,
    )
    quote = host.post("hosted/quotes", order, HostQuote)
    _check(quote, host, None if quote.order == order else "it is not for what was asked")
    offer = Offer("runtally-quote/v1", host.url, build.name, quote, "")
    return replace(offer, digest=_digest(offer))


def read_offer(path: Path) -> Offer:
    try:
        offer = msgspec.json.decode(read_text(path), type=Offer)
    except (msgspec.DecodeError, RecursionError) as error:
        raise BadInput(
            f"{path} is not a saved quote ({error}). Save one with `runtally hosted quote --out`."
        ) from error
    if offer.digest != _digest(offer):
        raise _unusable("it was changed after it was saved")
    return offer


def check_saved(offer: Offer, host: Host) -> None:
    expired = offer.quote.expires_at <= datetime.now(UTC)
    _check(offer.quote, host, "it has expired" if expired else None)


def _check(quote: HostQuote, host: Host, problem: str | None) -> None:
    if why := flaw(quote) or problem:
        raise _unusable(why)
    if (quote.game, quote.host_id) != (host.game, host.capabilities.host_id):
        raise _unusable("it is for another host or game")


def _unusable(why: str) -> Refused:
    return Refused(
        f"The quote cannot be used: {why}. Nothing was charged; ask for a new one.",
        code="bad_quote",
    )


def _digest(offer: Offer) -> str:
    return sha256(msgspec.json.encode(replace(offer, digest=""))).hexdigest()


def _build(host: Host, wanted: str | None) -> BuildState:
    builds, now = host.get("hosted/builds", Builds).builds, datetime.now(UTC)
    if wanted is None:
        matching = [build for build in builds if build.state == "ready" and build.expires_at > now]
    else:
        matching = [build for build in builds if build.build_id == wanted]
    if not matching:
        missing = f"build {wanted}" if wanted else "ready build"
        raise Refused(
            f"{host.game} has no {missing} at {host.url}. "
            "Nothing was charged; send one with `runtally build upload`.",
            code="not_found",
        )
    return matching[-1]  # By the order of upload, since the host's clock may have stepped back.
