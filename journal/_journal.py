"""A journal folder: its streams, its other files, and the secrets that must stay out of both."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import copy
from functools import partial
from hashlib import file_digest, sha256
from io import BufferedIOBase
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self, cast

from runtally.journal._disk import Disk, locked_and_synced, make_folders, write_file
from runtally.journal._errors import BadInput, Conflict, DamagedJournal, WriteFailed
from runtally.journal._layout import file_label, files_of, is_copy, is_stream_name, stream_names
from runtally.journal._line import GENESIS
from runtally.journal._reader import Entry, Head, Problem, scan
from runtally.journal._scrub import Scrubber, keys_in
from runtally.journal._writer import E, Writer
from runtally.journal.events import Event, StreamHead

if TYPE_CHECKING:
    from runtally.journal._async_writer import AsyncWriter


class Journal:
    """A folder of streams. Nothing is created until something is written.

    `secrets` are kept out of every event, and so are the API keys in `environ`, which is the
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
        self._scrubber = Scrubber([*secrets, *keys_in(environ)])

    def add_secret(self, value: str, *, in_names: bool = True) -> None:
        """Keep a value of four characters or more out of all later events.

        Turn `in_names` off for a value that a game chose. It could be the name of the model that
        plays, and a call with no model has no price.
        """
        self._scrubber.learn(value, in_names)

    def scrub(self, text: str) -> str:
        """The text as an event would store it."""
        return self._scrubber.text(text)

    def scrub_event(self, event: E) -> E:
        """The event with its text as it would be stored."""
        return self._scrubber.struct(event)

    def for_one_run(self) -> Self:
        """The same journal with its own copy of the secrets. Later additions are not shared."""
        copied = copy(self)
        copied._scrubber = self._scrubber.copy()
        return copied

    def writer(self, stream: str) -> Writer:
        return self.writer_from(stream, None)

    def writer_from(self, stream: str, verified: Head | None) -> Writer:
        """`verified` must have been read from the disk itself, after `settle`, or written by us."""
        if self._scrubber.name(stream) != stream:
            raise BadInput("A stream's name cannot hold a secret. Choose another name.")
        return Writer(self.root, stream, self.path(stream), self._scrubber, self._disk, verified)

    def async_writer(self, stream: str) -> "AsyncWriter":
        from runtally.journal._async_writer import AsyncWriter

        return AsyncWriter(partial(self.writer, stream))

    def read(self, stream: str) -> Iterator[Event]:
        """The stream's events, verified. Raises `DamagedJournal` on reaching damage."""
        for entry in self.scan(stream):
            if isinstance(entry, Event):
                yield entry
            elif entry.is_damage:
                raise _damaged(entry)

    def scan(self, stream: str) -> Iterator[Entry]:
        """Every event that verifies and every `Problem`, in the order of the file."""
        return scan_file(self.path(stream), stream, disk=self._disk)

    def head(self, stream: str) -> StreamHead:
        """The stream's last durable event. Raises `DamagedJournal` for damage up to there."""
        path, head, seq, digest = self.path(stream), Head(), 0, GENESIS
        # A reader can see lines that are not synced yet, and a crash may honestly lose those.
        with _reading(path), locked_and_synced(self._disk, path) as synced_bytes:
            pass
        for entry in scan_file(path, stream, head, disk=self._disk):
            if isinstance(entry, Problem) and entry.is_damage:
                raise _damaged(entry)
            if head.offset > synced_bytes:
                break
            seq, digest = head.seq, head.hash
        return StreamHead(stream=stream, seq=seq, hash=digest.decode())

    def settle(self, stream: str, offset: int) -> int:
        """Sync the stream, and make reads from `offset` on come from the disk. Gives its size."""
        path = self.path(stream)
        with _reading(path), locked_and_synced(self._disk, path, offset) as size:
            return size

    def streams(self, kind: str | None = None) -> list[str]:
        """The names of all streams, or of those in one folder such as `runs`, sorted."""
        return stream_names(self._disk, self.root, kind)

    def path(self, stream: str) -> Path:
        """The file that holds the stream now: after a salvage, that is the copy."""
        return self.files(stream)[-1]

    def files(self, stream: str) -> list[Path]:
        """The stream's first file, which may not exist, and then each salvaged copy."""
        return files_of(self._disk, self.root, stream)

    def keep_evidence(self, data: bytes, suffix: str) -> str:
        """Store a frame or a video durably, and give the name by which an event may cite it."""
        path = self.evidence_path(f"{sha256(data).hexdigest()}.{suffix}")
        return self.store_file(path, [data]).name

    def evidence_path(self, name: str) -> Path:
        return self.root / "evidence" / Path(name).name

    def store_file(self, place: str | Path, pieces: Iterable[bytes]) -> Path:
        """Put a file in the journal's folder durably, whole or not at all."""
        path = self.root / place
        with _writing(path):
            make_folders(self._disk, self.root, path.parent)
            write_file(self._disk, path, pieces)
        return path

    def remove(self, stream: str, size: int) -> None:
        """For archiving. A stream that is no longer of that size has gained events, and stays."""
        files = self.files(stream)
        with _writing(files[-1]), locked_and_synced(self._disk, files[-1]) as found:
            for path in files if found == size else ():
                with suppress(FileNotFoundError):
                    self._disk.remove(path)

    def touch(self, path: Path) -> None:
        """Make a file for a library to use, so that it has the journal's owner and group."""
        make_folders(self._disk, self.root, path.parent)
        self._disk.close(self._disk.open(path))

    def file_sha256(self, path: Path) -> str:
        with self._disk.read(path) as file:
            return file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()

    @contextmanager
    def lock(
        self,
        place: str,
        busy: Exception | None = None,
        wait_s: float = -1,
        *,
        on_wait: Callable[[], object] | None = None,
    ) -> Iterator[None]:
        """Hold the lock file at `place` against other processes. It is freed if we die.

        `busy` is raised if the lock is still taken after `wait_s`. By default the wait has no end.
        `on_wait` is called if there is any wait.
        """
        from filelock import FileLock, Timeout  # Here, since it is slow to import.

        path = self.root / place
        lock = FileLock(path)
        with _writing(path):
            self.touch(path)
            try:
                with suppress(Timeout):
                    lock.acquire(blocking=False)
                if not lock.is_locked:
                    if on_wait:
                        on_wait()
                    lock.acquire(wait_s, poll_interval=0.02)
            except Timeout:
                raise busy or Conflict(f"Another process holds {path}. Try again later.") from None
        try:
            yield
        finally:
            lock.release()


