"""The text of a file, in whichever encoding an editor, a shell or a spreadsheet saved it."""

import codecs
import gzip
import hashlib
import io
import json
import math
import re
import shutil
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from itertools import filterfalse, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple

from runtally.journal import BadInput

MAX_TEXT_BYTES = 16 << 20
MAX_LINE_CHARS = 4 << 20
# A byte that cannot be decoded becomes a lone surrogate, which no valid text holds.
BAD_BYTE = re.compile("[\udc80-\udcff]")
NOT_TEXT = "it has bytes that are not valid text"
STDIN = Path("-")
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_SAMPLE_LINES = 100


def read_text(path: Path) -> str:
    """A small file's text, with `\\n` for every line end. It may be a pipe."""
    with _reading(path), path.open("rb") as file:
        data = file.read(MAX_TEXT_BYTES + 1)
    return _decoded(path, data, _encoding(data, data.splitlines()))


class Scan(NamedTuple):
    sha256: str
    lines: int
    sample: list[bytes]  # The first lines that are not ASCII.


class InputFile:
    """A log or a statement, opened once. Bytes appended after that are left for the next time."""

    def __init__(self, path: Path, handle: BinaryIO) -> None:
        self.path, self.handle = path, handle
        self.size = handle.seek(0, io.SEEK_END)
        self.start = self._from_start().read(4096)

    @cached_property
    def scan(self) -> Scan:
        """A pass of its own, since the encoding and the hash are needed before the first row."""
        file, sha256, lines, sample = self._from_start(), hashlib.sha256(), 0, list[bytes]()
        while block := file.read(1 << 20) + file.readline(MAX_LINE_CHARS):
            sha256.update(block)
            lines += block.count(b"\n")
            if len(sample) < _SAMPLE_LINES and not block.isascii():
                # A live file may stop in the middle of a character, which shows nothing.
                whole = block.rstrip(bytes(range(128, 256)))
                sample += islice(filterfalse(bytes.isascii, whole.splitlines()), _SAMPLE_LINES)
        return Scan(sha256.hexdigest(), lines, sample)

    @cached_property
    def encoding(self) -> str:
        return _encoding(self.start, self.scan.sample)

    @cached_property
    def json_text(self) -> str | None:
        """The whole text, if it starts as a JSON object or list does."""
        start = self.start.decode(self.encoding, "replace").lstrip("\ufeff \t\r\n")
        if not start.startswith(("{", "[")):
            return None
        return _decoded(self.path, self._from_start().read(MAX_TEXT_BYTES + 1), self.encoding)

    def lines(self, limit: int = MAX_LINE_CHARS) -> Iterator[str]:
        """Each line with `\\n` for its end, and with a `BAD_BYTE` for what cannot be decoded."""
        with io.TextIOWrapper(self._from_start(), self.encoding, "runtally.mark") as text:
            while line := text.readline(limit + 1):
                if len(line) > limit:
                    raise BadInput(
                        f"{self.path} has a line over the limit, {limit >> 20} million characters."
                    )
                yield line.lstrip("\ufeff")

    def _from_start(self) -> BinaryIO:
        return io.BufferedReader(_Cursor(self), 1 << 16)


@contextmanager
def open_input(path: Path) -> Iterator[InputFile]:
    """A pipe or a compressed file goes to a temporary file, since readers look ahead."""
    with ExitStack() as stack:

        def copied(source: BinaryIO) -> InputFile:
            copy = stack.enter_context(TemporaryFile())
            shutil.copyfileobj(source, copy)
            return InputFile(path, copy)

        with _reading(path):
            handle = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb", 0))
            in_place = path != STDIN and handle.seekable()
            file = InputFile(path, handle) if in_place else copied(handle)
            if file.start.startswith((_GZIP, _ZSTD)):
                file = _unpacked(file, copied)
        yield file


def _unpacked(file: InputFile, copied: Callable[[Any], InputFile]) -> InputFile:
    import zstandard

    file.handle.seek(0)
    try:
        if file.start.startswith(_GZIP):
            return copied(gzip.open(file.handle))
        return copied(zstandard.ZstdDecompressor().stream_reader(file.handle))
    except (EOFError, zlib.error, gzip.BadGzipFile, zstandard.ZstdError) as error:
        raise BadInput(f"{file.path} cannot be unpacked: it is cut short or damaged.") from error


class _Cursor(io.RawIOBase):
    """A position of its own in the one handle, so that a reader can look ahead in mid-pass."""

    def __init__(self, file: InputFile) -> None:
        self._file, self._at = file, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _reading(self._file.path):
            self._file.handle.seek(self._at)
            data = self._file.handle.read(min(len(buffer), self._file.size - self._at))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def _encoding(start: bytes, lines: Iterable[bytes]) -> str:
    """Most of the text decides, so that one bad or ambiguous line costs only itself."""
    unicode = json.detect_encoding(start)
    sample = list(islice(filterfalse(bytes.isascii, lines), _SAMPLE_LINES))
    with suppress(UnicodeDecodeError):  # as nearly every file is, and a folder has thousands
        b"\n".join(sample).decode()
        return unicode
    from charset_normalizer import from_bytes

    # charset-normalizer takes some short texts for UTF-16 and some "€" for Windows-1252. So it is
    # asked only which of two encodings fit, and not which looks best.
    fitting = partial(
        from_bytes, cp_isolation=["utf_8", "cp1252"], threshold=math.inf, preemptive_behaviour=False
    )
    votes = Counter[str]()
    for line in sample:
        names = {match.encoding for match in fitting(line)}
        votes["utf_8" if "utf_8" in names else "".join(names)] += len(line)
    return "cp1252" if unicode == "utf-8" and votes["cp1252"] > votes["utf_8"] else unicode


def _decoded(path: Path, data: bytes, encoding: str) -> str:
    if len(data) > MAX_TEXT_BYTES:
        raise BadInput(f"{path} is over the limit of 16 MiB for this kind of file.")
    text = io.TextIOWrapper(io.BytesIO(data), encoding, "runtally.mark").read()
    if bad := BAD_BYTE.search(text):
        line = text.count("\n", 0, bad.start()) + 1
        raise BadInput(f"{path}, line {line}: {NOT_TEXT}. Save the file as UTF-8.")
    return text


def _mark(error: Any) -> tuple[str | bytes, int]:
    """Python's `surrogateescape`, which by itself raises for a cut or broken UTF-16 character."""
    if error.encoding == "utf-8":
        return codecs.lookup_error("surrogateescape")(error)
    return "\udcff", error.end


codecs.register_error("runtally.mark", _mark)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error
