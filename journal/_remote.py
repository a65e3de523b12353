"""A journal at an fsspec URL, such as a copy in a bucket. It can be read, and never written."""

from pathlib import Path
from typing import IO, Any, cast

from runtally.journal._disk import Disk
from runtally.journal._journal import Journal
from runtally.journal._layout import is_copy, is_stream_name


class RemoteDisk(Disk):
    """The calls that reading needs, for a path of universal-pathlib's."""

    def read(self, path: Path) -> IO[bytes]:
        return path.open("rb")

    def exists(self, path: Path | str) -> bool:
        return cast(Path, path).exists()

    def list_folder(self, path: Path) -> list[str]:
        return [entry.name for entry in path.iterdir()]


class RemoteJournal(Journal):
    _disk = RemoteDisk()

    def __init__(self, root: Path) -> None:
        super().__init__("", environ={})
        self.root = root

    def streams(self, kind: str | None = None) -> list[str]:
        root: Any = self.root
        top = root.path.strip("/")
        files = (Path(name.strip("/")).relative_to(top) for name in root.fs.find(root.path))
        names = {
            file.parent.as_posix().rpartition("+")[0] if is_copy(file) else file.as_posix()[:-6]
            for file in files
            if file.suffix == ".jsonl"
        }
        return sorted(
            n for n in names if is_stream_name(n) and n.startswith(f"{kind}/" if kind else "")
        )
