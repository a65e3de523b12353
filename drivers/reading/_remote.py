"""A path in a store such as S3. Importing this needs the extra `cluster`.

A store's client has errors of its own, and takes some of them to mean that a file is absent. Here
only a file that is really absent gives an `OSError`. Any other failure stops the command, since it
says nothing about the journal: it must neither count as damage nor leave a stream out of a total.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader, RawIOBase
from typing import IO, Any, Self

from upath.extensions import ProxyUPath

from runtally.journal import RuntallyError

_REQUEST_BYTES = 4 << 20


class RemotePath(ProxyUPath):
    def exists(self, *, follow_symlinks: bool = True) -> bool:
        return self._type() is not None

    def is_dir(self) -> bool:
        return self._type() == "directory"

    def is_file(self) -> bool:
        return self._type() == "file"

    def stat(self, *, follow_symlinks: bool = True) -> Any:
        with self.asking():
            return super().stat()

    def iterdir(self) -> Iterator[Self]:
        with self.asking():
            return iter(list(super().iterdir()))

    def files_below(self) -> list[str]:
        """Their paths from here. A bucket gives a thousand for each request."""
        top = len(self.path.strip("/"))
        with self.asking():
            return [name.strip("/")[top:].lstrip("/") for name in self.fs.find(self.path)]

    def open(self, *_: Any, **__: Any) -> Any:
        """To read bytes. A store's own file finds lines slowly, and may fetch 50 MiB ahead."""
        with self.asking():
            file = self.fs.open(self.path, "rb", cache_type="none")
        return BufferedReader(_Download(self, file), _REQUEST_BYTES)

    @contextmanager
    def asking(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self)) from error
        except Exception as error:
            why = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
            raise RuntallyError(
                f"Cannot read {self} ({why}). Check that the store is up, and the credentials and "
                "endpoint on each machine that reads it.",
                code="store_failed",
            ) from None  # The client's own error may not survive the way back from a worker.

    def _type(self) -> str | None:
        with suppress(FileNotFoundError), self.asking():
            return str(self.fs.info(self.path)["type"])
        return None


class _Download(RawIOBase):
    def __init__(self, path: RemotePath, file: IO[bytes]) -> None:
        self._path, self._file = path, file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.tell()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self._path.asking():
            return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        with self._path.asking():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()
