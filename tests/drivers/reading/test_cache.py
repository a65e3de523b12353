import os
import shutil

import pytest

from fakes.cli import runtally
from fakes.streams import NOON, call, start, usage
from runtally.drivers.reading._cache import through_cache
from runtally.drivers.reading._sources import sources
from runtally.journal import Journal


def add_call(journal, stream="runs/a", sent=1000):
    with journal.writer(stream) as writer:
        writer.extend(call(usage(sent), started=start(model="claude-haiku-4-5", called_at=NOON)))


@pytest.fixture
def journal(journal):
    add_call(journal), add_call(journal, "runs/b")
    return journal


def worked_on(journal, settings=b""):
    """Which streams had to be read."""
    read = []

    def work(streams):
        read.extend(source.id for source in streams)
        return [source.path.read_bytes() for source in streams]

    streams = sources(journal)
    assert through_cache(journal, streams, settings, work) == [s.path.read_bytes() for s in streams]
    return read


def test_only_what_changed_is_read_again(journal):
    assert [worked_on(journal), worked_on(journal)] == [["a", "b"], []]
    add_call(journal, "runs/b")
    assert [worked_on(journal), worked_on(journal, b"other rates")] == [["b"], ["a", "b"]]


def test_a_cache_that_was_copied_or_spoilt_is_not_believed(journal, tmp_path):
    worked_on(journal)
    assert worked_on(Journal(shutil.copytree(journal.root, tmp_path / "copy"))) == ["a", "b"]
    [file] = (journal.root / "cache").iterdir()
    file.write_bytes(file.read_bytes().replace(b"haiku", b"HAIKU"))
    assert worked_on(journal) == ["a", "b"]


def test_a_stream_that_grows_while_it_is_read_is_not_kept(journal):
    through_cache(journal, sources(journal)[:1], b"", lambda _: [add_call(journal) or b"stale"])
    assert worked_on(journal) == ["a", "b"]


def test_a_cache_that_cannot_be_written_is_no_error(journal):
    (journal.root / "cache").write_text("in the way")
    assert worked_on(journal) == worked_on(journal) == ["a", "b"]


@pytest.mark.parametrize("command", ["economics", "runs"])
def test_an_edit_that_keeps_the_size_and_the_time_is_seen(journal, command):
    def both():
        cached, fresh = (
            runtally(command, "--json", *f, journal=journal) for f in ([], ["--no-cache"])
        )
        assert (cached.returncode, cached.json) == (fresh.returncode, fresh.json)
        return cached.returncode

    assert [both(), both()] == [0, 0]
    path = journal.path("runs/a")
    before = path.stat()
    with path.open("r+b") as file:
        content = file.read()
        file.seek(0)
        file.write(content.replace(b'"input":1000', b'"input":1001'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert both() == 3


def test_other_rates_give_another_answer(journal, tmp_path):
    rates = tmp_path / "rates.toml"

    def usd(price):
        rates.write_text(
            f'[[rate]]\nprovider="anthropic"\nmodel="claude-haiku-4-5"\ninput={price}\noutput=0'
        )
        return runtally("economics", "--rates", rates, "--json", journal=journal).json["cost"][
            "usd"
        ]

    assert [usd(1), usd(2)] == ["0.002", "0.004"]
