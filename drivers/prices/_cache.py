"""The catalogue's answers, kept between commands, since loading it takes far longer than they do.

Each answer is a small JSON file, in a folder that is named for the data and the code that gave it.
Deleting any of them changes no price.
"""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from runtally.drivers.prices._listed import units_from
from runtally.drivers.system import code_stamps, file_stamp, saved_prices
from runtally.journal import Disk, write_file

MAX_ANSWERS = 2000
_KEPT_S = 30 * 86400
_CODE = ("genai_prices", "runtally.drivers.prices", "runtally.projections.providers")

T = TypeVar("T")


def version() -> str:
    """It changes with `runtally prices update`, and with an upgrade of either package."""
    return sha256(repr((code_stamps(_CODE), file_stamp(saved_prices()))).encode()).hexdigest()[:32]


def remembered(question: object, kind: Any, work: Callable[[], T]) -> T:
    """What `work` gives, which is a `kind`."""
    before = version()
    name = sha256(ascii(question).encode()).hexdigest()[:32]
    path = saved_prices().with_name("price-cache") / before / name
    answer: T
    with suppress(OSError, ValueError), open(path, "rb") as file:
        status = os.fstat(file.fileno())
        if status.st_uid == os.geteuid() and not status.st_mode & 0o022:  # Nobody else wrote it.
            answer = msgspec.json.decode(file.read(), type=kind, dec_hook=units_from)
            return answer
    answer = work()
    if version() == before:
        with suppress(OSError):
            _keep(path, msgspec.json.encode(answer, enc_hook=vars))
    return answer


def _keep(path: Path, data: bytes) -> None:
    if not path.parent.is_dir():
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        # Not all of them, since another installation may be using its own.
        for other in path.parent.parent.iterdir():
            if other.stat().st_mtime < time.time() - _KEPT_S:
                shutil.rmtree(other, ignore_errors=True)
    if len(os.listdir(path.parent)) < MAX_ANSWERS:
        write_file(Disk(), path, [data])
