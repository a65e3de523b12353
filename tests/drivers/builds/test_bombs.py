"""Archives that are small, and would take much memory or time to check or to serve."""

import os
import struct
import tracemalloc
import zlib

import pytest

from fakes.hosts import pack, repeated
from runtally.drivers.builds import Archive, preflight
from runtally.projections.wallet import ArchiveLimits


@pytest.fixture
def peak_bytes():
    def measure(work):
        tracemalloc.start()
        return work(), tracemalloc.get_traced_memory()[1]

    yield measure
    tracemalloc.stop()


@pytest.mark.parametrize(
    ("entries", "name", "problem"),
    [
        (600_000, "index.html", "it has 600,000 entries, over the limit of 20,000"),
        (200, "a" * 60_000, "its directory is 12,009,200 bytes, over the limit of 8,388,608"),
    ],
    ids=["many", "long"],
)
def test_a_large_directory_is_never_loaded(tmp_path, peak_bytes, entries, name, problem):
    path = repeated(tmp_path / "game.zip", entries, {name: ""})
    checked, peak = peak_bytes(lambda: preflight(path, ArchiveLimits()))
    assert checked.problems[0] == problem and peak < 5 << 20


def test_entries_may_not_share_their_bytes(tmp_path):
    path = repeated(tmp_path / "game.zip", 2, {"index.html": os.urandom(1000)})
    assert preflight(path, ArchiveLimits()).problems[0] == "its entries overlap"


def test_a_member_is_inflated_no_further_than_its_stated_size(tmp_path, peak_bytes):
    data = bytearray(pack(tmp_path / "game.zip", {"index.html": bytes(20 << 20)}).read_bytes())
    entry = data.rindex(b"PK\x01\x02")
    struct.pack_into("<L", data, entry + 16, zlib.crc32(bytes(10)))
    struct.pack_into("<L", data, entry + 24, 10)
    (tmp_path / "game.zip").write_bytes(data)
    with Archive.open(tmp_path / "game.zip").reader() as read:
        content, peak = peak_bytes(lambda: read("index.html"))
    assert content == bytes(10) and peak < 1 << 20
