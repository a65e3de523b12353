"""Frames for a page: checked against their names, and made small enough that all of them fit."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from hashlib import sha256
from io import BytesIO
from typing import NamedTuple

from PIL import Image

from runtally.journal import Journal

BUDGET_BYTES = 14 << 20  # a third more as base64
_LARGEST_BYTES = 400 << 10
_LADDER = ((1280, 75), (960, 60), (640, 50), (400, 40), (240, 30), (120, 20))  # width, quality


class Picture(NamedTuple):
    media_type: str
    data: bytes


def pictures(journal: Journal, frames: Iterable[str]) -> dict[str, Picture | str]:
    """Each frame's picture, or in words why there is none."""
    names = list(dict.fromkeys(frames))
    allowance = min(BUDGET_BYTES // max(len(names), 1), _LARGEST_BYTES)
    with ThreadPoolExecutor() as pool:
        found = pool.map(partial(_picture, journal, allowance), names)
        return dict(zip(names, found, strict=True))


def _picture(journal: Journal, allowance: int, name: str) -> Picture | str:
    try:
        data = journal.evidence_path(name).read_bytes()
    except OSError:
        return "This frame is missing from the evidence folder."
    if sha256(data).hexdigest() != name.partition(".")[0]:
        return "This frame does not match its hash, so it is not shown."
    try:
        image = Image.open(BytesIO(data), formats=["PNG"])
        return Picture("image/png", data) if len(data) <= allowance else _shrunk(image, allowance)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return "This frame is not a picture that can be shown."


def _shrunk(image: Image.Image, allowance: int) -> Picture:
    image = image.convert("RGB")
    for width, quality in _LADDER:
        image.thumbnail((width, width))
        image.save(encoded := BytesIO(), "WEBP", quality=quality, method=1)
        if encoded.tell() <= allowance:
            break
    return Picture("image/webp", encoded.getvalue())
