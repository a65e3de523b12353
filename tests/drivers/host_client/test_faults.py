"""The fault matrix: whatever is lost or killed, there is one charge at most, and it is known."""

import ctypes
import json
import resource
import subprocess
import sys
from contextlib import suppress
from select import select

import pytest

from fakes.cli import environment
from fakes.hosts import ENV, Client, Served, pack, until

PAY = ("hosted", "run", "--yes")
PRICE = 112
IN_OPEN = 0x20
# A process for each command. They fork once the code is loaded, so they really start together.
CROWD = """
import json, os, sys
import runtally.drivers.host_client, runtally.tools.commands.hosted
import httpcore
from runtally.tools.cli import main
pids = [os.fork() or os._exit(main(words)) for words in json.loads(sys.argv[1])]
print(sorted(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids))
"""


def lose_request(forward, kill_client, host):
    return None


def lose_reply(forward, kill_client, host):
    forward()


def fail_after_charging(forward, kill_client, host):
    forward()
    return 500, b'{"error": {"code": "hosted_funding_required"}}'


def garble_reply(forward, kill_client, host):
    return 200, forward()[1][:-9]


def answer_for_another(forward, kill_client, host):
    return 200, forward()[1].replace(b'"key":"run-', b'"key":"other-')


def send_twice_and_lose_both(forward, kill_client, host):
    assert forward() == forward()


def kill_client_before_delivery(forward, kill_client, host):
    kill_client()


def kill_client_after_charge(forward, kill_client, host):
    forward()
    kill_client()


def kill_host_before_delivery(forward, kill_client, host):
    host.kill()
    return forward()


def kill_host_after_charge(forward, kill_client, host):
    forward()
    host.kill()


def run_with(fault, ending, client, host, *words):
    def kill_client():
        process.kill()
        process.wait()

    client.host.once(ending, lambda forward: fault(forward, kill_client, host))
    if "kill_client" in fault.__name__:
        process = client.spawn(*words)
        process.communicate()
        code = process.returncode
    else:
        code = client(*words).code
    assert not client.host.faults
    if host.process.poll() is not None:
        host.start()
    return code


@pytest.mark.parametrize(
    ("fault", "charges"),
    [
        (lose_request, 0),
        (lose_reply, 1),
        (fail_after_charging, 1),
        (garble_reply, 1),
        (answer_for_another, 1),
        (send_twice_and_lose_both, 1),
        (kill_client_before_delivery, 0),
        (kill_client_after_charge, 1),
        (kill_host_before_delivery, 0),
        (kill_host_after_charge, 1),
    ],
)
def test_a_fault_in_the_payment_blocks_the_next_until_resolved(client, host, proxy, fault, charges):
    code = run_with(fault, "/hosted/runs", client, host, *PAY)
    assert code == (-9 if "kill_client" in fault.__name__ else 5)
    [unknown] = client.admissions()
    assert (unknown["payment"], unknown["charged_cents"]) == ("unknown", None)
    assert client(*PAY).code == 5
    assert client("build", "upload", client.journal.root.with_suffix(".zip"), "--yes").code == 5
    assert proxy.count("/hosted/runs") == 1

    assert client("hosted", "resolve").code == 0
    [known], wallet = client.admissions(), host.wallet(client.game)
    assert known["payment"] == ("accepted" if charges else "void")
    assert [c.admission_id for c in wallet.charges] == [known["admission_id"]] * charges
    assert known["charged_cents"] == 1000 - wallet.balance_cents == PRICE * charges
    assert client(*PAY).code == 0


@pytest.mark.parametrize("fault", [kill_client_after_charge, kill_host_after_charge])
def test_a_kill_at_the_quote_leaves_nothing_to_resolve(client, host, fault):
    assert run_with(fault, "/hosted/quotes", client, host, *PAY) in (-9, 1)
    assert client.admissions() == host.wallet(client.game).charges == []
    assert client(*PAY).code == 0


