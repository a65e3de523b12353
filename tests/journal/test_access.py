"""Who may use what is created in a journal, and syncing on a volume that cannot do it fully."""

import errno
import fcntl
import os
import stat

import pytest

from fakes.disk import failure
from fakes.month import call, catalogue, record
from runtally.drivers.reading import Index, Listing, sources, summarize
from runtally.journal import IMPORT_LOCK, Journal, WriteFailed
from runtally.projections.costs import Rates

OWNER, GROUP = 4001, 4002


def use(journal):
    """Every kind of file. Gives each one's status, also of those that last only while in use."""
    record(journal, call(input=5))
    journal.keep_evidence(b"frame", "png")
    summarize(sources(journal), Rates(catalogue), cache_in=journal)
    with journal.lock(IMPORT_LOCK), Index(journal) as index, Listing(journal, Rates(catalogue)):
        index.refresh()
        found = {path: path.stat() for path in journal.root.rglob("*")}
    assert {".jsonl", ".png", ".sqlite", ".sqlite-wal", ".lock"} <= {p.suffix for p in found}
    return found


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can create files for another user")
def test_what_root_creates_is_the_owners(tmp_path):
    os.chown(tmp_path, OWNER, GROUP)
    found = use(Journal(tmp_path / "journal"))
    assert {(each.st_uid, each.st_gid) for each in found.values()} == {(OWNER, GROUP)}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can create files for another user")
def test_root_gives_away_nothing_that_a_link_leads_to(journal, tmp_path):
    record(journal, call())
    os.chown(journal.root / "runs", OWNER, GROUP)
    (tmp_path / "roots").touch()
    (journal.root / "runs/link").symlink_to(tmp_path / "roots")
    journal.touch(journal.root / "runs/link")
    assert (tmp_path / "roots").stat().st_uid == 0


@pytest.mark.parametrize(
    ("mode", "files", "folders"),
    [(0o750, 0o640, 0o750), (0o2755, 0o640, 0o2750), (0o755, 0o600, 0o700), (None, 0o600, 0o700)],
)
def test_a_group_reads_what_is_new_only_if_it_was_let_in(journal, mode, files, folders):
    journal.root.parent.chmod(0o750)
    if mode:
        journal.root.mkdir()
        journal.root.chmod(mode)
    before = os.umask(0o077)
    try:
        found = use(journal)
    finally:
        os.umask(before)
    for path, status in found.items():
        assert stat.S_IMODE(status.st_mode) == (folders if path.is_dir() else files), path


@pytest.mark.parametrize(("number", "serves"), [(errno.ENOTSUP, True), (errno.EIO, False)])
def test_a_plain_sync_serves_where_a_full_one_is_not_supported(
    journal, monkeypatch, number, serves
):
    def refuse(_file, _request):
        raise failure(number)

    synced = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", refuse)
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    if serves:
        record(journal, call())
    else:
        with pytest.raises(WriteFailed, match="Outcome unknown"):
            record(journal, call())
    assert (journal.path("runs/june").stat().st_ino in synced) == serves
