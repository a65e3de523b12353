"""A journal folder: its streams, its evidence and the secrets that must stay out of both."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from runtally.journal._disk import Disk
from runtally.journal._durable import make_folders, write_file
from runtally.journal._errors import BadInput, DamagedJournal, WriteFailed
from runtally.journal._layout import file_label, files_of, stream_names
from runtally.journal._reader import Entry, Head, scan
from runtally.journal._scrub import KEY_VARIABLES, Scrubber
from runtally.journal._writer import Writer
from runtally.journal.events import Event

if TYPE_CHECKING:
    from runtally.journal._async_writer import AsyncWriter


class Journal:
    """A folder of streams. Nothing is created until something is written.

    `secrets` are kept out of every event, and so are the provider keys in `environ`, which is the
    process's own environment by default.
    """

    _disk = Disk()

    def __init__(
        self,
        root: str | os.PathLike[str],
        *,
        secrets: Iterable[str] = (),
        environ: Mapping[str, str] | None = None,
    ) -> None:
        self.root = Path(root).absolute()
        environ = os.environ if environ is None else environ
        secrets = [secrets] if isinstance(secrets, str) else secrets
        self._scrubber = Scrubber([*secrets, *(environ.get(name, "") for name in KEY_VARIABLES)])

    def add_secret(self, value: str) -> None:
        """Keep a value of four characters or more out of all later events."""
        self._scrubber.learn(value)

    def scrub(self, text: str) -> str:
        """The text as an event would store it."""
        return self._scrubber.text(text)

    def writer(self, stream: str) -> Writer:
        if self._scrubber.name(stream) != stream:
            raise BadInput("A stream's name cannot hold a secret. Choose another name.")
        return Writer(self.root, stream, self.path(stream), self._scrubber, self._disk)

    def async_writer(self, stream: str) -> "AsyncWriter":
        from runtally.journal._async_writer import AsyncWriter  # asyncio is slow to import

        return AsyncWriter(partial(self.writer, stream))

    def read(self, stream: str) -> Iterator[Event]:
        """The stream's events, verified. Raises `DamagedJournal` on reaching damage."""
        for entry in self.scan(stream):
            if isinstance(entry, Event):
                yield entry
            elif entry.is_damage:
                raise DamagedJournal(f"{entry}. Run `runtally verify` to see every problem.")

    def scan(self, stream: str) -> Iterator[Entry]:
        """Every event that verifies and every `Problem`, in the order of the file."""
        return scan_file(self.path(stream), stream, disk=self._disk)

    def streams(self, kind: str | None = None) -> list[str]:
        """The names of all streams, or of those in one folder such as `runs`, sorted."""
        return stream_names(self._disk, self.root, kind)

    def path(self, stream: str) -> Path:
        """The file that holds the stream now: after a salvage, that is the copy."""
        return files_of(self._disk, self.root, stream)[-1]

    def keep_evidence(self, data: bytes, suffix: str) -> str:
        """Store a frame or a video durably, and give the name by which an event may cite it."""
        path = self.evidence_path(f"{sha256(data).hexdigest()}.{suffix}")
        try:
            make_folders(self._disk, self.root, path.parent)
            write_file(self._disk, path, [data])
        except OSError as error:
            raise WriteFailed(f"Cannot write in {path.parent}: {error.strerror}.") from error
        return path.name

    def evidence_path(self, name: str) -> Path:
        return self.root / "evidence" / Path(name).name


def scan_file(
    path: Path,
    stream: str,
    head: Head | None = None,
    *,
    check_name: bool = True,
    disk: Disk = Journal._disk,
) -> Iterator[Entry]:
    try:
        with disk.read(path) as file:
            label = file_label(path, stream)
            yield from scan(file, stream, head or Head(), check_name=check_name, label=label)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", code="unreadable") from error
