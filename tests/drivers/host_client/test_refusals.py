"""Bad input on either side: a clear refusal, with nothing charged."""

import json
import os
import pty
import subprocess
import sys
import zipfile
from datetime import timedelta
from hashlib import sha256

import httpx
import msgspec
import pytest
from msgspec.structs import replace

from fakes.cli import environment, runtally
from fakes.hosts import ENV, TOKEN, Client, pack, until, with_event
from runtally.drivers.builds import preflight, rejection
from runtally.drivers.host_client._host import Host
from runtally.journal import BadInput
from runtally.journal.events import HostQuote
from runtally.projections.admissions import plan_hash
from runtally.projections.wallet import ArchiveLimits

PAY = ("hosted", "run", "--yes")


@pytest.fixture
def api(host, client):
    base = f"{host.url}/api/v1/games/{client.game}/playtest/"
    with httpx.Client(base_url=base, headers={"authorization": f"Bearer {TOKEN}"}) as api:
        yield api


def link():
    entry = zipfile.ZipInfo("link")
    entry.external_attr = 0o120777 << 16
    return entry


def lzma():
    entry = zipfile.ZipInfo("packed")
    entry.compress_type = zipfile.ZIP_LZMA
    return entry


@pytest.mark.parametrize(
    ("name", "size", "problem"),
    [
        ("../out.js", 1, "../out.js escapes its folder"),
        ("a\\..\\..\\out.js", 1, "a/../../out.js escapes its folder"),
        ("/out.js", 1, "/out.js escapes its folder"),
        ("C:out.js", 1, "C:out.js escapes its folder"),
        (link(), 1, "link is a link"),
        (lzma(), 1, "packed is packed by a method other than deflate"),
        ("./index.html", 1, "index.html is there twice, like 1 more"),
        ("a/" * 32 + "b", 1, "it is 33 levels deep, over the limit of 32"),
        ("zeros", 11 << 20, "times, over the limit of 200"),
    ],
)
def test_preflight_names_what_is_wrong(tmp_path, name, size, problem):
    path = pack(tmp_path / "game.zip", {"index.html": "", name: bytes(size)})
    [found] = preflight(path, ArchiveLimits()).problems
    assert found.endswith(problem)


def test_preflight_measures_and_finds_the_entry_point(tmp_path):
    path = pack(tmp_path / "game.zip", {"dist/index.html": "x" * 600, "dist/a/b.js": "y" * 400})
    checked = preflight(path, ArchiveLimits(unpacked_bytes=999, entries=2))
    assert (checked.entry_point, checked.depth) == ("index.html", 3)
    assert checked.problems == ["it unpacks to 1,000 bytes, over the limit of 999"]
    unread = preflight(path, ArchiveLimits(entries=1))
    assert unread.problems == ["it has 2 entries, over the limit of 1"]
    assert (unread.entries, unread.unpacked_bytes, unread.depth) == (2, None, None)
    data = bytearray(pack(path, {"a.js": ""}).read_bytes())
    data[data.index(b"PK\x01\x02") + 8] |= 1
    path.write_bytes(data)
    problems = preflight(path, ArchiveLimits()).problems
    assert problems == ["a.js is encrypted", "it has no index.html at its top"]


def test_no_damage_to_an_archive_crashes_its_check(tmp_path):
    path = pack(tmp_path / "game.zip", {"index.html": "<p>Hello</p>" * 9, "é.js": "1"})
    whole, verdicts = path.read_bytes(), set()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        verdicts.add(rejection(path, ArchiveLimits()))
    assert "it is corrupt, or holds something other than its directory says" in verdicts


