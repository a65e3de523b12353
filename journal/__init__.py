"""The record of what happened: fsynced, hash-chained streams of typed events."""

from runtally.journal._blocks import head_near, sound_blocks
from runtally.journal._disk import Disk, write_file
from runtally.journal._errors import (
    BadInput,
    Conflict,
    DamagedJournal,
    Refused,
    RuntallyError,
    WriteFailed,
)
from runtally.journal._journal import Journal, RemoteDisk, RemoteJournal, open_file, scan_file
from runtally.journal._layout import (
    ADMISSIONS,
    ARCHIVES,
    CLOSES,
    EXPLANATIONS,
    HOST,
    IMPORT_LOCK,
    JOBS,
    NOTES,
    RUNS,
    file_label,
    is_copy,
    is_stream_name,
)
from runtally.journal._line import EVENT_TYPES, FORMAT, GENESIS, MAX_LINE_BYTES, draft, seal
from runtally.journal._reader import Entry, Head, Problem, scan
from runtally.journal._salvage import Salvage, is_original, salvage
from runtally.journal._scrub import MARK, MAX_TEXT_CHARS, MIN_KEY_CHARS, Scrubber, keys_in
from runtally.journal._writer import Append, Writer, copy_in, synced_head

__all__ = [
    "BadInput",
    "Conflict",
    "DamagedJournal",
    "Journal",
    "Problem",
    "Refused",
    "RuntallyError",
    "WriteFailed",
]
