"""Following a live run or job, until it ends or its runner is gone."""

from collections.abc import Iterator
from time import sleep

from runtally.drivers.reading import Source, as_of_now, present
from runtally.drivers.system import is_alive
from runtally.journal import Entry, Head, Problem
from runtally.projections.replay import belonging
from runtally.projections.runs import RunFold

POLL_S = 0.2


class _Tail:
    def __init__(self, source: Source) -> None:
        self.source, self.run = source, RunFold(source.stream)
        self._head = Head()
        self._told: set[int] = set()

    def read(self) -> list[Entry]:
        """What is new. A half-written line is left until its end arrives."""
        entries = list(filter(self._is_news, self.source.scan(self._head)))
        for entry in entries:
            self.run.step(entry)
        return entries

    def _is_news(self, entry: Entry) -> bool:
        if not isinstance(entry, Problem):
            return True
        news = entry.is_damage and entry.line not in self._told
        if news:
            self._told.add(entry.line)
        return news


def follow(source: Source) -> Iterator[tuple[str, Entry]]:
    """Each entry with its stream's name, from the first on."""
    tails, planned, over = {source.stream: _Tail(source)}, list[str](), False
    while True:
        tails |= {s.stream: _Tail(s) for s in present(source, planned) if s.stream not in tails}
        news = [(stream, entry) for stream, tail in tails.items() for entry in tail.read()]
        yield from news
        planned += belonging([entry for _, entry in news])
        if over and not news:
            return
        # One more round follows, for what was written just before the runner went.
        over = _is_over([tails.get(stream) for stream in planned or [source.stream]])
        sleep(0 if news or over else POLL_S)


def _is_over(tails: list[_Tail | None]) -> bool:
    runs = [as_of_now(tail.run.view()) for tail in tails if tail]
    if any(not run.complete and run.started_at is None for run in runs):  # It is not a stream.
        return True
    if any(run.state in ("running", "open") for run in runs):
        return False
    # A job's later runs will never start if it was stopped, or if its runner is gone.
    cut_short = (r.state in ("interrupted", "stopped") or is_alive(r.runner) is False for r in runs)
    return all(tails) or any(cut_short)
