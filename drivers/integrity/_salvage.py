"""Salvaging the streams that a person names, or all that are damaged."""

from collections.abc import Sequence
from pathlib import Path

from runtally.drivers.reading import (
    Source,
    find,
    sources,
)
from runtally.journal import (
    BadInput,
    Journal,
    Salvage,
    salvage,
)


def salvage_all(journal: Journal, wanted: Sequence[str]) -> tuple[list[Salvage], dict[str, str]]:
    """What was salvaged, and for each stream that cannot be, the reason."""
    chosen = [_find(journal, name) for name in wanted] or sources(journal)
    salvaged, refused = [], {}
    for source in chosen:
        try:
            if done := salvage(journal, source.stream):
                salvaged.append(done)
        except BadInput as error:
            refused[source.stream] = str(error)
    return salvaged, refused


def _find(journal: Journal, wanted: str) -> Source:
    if not wanted.endswith(".jsonl"):
        return find(journal, wanted, kinds=())
    # A file is known by its place and not by its first line, which may be what is damaged.
    places = {Path(wanted).resolve(), (journal.root / wanted).resolve()}
    for source in sources(journal):
        files = journal.files(source.stream)
        if places & {file.resolve() for file in files}:
            return source
    raise BadInput(f"{wanted} is not a stream of {journal.root}. Pass its journal with --journal.")
