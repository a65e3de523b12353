"""`close --pack FILE`, and its --archive."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from runtally.drivers.audit import (
    Archived,
    Contents,
    archive,
    archive_again,
    may_replace,
    pack_problems,
    record_of,
    write_pack,
)
from runtally.drivers.files import STDIN
from runtally.drivers.prices import list_rate
from runtally.drivers.proof import SIGNATURE, TIMESTAMP, Attester, attestations_of
from runtally.journal import CLOSES, BadInput, Journal, RuntallyError, WriteFailed
from runtally.projections.audit import Close
from runtally.projections.wording import counted
from runtally.tools.paths import is_inside, next_command, replacing
from runtally.tools.views.imported import say_waiting

_WHY_STAYS = {
    "changed": "changed since the close",
    "running": "may still be running",
    "later_calls": "has later calls",
    "not_closed": "has calls that no close covers",
    "next_bill": "has calls that the next bill may list",
    "budgets": "counts towards this month's budgets",
    "salvaged": "has a damaged original",
    "job": "belongs to a job",
}


class PackResult(Struct):
    """`problems` are what the pack's own check finds. With any, nothing is archived."""

    path: str
    sha256: str
    problems: list[str]
    archived: Archived | None = None

    def facts(self) -> list[tuple[str, str]]:
        rows = [("File", self.path), ("SHA-256", self.sha256)]
        rows.append(("Check", "unzip it, and run: python3 -I check.py --signers FILE"))
        rows += (("Wrong", problem) for problem in self.problems)
        if done := self.archived:
            left = f"{counted(done.streams, 'stream')} with {counted(done.dispatches, 'call')}"
            only = f"{left}, of which this file is now the only copy"
            rows.append(("Archived", only if done.streams else "nothing"))
            for why, n in done.stayed.items():
                rows.append(("Stays", f"{counted(n, 'stream')}: {_WHY_STAYS[why]}"))
        return rows


def pack_close(
    journal: Journal, close: Close, path: Path, statements: Sequence[Path], by: Attester | None
) -> PackResult:
    """With `by`, the period is archived."""
    from runtally.tools.pages import Packed, reconcile_page  # Jinja is slow to load.

    def page(contents: Contents) -> str:
        return reconcile_page(close.result, every_line=True, packed=Packed(close, contents))

    _check_place(journal, close.name, path)
    if by:
        _check_attester(journal, close.name, by)
    with replacing(path, journal, statements) as file:
        write_pack(journal, close.name, file, page, statements)
    done = PackResult(str(path), journal.file_sha256(path), pack_problems(path))
    if by and not done.problems:
        done.archived = archive(journal, close, path, list_rate, by, say_waiting)
    return done


def check_before_closing(journal: Journal, path: Path, statements: Sequence[Path]) -> None:
    """A name is closed once, so what would stop the pack is found first."""
    _check_place(journal, None, path)
    if not path.resolve().parent.is_dir():
        raise BadInput(f"Cannot write {path}: there is no such folder.")
    if any(each == STDIN or (each.exists() and not each.is_file()) for each in statements):
        raise BadInput("A pack holds the statements, so give them as files and not through a pipe.")


def pack_new_close(journal: Journal, close: Close, path: Path) -> PackResult:
    try:
        return pack_close(journal, close, path, (), None)
    except RuntallyError as error:
        again = next_command("close", "--show", close.name, "--pack", "FILE.zip")
        message = f"{close.name} is closed, but not packed. {error} Then run `{again}`."
        raise WriteFailed(message) from error


def finish_archive(journal: Journal, name: str, path: Path, by: Attester) -> PackResult | None:
    """None unless the close was archived in this very file."""
    if (record := record_of(journal, name, path)) is None:
        return None
    _check_attester(journal, name, by)
    archived = archive_again(journal, name, record, path, by, say_waiting)
    return PackResult(str(path), journal.file_sha256(path), [], archived)


def _check_attester(journal: Journal, name: str, by: Attester) -> None:
    """`verify` asks the same of every record, so the archive's must be attested as the close is."""
    has = attestations_of(journal, CLOSES.stream(name))
    for suffix, done, flag in (
        (SIGNATURE, "signed", "--sign KEY"),
        (TIMESTAMP, "timestamped", "--timestamp URL"),
    ):
        if suffix in has and suffix not in by.suffixes:
            raise BadInput(f"{name} is {done}, so its archive must be too. Add {flag}.")
        if suffix in by.suffixes and suffix not in has:
            raise BadInput(
                f"{name} itself is not {done}, and cannot be while it is archived. "
                f"First run `runtally close --show {name} {flag}`."
            )


def _check_place(journal: Journal, name: str | None, path: Path) -> None:
    if is_inside(path, journal) or (path.exists() and not path.is_file()):
        raise BadInput(f"A pack must be a file outside the journal, and {path} is not.")
    if path.exists() and path.stat().st_size and not (name and may_replace(journal, name, path)):
        raise BadInput(f"{path} is there already, and may be an archive. Choose another name.")
