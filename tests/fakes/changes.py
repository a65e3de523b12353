"""Random things that happen to a stream: appends of any kind, edits, cuts, and losing the cache."""

import os
import shutil
from contextlib import suppress

from hypothesis import strategies as st
from msgspec.structs import replace

from fakes import month
from fakes.streams import RATE, usage
from runtally.journal import DamagedJournal
from runtally.journal.events import (
    DispatchCorrected,
    DispatchMetered,
    DispatchWithdrawn,
    LossRecorded,
    RateRecorded,
    RowMerged,
    RunEnded,
)


def events_for(kind, number):
    started, ended = month.call(f"2026-06-{number + 1:02}T23:55", number, dispatch_id=f"d{number}")
    metered = DispatchMetered(dispatch_id=started.dispatch_id, usage=(usage(7),))
    after = month.call(input=99, dispatch_id=started.dispatch_id)[1]
    by = {"author": "A", "reason": "B", "started": started}
    return {
        "calls": [event for n in range(number + 1) for event in month.call(input=n)],
        "call": [started, ended],
        "streamed": [started, metered, ended],
        "start": [started],
        "meter": [metered],
        "end": [ended],
        "correct": [DispatchCorrected(before=ended, after=after, **by)],
        "withdraw": [DispatchWithdrawn(ended=ended, **by)],
        "rate": [RateRecorded(rate=replace(RATE, model=month.HAIKU, provider="anthropic"))],
        "other": [
            RowMerged(row="r"),
            LossRecorded(lines=number - 2, detail=""),
            RunEnded(reason="error"),
        ][: number + 1],
    }[kind]


KINDS = ("call", "streamed", "start", "meter", "end", "correct", "withdraw", "other")
APPENDS = st.lists(
    st.tuples(st.sampled_from((*KINDS, *["calls"] * 8, "rate")), st.integers(0, 9)), max_size=5
)
STEPS = st.lists(
    APPENDS
    | APPENDS
    | st.tuples(st.sampled_from(["edit", "cut", "cut a line", "forget"]), st.floats(0, 1)),
    min_size=2,
    max_size=7,
)


def change(journal, step):
    path = journal.path("runs/a")
    if isinstance(step, list):
        with suppress(DamagedJournal), journal.writer("runs/a") as writer:
            writer.extend(event for each in step for event in events_for(*each))
    elif step[0] == "forget":
        shutil.rmtree(journal.root / "cache", ignore_errors=True)
    elif data := path.read_bytes():
        at, times = int(step[1] * (len(data) - 1)), path.stat()
        with path.open("r+b") as file:
            if step[0] == "edit":
                os.pwrite(file.fileno(), b"7", at)
            else:
                file.truncate(at if step[0] == "cut" else data.rfind(b"\n", 0, at) + 1)
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