def test_the_host_checks_the_real_bytes_and_keeps_none_that_fail(api, host, client, tmp_path):
    escaping = pack(tmp_path / "a.zip", {"index.html": "", "../../out.js": ""}).read_bytes()
    lying = bytearray(pack(tmp_path / "b.zip", {"index.html": bytes(1 << 20)}).read_bytes())
    at = lying.index(b"PK\x01\x02") + 24
    lying[at : at + 4] = (10).to_bytes(4, "little")
    kept = set((host.journal.root / "builds").iterdir())
    for stated, sent, reason in [
        (escaping, escaping, "escapes its folder"),
        (bytes(lying), bytes(lying), "other than its directory says"),
        (b"not a zip", b"not a zip", "corrupt"),
        (b"one", b"two", "checksum"),
        (b"one", b"longer", "larger than its upload said"),
    ]:
        hold = {"key": reason, "profile": "web", "name": "\x1b[2J.zip", "hold_cents": 49}
        hold |= {"size_bytes": len(stated), "sha256": sha256(stated).hexdigest()}
        route = f"hosted/builds/{api.post('hosted/builds', json=hold).json()['build_id']}"
        assert host.wallet(client.game).held_cents == 49
        api.put(f"{route}/archive", content=sent)
        until(lambda route=route: api.get(route).json()["hold_returned"])
        assert reason in api.get(route).json()["reason"]
        assert api.put(f"{route}/archive", content=stated).status_code == 409
    huge = api.post("hosted/builds", json=hold | {"key": "huge", "size_bytes": 1 << 40})
    assert huge.json()["error"]["code"] == "hosted_build_too_large"
    assert set((host.journal.root / "builds").iterdir()) == kept
    assert host.wallet(client.game).balance_cents == 1000
    assert "\x1b" not in client("build", "status", as_json=False).out


def test_a_bad_archive_or_a_dry_run_holds_nothing(client, proxy, tmp_path):
    escaping = pack(tmp_path / "bad.zip", {"index.html": "", "../out.js": ""})
    assert client("build", "upload", escaping, "--yes").error == "bad_archive"
    assert client("build", "preflight", escaping, offline=True).code == 1
    good = pack(tmp_path / "good.zip")
    assert client("build", "upload", good, "--dry-run").json["hold_cents"] == 49
    assert "It has: web" in client("build", "upload", good, "--profile", "vr").err
    good.write_bytes(good.read_bytes()[:-30])
    assert client("build", "upload", good, "--yes").code == 2
    assert proxy.count("/hosted/builds") == 1


def test_the_host_refuses_bad_bodies_and_every_route_needs_the_token(api, host, client):
    assert api.post("hosted/runs", content=b"{").status_code == 400
    assert api.post("hosted/runs", content=b"\xff").status_code == 400
    assert api.post("hosted/quotes", json={"build_id": "../x"}).status_code == 400
    assert api.post("hosted/runs", content=b" " * 70_000).status_code == 413
    assert api.get("jobs/hj_1").status_code == api.get("nowhere").status_code == 404
    for route in ("hosted/capabilities", "hosted/wallet", "jobs/hj_1/report", "nowhere"):
        for header in ("", "Bearer wrong", f"Basic {TOKEN}"):
            assert api.get(route, headers={"authorization": header}).status_code == 401
    wrong = client(*PAY, env={"RUNTALLY_HOST_TOKEN": "wrong"})
    assert (wrong.code, wrong.error) == (4, "unauthorized")
    assert client(*PAY, env={"RUNTALLY_HOST_TOKEN": ""}).error == "requirement_missing"
    assert client(*PAY, "--controller", "openai:gpt-5").error == "recorded_unavailable"
    assert client(*PAY, "--steps", 501).error == "recorded_unavailable"
    assert client(*PAY, "--build", "hb_0").error == "not_found"
    assert host.wallet(client.game).balance_cents == 1000


def test_an_altered_quote_is_refused_wherever_it_was_altered(client, host, proxy, tmp_path):
    saved = tmp_path / "quote.json"
    client("hosted", "quote", "--out", saved)
    saved.write_text(saved.read_text().replace('"steps": 60', '"steps": 500'))
    assert "changed after it was saved" in client(*PAY, "--quote", saved).err
    proxy.once("/quotes", lambda send: (200, send()[1].replace(b'"cents":100', b'"cents":1')))
    assert "do not add up" in client(*PAY).err
    proxy.once("/quotes", lambda send: send(send.body.replace(b":60", b":61")))
    assert "not for what was asked" in client(*PAY).err
    client("hosted", "quote", "--out", saved)
    proxy.once("/hosted/runs", lambda send: send(send.body.replace(b":112}", b":100}")))
    assert client(*PAY, "--quote", saved).error == "quote_not_accepted"
    assert client(*PAY, "--quote", saved).error == "quote_spent"
    assert host.wallet(client.game).charges == []


