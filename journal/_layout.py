"""The names of streams, and the files that hold them.

A stream's name is its kind and an id, as in `runs/20260621-120000-1f`. It starts in `NAME.jsonl`.
Each salvage adds a copy, `NAME+salvaged/1.jsonl` and so on, and the newest file is the stream. So a
stream keeps its name for life, and is never read twice.
"""

import os
import re
from pathlib import Path

from runtally.journal._disk import Disk
from runtally.journal._errors import BadInput

_NAME = re.compile(r"\w[\w.-]{0,127}(/\w[\w.-]{0,127}){0,7}")
_NOT_STREAMS = ("cache", "evidence")
_COPIES = "+salvaged"  # No stream's name has a plus.
_COPY = re.compile(r"[1-9][0-9]*\.jsonl")


class StreamKind(str):
    """The folder in the journal that holds the streams of one kind."""

    def stream(self, stream_id: str) -> str:
        return f"{self}/{stream_id}"

    def holds(self, stream: str) -> bool:
        return stream.startswith(f"{self}/")

    def id_of(self, stream: str) -> str:
        """A stream of another kind keeps its whole name."""
        return stream.removeprefix(f"{self}/")


RUNS = StreamKind("runs")
JOBS = StreamKind("jobs")
NOTES = StreamKind("notes")
ADMISSIONS = StreamKind("admissions")
CLOSES = StreamKind("closes")
ARCHIVES = StreamKind("archives")
EXPLANATIONS = StreamKind("explanations")
HOST = StreamKind("host")
# Held by whatever adds calls in bulk, and by a close, which must not see half of them.
IMPORT_LOCK = f"{RUNS}/.import.lock"


def files_of(disk: Disk, root: Path, stream: str) -> list[Path]:
    """The stream's first file, which may not exist, and then its copies, oldest first."""
    if not is_stream_name(stream):
        raise BadInput(
            f"{stream!r} cannot name a stream. Use letters, digits, dots and dashes, "
            "as in notes/my-game."
        )
    return [root / f"{stream}.jsonl", *_copies(disk, root / f"{stream}{_COPIES}")]


def is_stream_name(stream: str) -> bool:
    return bool(_NAME.fullmatch(stream)) and stream.partition("/")[0] not in _NOT_STREAMS


def next_copy(path: Path) -> Path:
    """Where a salvage of this file goes."""
    if is_copy(path):
        return path.with_name(f"{int(path.stem) + 1}.jsonl")
    return path.with_name(f"{path.stem}{_COPIES}") / "1.jsonl"


def file_label(path: Path, stream: str) -> str:
    """The path inside the journal at which this file of the stream belongs."""
    return f"{stream}{_COPIES}/{path.name}" if is_copy(path) else f"{stream}.jsonl"


def stream_names(disk: Disk, root: Path, kind: str | None) -> list[str]:
    names, seen = set[str](), set[str]()
    walk = os.walk(root / (kind or ""), onerror=_unlistable, followlinks=True)
    for folder, subfolders, files in walk:
        inside, real = Path(folder).relative_to(root), os.path.realpath(folder)
        if real in seen:
            subfolders.clear()
            continue
        seen.add(real)  # Links are followed, and may loop.
        subfolders[:] = sorted(s for s in subfolders if inside.parts or s not in _NOT_STREAMS)
        prefix = "".join(f"{part}/" for part in inside.parts)
        names.update(prefix + f.removesuffix(".jsonl") for f in files if f.endswith(".jsonl"))
        if folder.endswith(_COPIES) and _copies(disk, Path(folder)):
            names.add(inside.as_posix().removesuffix(_COPIES))
    return sorted(filter(is_stream_name, names))


def is_copy(path: Path) -> bool:
    return path.parent.name.endswith(_COPIES) and bool(_COPY.fullmatch(path.name))


def _copies(disk: Disk, folder: Path) -> list[Path]:
    try:
        names = disk.list_folder(folder) if disk.exists(folder) else []
    except OSError as error:
        raise _unreadable(error) from error
    return sorted((folder / n for n in names if _COPY.fullmatch(n)), key=lambda p: int(p.stem))


def _unlistable(error: OSError) -> None:
    # Skipping a folder that exists would silently make every total wrong.
    if not isinstance(error, FileNotFoundError):
        raise _unreadable(error)


def _unreadable(error: OSError) -> BadInput:
    return BadInput(f"Cannot read {error.filename}: {error.strerror}.", code="unreadable")