@pytest.mark.parametrize("fault", [lose_reply, kill_client_after_charge, kill_host_after_charge])
def test_a_request_that_arrives_after_a_void_is_not_charged(client, host, proxy, fault):
    late = []
    proxy.once("/hosted/runs", late.append)
    assert client(*PAY).code == 5
    assert run_with(fault, "/hosted/resolutions", client, host, "hosted", "resolve") in (-9, 5)
    assert late[0]()[0] == 409
    assert client("hosted", "resolve").json["admissions"][0]["payment"] == "void"
    assert late[0]()[0] == 409
    assert host.wallet(client.game).charges == []


@pytest.mark.parametrize("fault", [kill_client_after_charge, kill_host_after_charge])
def test_a_kill_during_a_cancel_refunds_once(client, host, fault):
    client(*PAY)
    run_with(fault, "/cancel", client, host, "hosted", "cancel")
    canceled = client("hosted", "cancel", "latest").json
    assert (canceled["phase"], canceled["terminal"]) == ("canceled", True)
    assert (canceled["refunded_cents"], host.wallet(client.game).balance_cents) == (PRICE, 1000)


@pytest.mark.parametrize(
    ("ending", "fault", "code"),
    [
        ("/hosted/builds", lose_request, 5),
        ("/hosted/builds", kill_client_after_charge, -9),
        ("/archive", lose_request, 1),
        ("/archive", kill_host_before_delivery, 1),
        ("/archive", kill_host_after_charge, 1),
    ],
)
def test_a_hold_comes_back_after_a_fault_in_an_upload(client, host, tmp_path, ending, fault, code):
    upload = ("build", "upload", pack(tmp_path / "next.zip"), "--yes")
    assert run_with(fault, ending, client, host, *upload) == code
    assert client("hosted", "resolve").code == 0
    until(lambda: host.wallet(client.game).balance_cents == 1000)
    assert all(build["hold_returned"] for build in client("build", "status").json["builds"])
    assert client(*PAY).code == 0


def test_a_copy_of_a_refused_request_is_not_charged_once_there_is_money(client, host, proxy):
    copies = []
    for _ in range(1000 // PRICE):
        client(*PAY)
    proxy.once("/hosted/runs", lambda forward: copies.append(forward) or forward())
    refused = client(*PAY)
    assert (refused.code, refused.error) == (4, "hosted_funding_required")
    assert "add $0.08" in refused.err
    host.fund(client.game, 500)
    assert copies[0]()[0] == 402
    assert len(host.wallet(client.game).charges) == 8


def test_twenty_clients_on_a_wallet_for_five_get_five(host, tmp_path):
    host.fund("crowd", 5 * PRICE)
    clients = [Client(tmp_path / f"client-{n % 10}", host, "crowd") for n in range(20)]
    clients[0].upload()
    crowd = [sys.executable, "-c", CROWD, json.dumps([client.words(*PAY) for client in clients])]
    done = subprocess.run(crowd, env=environment(**ENV), capture_output=True, text=True)
    assert json.loads(done.stdout.splitlines()[-1]) == [0] * 5 + [4] * 15
    known = [a["admission_id"] for c in clients[:10] for a in c.admissions() if a["admission_id"]]
    assert sorted(known) == sorted(c.admission_id for c in host.wallet("crowd").charges)
    balance = 0
    for event in host.journal.read("host/ledger"):
        if getattr(event, "game", None) == "crowd":
            balance += {"wallet.funded": 5 * PRICE, "charge.made": -PRICE}.get(event.type, 0)
            assert balance >= 0
    assert balance == host.wallet("crowd").balance_cents == 0


def test_processes_that_pay_one_saved_quote_make_one_charge(client, host, proxy, tmp_path):
    client("hosted", "quote", "--out", tmp_path / "quote.json")
    payers = [client, client, Client(tmp_path / "elsewhere", proxy, client.game)]
    processes = [p.spawn(*PAY, "--quote", tmp_path / "quote.json", "--json") for p in payers]
    ids = {json.loads(process.communicate()[0])["admission_id"] for process in processes}
    assert [charge.admission_id for charge in host.wallet(client.game).charges] == list(ids)
    assert proxy.count("/hosted/runs") == 2


def test_a_payment_in_flight_makes_the_next_wait_its_turn(client, host, proxy):
    second = []

    def hold_the_first(forward):
        # A waiter opens the lock's file only for an instant at each try, so ask inotify.
        libc, lock = ctypes.CDLL(None), client.journal.root / f"admissions/.{client.game}.lock"
        with open(libc.inotify_init(), "rb") as opens:
            assert libc.inotify_add_watch(opens.fileno(), bytes(lock), IN_OPEN) >= 0
            second.append(client.spawn(*PAY))
            until(lambda: second[0].poll() is not None or select([opens], [], [], 0)[0])
        with suppress(subprocess.TimeoutExpired):  # Without the lock, it would find an unknown.
            second[0].wait(0.3)
        return forward()

    proxy.once("/hosted/runs", hold_the_first)
    assert client(*PAY).code == 0
    second[0].communicate()
    assert (second[0].returncode, len(host.wallet(client.game).charges)) == (0, 2)


def test_no_payment_goes_out_when_the_intent_cannot_be_written(client, host, proxy):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400, 400))

    process = client.spawn(*PAY, preexec_fn=fill_the_disk)
    assert "No payment was sent" in process.communicate()[1]
    assert (process.returncode, proxy.count("/hosted/runs"), client.admissions()) == (4, 0, [])
    assert client(*PAY).code == 0


