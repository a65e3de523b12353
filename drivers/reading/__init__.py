"""Finding a journal's streams and folding them. Nothing here loads a browser or HTTP code."""

from runtally.drivers.reading._admissions import (
    find_admission,
    hosts_streams,
    read_admission,
    read_admissions,
    stream_for,
)
from runtally.drivers.reading._ahead import read_ahead
from runtally.drivers.reading._archives import (
    Archive,
    archived_between,
    archived_calls,
    archived_words,
    archives,
)
from runtally.drivers.reading._baseline import read_baseline
from runtally.drivers.reading._cache import discard_cache
from runtally.drivers.reading._doubles import doubled_calls
from runtally.drivers.reading._export import Export
from runtally.drivers.reading._index import Index, Records
from runtally.drivers.reading._listing import Listing, Matches
from runtally.drivers.reading._seen import Look, look_at
from runtally.drivers.reading._sources import (
    Source,
    chosen,
    find,
    has_its_hash,
    job_of,
    open_remote,
    playtests,
    present,
    run_start,
    runs_of,
    source_in,
    sources,
)
from runtally.drivers.reading._spans import Until, head_at, read_on, step_on
from runtally.drivers.reading._summaries import as_of_now, fold_on, read_report, summarize
from runtally.drivers.reading._workers import each_in_spans, each_stream
