"""Finding a journal's streams and folding them. Nothing here loads a browser or HTTP code."""

from runtally.drivers.reading._admissions import (
    find_admission,
    hosts_streams,
    read_admission,
    read_admissions,
    stream_for,
)
from runtally.drivers.reading._doubles import doubled_calls
from runtally.drivers.reading._export import ExportedRows
from runtally.drivers.reading._sources import (
    Source,
    chosen,
    find,
    job_of,
    open_remote,
    present,
    run_start,
    runs_of,
    source_in,
    sources,
)
from runtally.drivers.reading._summaries import StreamSummary, as_of_now, read_report, summarize
from runtally.drivers.reading._workers import each_stream