def test_an_acceptance_that_cannot_be_written_is_an_unknown(client, host):
    client(*PAY)
    stream = client.journal.path(f"admissions/{client.admissions()[0]['key']}")
    room = len(b"".join(stream.read_bytes().splitlines(keepends=True)[:2])) + 50
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}
    process = client.spawn(*PAY, **limit)
    process.communicate()
    assert process.returncode == 5
    assert client("hosted", "resolve").json["admissions"][0]["charged_cents"] == PRICE
    assert len(host.wallet(client.game).charges) == 2


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux limits another process")
def test_a_host_that_cannot_write_neither_charges_nor_voids(client, host, proxy):
    pid, usual = host.process.pid, resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(forward):
        room = host.journal.path("host/ledger").stat().st_size + 50
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (room, usual[1]))
        return forward()

    proxy.once("/hosted/runs", fill_the_disk)
    codes = client(*PAY).code, client("hosted", "resolve").code
    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
    assert codes == (5, 5)
    assert client("hosted", "resolve").json["admissions"][0]["payment"] == "void"
    assert host.wallet(client.game).balance_cents == 1000


def test_the_same_host_at_another_address_still_blocks_and_resolves(client, host, proxy):
    proxy.once("/hosted/runs", lambda forward: forward() and None)
    client(*PAY)
    direct = Client(client.journal.root, host, client.game)
    assert direct(*PAY).code == 5
    assert direct("hosted", "resolve").json["admissions"][0]["payment"] == "accepted"


def test_a_person_decides_when_the_host_is_gone_and_the_host_outranks_them(
    client, host, proxy, tmp_path
):
    proxy.once("/hosted/runs", lambda forward: forward() and None)
    client(*PAY)
    with Served(tmp_path / "replacement", "--workers", 0) as proxy.host:
        replaced = client("hosted", "resolve")
    assert (replaced.code, client("hosted", "resolve").code) == (5, 5)
    assert "no longer the host that was paid" in replaced.err
    word = ("hosted", "resolve", "latest", "--record", "void")
    assert client(*word, offline=True).code == 2
    assert client(*word, "--reason", "The operator saw none", offline=True).code == 0
    assert client.admissions()[0]["payment"] == "void"
    proxy.host = host
    assert client("hosted", "resolve").json["admissions"][0]["charged_cents"] == PRICE


def test_the_last_upload_is_played_though_the_hosts_clock_stepped_back(client, proxy):
    def stepped(forward):
        status, body = forward()
        listed = json.loads(body)
        listed["builds"][-1]["created_at"] = "2020-01-01T00:00:00Z"
        return status, json.dumps(listed).encode()

    last = client.upload({"index.html": "Mended"})
    proxy.once("hosted/builds", stepped)
    assert client("hosted", "quote").json["quote"]["order"]["build_id"] == last