def test_an_expired_quote_is_not_sent(client, proxy, tmp_path):
    def expire(forward):
        quote = msgspec.json.decode(forward()[1], type=HostQuote)
        quote = replace(quote, expires_at=quote.expires_at - timedelta(minutes=16))
        return 200, msgspec.json.encode(replace(quote, plan_hash=plan_hash(quote)))

    proxy.once("/quotes", expire)
    client("hosted", "quote", "--out", tmp_path / "quote.json")
    assert "it has expired" in client(*PAY, "--quote", tmp_path / "quote.json").err
    assert proxy.count("/hosted/runs") == 0


def test_a_definite_refusal_is_journalled_blocks_nothing_and_is_shown_inert(client, proxy):
    said = {"error": {"code": "hosted_daily_capacity", "message": f"\x1b[2J{TOKEN}\nfull"}}
    for reply in ((429, json.dumps(said).encode()), (401, b"<html>")):
        proxy.once("/hosted/runs", lambda _, reply=reply: reply)
        refused = client(*PAY)
        shown = refused.err + client("hosted", "status", offline=True, as_json=False).out
        assert refused.code == 4
        assert "Nothing was charged" in shown and "\x1b" not in shown and TOKEN not in shown
    assert client(*PAY).code == 0
    assert [a["payment"] for a in client.admissions()] == ["refused", "refused", "accepted"]


def test_a_hosts_words_about_a_run_are_shown_inert(client, proxy):
    def fail(forward):
        ending = {"execution_state": "failed", "settled": True, "reason": f"\x1b[2J[red]{TOKEN}"}
        return 200, json.dumps(json.loads(forward()[1]) | ending).encode()

    paid = client(*PAY).json
    proxy.once(paid["admission_id"], fail)
    views = [
        client("hosted", "status", "--wait", as_json=False),
        client("hosted", "status", "latest", offline=True, as_json=False),
        client("replay", paid["key"], offline=True, as_json=False),
    ]
    for shown in (view.out + view.err for view in views):
        assert "[2J[red]" in shown and "\x1b" not in shown and TOKEN not in shown


def test_an_answer_for_another_admission_is_not_recorded(client, proxy):
    paid = client(*PAY).json["admission_id"]
    other = paid[:-4].encode() + b"zzzz"
    proxy.once(paid, lambda send: (200, send()[1].replace(paid.encode(), other)))
    stream = client.journal.path(f"admissions/{client.admissions()[0]['key']}")
    before = stream.read_bytes()
    assert client("hosted", "status").error == "wrong_admission"
    assert client("hosted", "status").json["admissions"][0]["phase"] == "queued"
    assert stream.read_bytes() == before


def test_consent_is_a_yes_at_a_terminal_and_never_a_pipe(client, host):
    piped = client.spawn("hosted", "run")
    assert "Pass --yes" in piped.communicate("yes\n")[1]
    codes = [piped.returncode]
    for typed in (b"\n", b"y\n"):
        keyboard, terminal = pty.openpty()
        process = client.spawn("hosted", "run", stdin=terminal)
        os.write(keyboard, typed)
        assert "Pay $1.12" in process.communicate()[1]
        codes.append(process.returncode)
        os.close(keyboard), os.close(terminal)
    assert (codes, len(host.wallet(client.game).charges)) == ([4, 1, 0], 1)
    streams = map(client.journal.read, client.journal.streams("admissions"))
    assert [e.consent for s in streams for e in s if hasattr(e, "consent")] == ["flag", "terminal"]


def damage(stream):
    stream.write_bytes(stream.read_bytes().replace(b'"cents":49', b'"cents":48', 1))


def add_a_later_event(stream):
    stream.write_bytes(with_event(stream.read_bytes(), type="admission.repeated"))


@pytest.mark.parametrize(("spoil", "code"), [(damage, 3), (add_a_later_event, 4)])
def test_a_stream_that_may_hide_a_payment_blocks_and_resolve_says_so(client, proxy, spoil, code):
    hold = client.journal.path(client.journal.streams("admissions")[0])
    proxy.once("/hosted/runs", lambda forward: forward() and None)
    client(*PAY)
    spoil(hold)
    resolved = client("hosted", "resolve")
    assert (resolved.code, "may still be unknown" in resolved.err) == (code, True)
    assert client.admissions()[0]["payment"] == "accepted"
    assert (client(*PAY).code, proxy.count("/hosted/runs")) == (code, 1)


