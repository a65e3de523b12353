"""Finding the streams that a person means by an id, a prefix, `latest` or a path."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from difflib import get_close_matches
from hashlib import sha256
from pathlib import Path
from typing import IO, NamedTuple, cast

from runtally.drivers.system import extra
from runtally.journal import (
    JOBS,
    RUNS,
    BadInput,
    Disk,
    Entry,
    Head,
    Journal,
    RemoteDisk,
    RemoteJournal,
    file_label,
    open_file,
    scan_file,
)
from runtally.journal.events import Event, JobStarted, RunStarted, StreamOpened
from runtally.projections.runs import split_part


class Source(NamedTuple):
    """A stream's file. One that was named by its path may have been copied under any name."""

    stream: str
    path: Path
    by_path: bool = False
    remote: bool = False

    @property
    def id(self) -> str:
        return self.stream.rpartition("/")[2]

    @property
    def journal(self) -> Journal:
        """The journal around the file, where its evidence and its job's runs are."""
        label = file_label(self.path, self.stream)
        parts = tuple(label.split("/"))
        root = self.path.parents[len(parts) - 1 if self.path.parts[-len(parts) :] == parts else 0]
        return RemoteJournal(root) if self.remote else Journal(root, environ={})

    def scan(self, head: Head | None = None) -> Iterator[Entry]:
        return scan_file(self.path, self.stream, head, check_name=not self.by_path, disk=self._disk)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return open_file(self.path, self._disk)

    def size(self) -> int:
        """Zero if it cannot be told. Reading it will then say what is wrong."""
        try:
            return self.path.stat().st_size
        except OSError:
            return 0

    @property
    def _disk(self) -> Disk:
        return RemoteDisk() if self.remote else Disk()


def open_remote(url: str) -> RemoteJournal:
    extra("upath", "cluster", "A journal at a URL")
    from runtally.drivers.reading._remote import RemotePath

    try:
        # A worker outlives a command, and must not go by what it listed for an earlier one.
        root = RemotePath(url, use_listings_cache=False)
        root.fs  # noqa: B018 - This loads the scheme's package.
    except (ImportError, OSError, ValueError) as error:
        raise BadInput(f"Cannot open the journal at that URL: {error}") from error
    return RemoteJournal(cast(Path, root))


def source_in(journal: Journal, stream: str) -> Source:
    return Source(stream, journal.path(stream), remote=isinstance(journal, RemoteJournal))


def present(beside: Source, streams: Iterable[str]) -> list[Source]:
    """Those of the streams that are in the same journal as `beside`."""
    journal = beside.journal
    return [source for name in streams if (source := source_in(journal, name)).path.exists()]


def chosen(journal: Journal, wanted: Sequence[str]) -> list[Source]:
    """The runs that are named, a job standing for its runs; or with none, every stream."""
    found = (run for name in wanted for run in runs_of(find(journal, name, (RUNS, JOBS))))
    return list({run.stream: run for run in found}.values()) if wanted else sources(journal)


def runs_named(journal: Journal, wanted: str) -> list[Source]:
    """As `chosen`, but never a file outside the journal."""
    return runs_of(_named(journal, wanted, (RUNS, JOBS)))


def sources(journal: Journal, *kinds: str) -> list[Source]:
    """The streams in these folders, or in all."""
    if not journal.root.is_dir():
        raise BadInput(
            f"There is no journal at {journal.root}. Pass --journal, or try `runtally demo`.",
            code="no_journal",
        )
    names = [name for kind in kinds or [None] for name in journal.streams(kind)]
    return [source_in(journal, name) for name in names]


def find(journal: Journal, wanted: str, kinds: Sequence[str] = (RUNS,)) -> Source:
    """The journal's own names come first, so that a stray file called `latest` hides nothing."""
    if not wanted.endswith(".jsonl"):
        try:
            return _named(journal, wanted, kinds)
        except BadInput as error:
            if error.code == "ambiguous_run" or not Path(wanted).is_file() or wanted == "latest":
                raise
    return _at_path(Path(wanted).absolute())


def _named(journal: Journal, wanted: str, kinds: Sequence[str]) -> Source:
    known = sources(journal, *kinds)
    if not known:
        raise BadInput(f"{journal.root} holds no runs yet. Try `runtally demo`.", code="no_runs")
    if wanted == "latest":
        runs = [source for source in known if RUNS.holds(source.stream)]
        return max(runs or known, key=_opened_at)
    fitting = [source for source in known if wanted in (source.id, source.stream)] or [
        source for source in known if source.id.startswith(wanted) or source.id.endswith(wanted)
    ]
    if len({split_part(source.stream)[0] for source in fitting}) == 1:
        return fitting[0]
    if fitting:
        ids = ", ".join(source.id for source in fitting[-3:])
        message = f"{wanted!r} fits {len(fitting)} runs, such as {ids}. Give more of the id."
        raise BadInput(message, code="ambiguous_run")
    nearest = ", ".join(get_close_matches(wanted, [source.id for source in known], 3, cutoff=0))
    raise BadInput(f"There is no run {wanted!r}. The nearest are {nearest}.", code="unknown_run")


def job_start(source: Source) -> JobStarted | None:
    entries = () if RUNS.holds(source.stream) else source.scan()
    return next((entry for entry in entries if isinstance(entry, JobStarted)), None)


def run_start(source: Source) -> RunStarted | None:
    return next((entry for entry in source.scan() if isinstance(entry, RunStarted)), None)


def playtests(journal: Journal) -> list[Source]:
    """The latest comes first, and those that only reproduced a finding come last."""
    starts = ((run_start(source), source) for source in sources(journal, RUNS))
    played = {
        s: (not start.reproduces, start.at) for start, s in starts if start and start.kind == "play"
    }
    return sorted(played, key=played.__getitem__, reverse=True)


def runs_of(source: Source) -> list[Source]:
    """A job's runs that have started, or every part of a long run, or else the stream itself."""
    if job := job_start(source):
        return present(source, map(RUNS.stream, job.run_ids))
    if source.by_path or not RUNS.holds(source.stream):
        return [source]
    run, journal = split_part(source.stream)[0], source.journal
    parts = [name for name in journal.streams(RUNS) if split_part(name)[0] == run]
    return [source_in(journal, name) for name in sorted(parts, key=split_part)]


def job_of(source: Source) -> Source:
    """The job that a run was part of, or else the run itself."""
    start = run_start(source)
    jobs = present(source, [JOBS.stream(start.job_id)]) if start and start.job_id else []
    return jobs[0] if jobs else source


def _at_path(path: Path) -> Source:
    first = next(scan_file(path, path.stem, check_name=False), None)
    return Source(first.stream if isinstance(first, StreamOpened) else path.stem, path, True)


def _opened_at(source: Source) -> datetime:
    first = next((entry for entry in source.scan() if isinstance(entry, Event)), None)
    return first.at if first else datetime.fromtimestamp(source.path.stat().st_mtime, UTC)


def has_its_hash(journal: Journal, path: Path) -> bool:
    """Of a file that its SHA-256 names. A statement or a list of ids may have new line ends."""
    if path.name.startswith(journal.file_sha256(path)):
        return True
    if path.suffix not in ("", ".ids"):
        return False
    text = path.read_bytes().replace(b"\r\n", b"\n")
    return any(path.stem == sha256(t).hexdigest() for t in (text, text.replace(b"\n", b"\r\n")))
