"""Finding the streams that a person means by an id, a prefix, `latest` or a path."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from runtally.journal import BadInput, Journal
from runtally.journal._journal import scan_file
from runtally.journal._layout import file_label
from runtally.journal._reader import Entry, Head
from runtally.journal.events import Event, JobStarted, RunStarted, StreamOpened


class Source(NamedTuple):
    """A stream's file. One that was named by its path may have been copied under any name."""

    stream: str
    path: Path
    by_path: bool = False

    @property
    def id(self) -> str:
        return self.stream.rpartition("/")[2]

    @property
    def journal(self) -> Journal:
        """The journal around the file, where its evidence and its job's runs are."""
        label = file_label(self.path, self.stream)
        in_place = self.path.as_posix().endswith(f"/{label}")
        return Journal(self.path.parents[label.count("/") if in_place else 0], environ={})

    def scan(self, head: Head | None = None) -> Iterator[Entry]:
        return scan_file(self.path, self.stream, head, check_name=not self.by_path)


def sources(journal: Journal, *kinds: str) -> list[Source]:
    """The streams in these folders, or in all."""
    if not journal.root.is_dir():
        raise BadInput(
            f"There is no journal at {journal.root}. Pass --journal, or try `runtally demo`.",
            code="no_journal",
        )
    names = [name for kind in kinds or [None] for name in journal.streams(kind)]
    return [Source(name, journal.path(name)) for name in names]


def find(journal: Journal, wanted: str, kinds: Sequence[str] = ("runs",)) -> Source:
    if wanted.endswith(".jsonl") or Path(wanted).is_file():
        return _at_path(Path(wanted).absolute())
    known = sources(journal, *kinds)
    if not known:
        raise BadInput(f"{journal.root} holds no runs yet. Try `runtally demo`.", code="no_runs")
    if wanted == "latest":
        runs = [source for source in known if source.stream.startswith("runs/")]
        return max(runs or known, key=_opened_at)
    fitting = [source for source in known if wanted in (source.id, source.stream)] or [
        source for source in known if source.id.startswith(wanted) or source.id.endswith(wanted)
    ]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        ids = ", ".join(source.id for source in fitting[-3:])
        message = f"{wanted!r} fits {len(fitting)} runs, such as {ids}. Give more of the id."
        raise BadInput(message, code="ambiguous_run")
    nearest = ", ".join(get_close_matches(wanted, [source.id for source in known], 3, cutoff=0))
    raise BadInput(f"There is no run {wanted!r}. The nearest are {nearest}.", code="unknown_run")


def runs_of(source: Source) -> list[Source]:
    """A job's runs that have started, or else the stream itself."""
    job = next((entry for entry in source.scan() if isinstance(entry, JobStarted)), None)
    if job is None:
        return [source]
    journal = source.journal
    runs = (Source(f"runs/{name}", journal.path(f"runs/{name}")) for name in job.run_ids)
    return [run for run in runs if run.path.exists()]


def job_of(source: Source) -> Source:
    """The job that a run was part of, or else the run itself."""
    job_id = next((entry.job_id for entry in source.scan() if isinstance(entry, RunStarted)), None)
    job = job_id and Source(f"jobs/{job_id}", source.journal.path(f"jobs/{job_id}"))
    return job if job and job.path.exists() else source


def _at_path(path: Path) -> Source:
    first = next(scan_file(path, path.stem, check_name=False), None)
    return Source(first.stream if isinstance(first, StreamOpened) else path.stem, path, True)


def _opened_at(source: Source) -> datetime:
    first = next((entry for entry in source.scan() if isinstance(entry, Event)), None)
    return first.at if first else datetime.fromtimestamp(source.path.stat().st_mtime, UTC)