def scan_file(
    path: Path,
    stream: str,
    head: Head | None = None,
    *,
    check_name: bool = True,
    disk: Disk = Journal._disk,
) -> Iterator[Entry]:
    """As `Journal.scan`, for a file anywhere. It starts at `head`, and advances it."""
    with open_file(path, disk) as file:
        label = file_label(path, stream)
        yield from scan(file, stream, head or Head(), check_name=check_name, label=label)


@contextmanager
def open_file(path: Path, disk: Disk) -> Iterator[IO[bytes]]:
    with _reading(path), disk.read(path) as file:
        yield file


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", code="unreadable") from error


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteFailed(
            f"Cannot write {path}: {error.strerror}. Check the folder's permissions and free space."
        ) from error


def _damaged(problem: Problem) -> DamagedJournal:
    return DamagedJournal(f"{problem}. Run `runtally verify` to see every problem.")


class RemoteDisk(Disk):
    """The calls that reading needs, for a universal-pathlib path."""

    def read(self, path: Path) -> IO[bytes]:
        return path.open("rb")

    def exists(self, path: Path | str) -> bool:
        return cast(Path, path).exists()

    def list_folder(self, path: Path) -> list[str]:
        return [entry.name for entry in path.iterdir()]


class RemoteJournal(Journal):
    """A read-only journal at an fsspec URL, such as a copy in a bucket."""

    _disk = RemoteDisk()

    def __init__(self, root: Path) -> None:
        super().__init__("", environ={})
        self.root = root
        self._salvaged: dict[str, bool] = {}

    def streams(self, kind: str | None = None) -> list[str]:
        root: Any = self.root
        files = [Path(name) for name in root.files_below() if name.endswith(".jsonl")]
        self._salvaged = {file.as_posix()[:-6]: False for file in files} | {
            file.parent.as_posix().rpartition("+")[0]: True for file in files if is_copy(file)
        }
        prefix = f"{kind}/" if kind else ""
        return sorted(n for n in self._salvaged if is_stream_name(n) and n.startswith(prefix))

    def files(self, stream: str) -> list[Path]:
        if self._salvaged.get(stream, True):
            return super().files(stream)
        return [self.root / f"{stream}.jsonl"]  # The listing saves two requests for each stream.