def test_a_refusal_after_a_payment_does_not_say_that_nothing_was_charged(client, proxy, tmp_path):
    def revoke_the_token(forward):
        status, body = forward()
        proxy.once(json.loads(body)["admission_id"], lambda _: (401, b""))
        return status, body

    proxy.once("/hosted/runs", revoke_the_token)
    run = client(*PAY, "--wait")
    proxy.once("/archive", lambda _: (401, b""))
    upload = client("build", "upload", pack(tmp_path / "next.zip"), "--yes")
    assert (run.code, upload.code) == (1, 1)
    assert "is paid for" in run.err and "returns the hold" in upload.err
    assert "Nothing was charged" not in run.err + upload.err


def test_a_saved_quote_does_not_overwrite_a_stream(client):
    stream = client.journal.path(client.journal.streams("admissions")[0])
    before = stream.read_bytes()
    assert (client("hosted", "quote", "--out", stream).code, stream.read_bytes()) == (2, before)


def test_an_imported_unknown_blocks_until_it_is_resolved(client, proxy, tmp_path):
    file = {
        "schema": "ravensight-hosted-admission-journal/v1",
        "apiUrl": proxy.url.replace("127.0.0.1", "localhost") + "/",
        "gameId": client.game,
        "quoteId": "q1",
        "planHash": "sha256:ab",
        "idempotencyKey": "../hosted:ab",
        "phase": "admission_unknown",
        "createdAt": "2026-01-02T03:04:05.678Z",
    }
    folder = tmp_path / "old"
    folder.mkdir()
    (folder / "a.json").write_text(json.dumps(file))
    (folder / "b.json").write_text(json.dumps(file | {"phase": "admitted", "idempotencyKey": "b"}))
    (folder / "c.json").write_text("{}")
    assert (client("hosted", "import", folder, offline=True).code, client.admissions()) == (2, [])
    (folder / "c.json").write_text(json.dumps(file), "utf-16")
    files = client("hosted", "import", folder, offline=True).json["files"]
    assert [each["result"] for each in files] == ["imported", "skipped", "already_there"]
    assert client.admissions()[0]["requested_at"] == "2026-01-02T03:04:05.678000Z"
    assert client(*PAY).code == 5
    assert client("hosted", "resolve").json["admissions"][0]["payment"] == "void"
    assert client(*PAY).code == 0


def test_the_token_goes_over_plain_http_to_loopback_only():
    # Making a Host sends nothing.
    for url in ("http://host.invalid", "https://me:secret@host.invalid", "host.invalid"):
        with pytest.raises(BadInput) as refused:
            Host(url, "game", ENV)
        assert "secret" not in str(refused.value)


def test_funding_takes_whole_positive_cents(tmp_path):
    operator = Client(tmp_path / "host", None, None)
    for amount in ("0", "1.005", "1e3", "NaN", "1,50"):
        assert operator("host", "fund", "--game", "g", amount, offline=True).code == 2
    assert operator("host", "fund", "--game", "../g", "1", offline=True).code == 2
    assert not operator.journal.root.exists()
    operator("host", "fund", "--game", "g", "$19.99", offline=True)
    assert operator("host", "wallet", "--game", "g", offline=True).json["balance_cents"] == 1999
    ledger = operator.journal.path("host/ledger")
    ledger.write_bytes(ledger.read_bytes().replace(b":1999,", b":9999,"))
    assert operator("host", "wallet", "--game", "g", offline=True).code == 3


def test_one_journal_has_one_host(host):
    second = runtally("host", "serve", "--port", 0, journal=host.journal, env=ENV)
    assert (second.returncode, "Another host is serving" in second.stderr) == (2, True)


def test_funding_and_reading_need_no_http(tmp_path):
    program = (
        "import sys; sys.modules.update(starlette=None, uvicorn=None, httpx=None)\n"
        "from runtally.tools.cli import main\n"
        "print([main(w.split()) for w in ('host fund --game g 1', 'host wallet --game g',"
        " 'hosted status')])"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=environment(**ENV),
        capture_output=True,
        text=True,
    )
    assert done.stdout.endswith("[0, 0, 0]\n")
