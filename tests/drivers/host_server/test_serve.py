"""Starting a host, and keeping its token to itself."""

from fakes.cli import runtally
from fakes.hosts import ENV, Client, Served, pack


def test_a_journal_that_cannot_be_written_is_a_refusal(journal):
    journal.store_file("host", [b"a file, where the folder belongs"])
    done = runtally("host", "serve", "--port", 0, journal=journal, env=ENV)
    assert (done.returncode, "Cannot write" in done.stderr) == (4, True)


def test_a_short_token_is_in_neither_journal(tmp_path):
    env = {"RUNTALLY_HOST_TOKEN": "zq~x"}
    with Served(tmp_path / "host", "--workers", 0, env=env) as host:
        funded = ("host", "fund", "--game", "g", "1.00", "--note", "for zq~x")
        assert runtally(*funded, journal=host.journal, env=env).returncode == 0
        client = Client(tmp_path / "client", host, "g")
        assert client("build", "upload", pack(tmp_path / "zq~x.zip"), "--yes", env=env).code == 0
    for journal in (host.journal, client.journal):
        stored = b"".join(path.read_bytes() for path in journal.root.rglob("*.jsonl"))
        assert b"[redacted]" in stored and b"zq~x" not in stored
