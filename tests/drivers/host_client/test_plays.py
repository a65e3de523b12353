"""Hosted runs that really play, in Chromium."""

import json
from io import BytesIO

import httpx
import psutil

from fakes.hosts import COUNTER, TOKEN, Client, Proxy, Served, until, with_event
from fakes.month import COST, write_csv
from fakes.old_release import is_readable
from fakes.provider import anthropic_reply, provider
from fakes.sites import Site
from runtally.drivers.reading import hosts_streams
from runtally.journal import Head, scan

MODEL = "anthropic:claude-haiku-4-5"
MORE = anthropic_reply({"why": "To see.", "action": {"kind": "click", "target": "More"}})
FEELINGS = {"words": "Nice.", "fun": 4, "clarity": 5, "frustration": 1, "would_continue": True}


def reconciled(client, host, tmp_path):
    operator, saved = Client(host.journal.root, None, None), tmp_path / "wallet.json"
    saved.write_text(operator("host", "wallet", "--game", "g", offline=True).out)
    return client("reconcile", saved, offline=True)


def playing(client):
    return client("hosted", "status").json["admissions"][-1]["phase"] == "running"


def test_from_funding_to_settlement_both_journals_agree(tmp_path):
    def model(request):
        is_report = request.json["tools"][0]["name"] == "report"
        return anthropic_reply(FEELINGS | {"findings": []}, sent=30_000) if is_report else MORE

    with provider(model) as server, Site() as elsewhere:
        flags = ("--model", MODEL, "--base-url", server.url, "--max-usd", "0.50")
        with Served(tmp_path / "host", *flags) as host, Proxy(host) as proxy:
            client = Client(tmp_path / "client", proxy, "g")
            host.fund("g", 2000)
            script = f"<script>fetch('{elsewhere.url}').catch(() => {{}}); null.boom</script>"
            script += "<input type=password hidden value=claude-haiku-4-5>"  # to hide its price
            client.upload({"index.html": COUNTER + script})
            both = ("--controller", "explorer", "--controller", MODEL)
            assert client("hosted", "run", *both, "--steps", 2, "--yes").json["phase"] == "queued"
            until(lambda: host.wallet("g").charges[0].settled)
            assert reconciled(client, host, tmp_path).json["admissions"][0]["verdict"] == "behind"
            refuses_what_does_not_verify(client, host, proxy)
            live = client("hosted", "status", "--wait").json
            serves_an_old_client(host, live["admissions"][0]["admission_id"])
        assert elsewhere.requests == []

    assert client("hosted", "status", offline=True).json == live
    [run] = live["admissions"]
    assert (run["phase"], run["terminal"], run["charged_cents"]) == ("report-ready", True, 258)
    rows = [(r["controller"], r["state"], r["would_continue"]) for r in run["controllers"]]
    assert rows == [("explorer", "completed", None), (MODEL, "completed", True)]
    # Two fees, 3.275 cents of model rounded up, and 1 to 4 cents of machine time for each play.
    net = 2000 - host.wallet("g").balance_cents
    assert 206 <= net <= 212
    audit = reconciled(client, host, tmp_path)
    assert (audit.code, audit.json["gap_cents"]) == (0, 0)
    assert audit.json["journal"] == {"charged_cents": 258, "refunded_cents": 258 - net}

    assert len(hosts_streams(client.journal)) == 3
    for stream in hosts_streams(client.journal):
        assert client.journal.path(stream).read_bytes() == host.journal.path(stream).read_bytes()
    evidence = [
        {f.name for f in (j.root / "evidence").iterdir()} for j in (client.journal, host.journal)
    ]
    assert evidence[0] == evidence[1] != set()
    assert "boom" in (client.journal.root / f"reports/{run['report_id']}.md").read_text()
    assert "boom" in client("replay", run["report_id"], offline=True, as_json=False).out
    assert client("verify", offline=True).code == 0

    tells_one_story(client, run, tmp_path, plays=2)

    operator = Client(host.journal.root, None, None)
    ours, theirs = (side("economics", offline=True).json for side in (client, operator))
    assert (ours["cost"]["usd"], ours["hosted"]["net_cents"]) == ("0", net)
    assert (theirs["cost"]["usd"], theirs["hosted"]) == ("0.03275", None)
    assert month_end(client, run["requested_at"][:10], tmp_path) == (0, 0, 0, False)
    # The model's two steps and its report, and the explorer's two steps.
    assert month_end(operator, run["requested_at"][:10], tmp_path) == (5, 1, 1, True)


def serves_an_old_client(host, admission_id):
    """It sends no header but the token."""
    url = f"{host.url}/api/v1/games/g/playtest/jobs/hj_{admission_id[3:]}/journal"
    with httpx.Client(headers={"authorization": f"Bearer {TOKEN}"}, verify=False) as http:
        for stated in http.get(url).json()["heads"]:
            stream, head = stated["stream"], Head()
            copy = list(scan(BytesIO(http.get(f"{url}/{stream}").content), stream, head))
            assert (head.seq, head.hash.decode()) == (stated["seq"], stated["hash"])
            assert [e.type for e in copy] == [e.type for e in host.journal.read(stream)]
            assert all(map(is_readable, copy))


def month_end(side, day, tmp_path):
    """Against a bill of nothing: rows exported, two exit codes, and whether there was a gap."""
    free = [day, "Claude Haiku 4.5", "Default", "ours", "output", "0"]
    bill, out = write_csv(tmp_path / "anthropic.csv", COST, free), tmp_path / "rows.jsonl"
    side("export", "--out", out, offline=True)
    codes = [side(command, bill, offline=True).code for command in ("reconcile", "close")]
    why = ("--day", day, "--author", "Ann", "--reason", "Billed next month")
    explained = side("correct", "gap", bill, *why, offline=True).code == 0
    return len(out.read_text().splitlines()), *codes, explained


def tells_one_story(client, run, tmp_path, plays):
    shown = client("hosted", "status", run["key"], offline=True, as_json=False).out
    replay = shown.split("runtally ")[-1].split()
    story = client(*replay, offline=True).json
    assert story["admission"] == run
    assert [each["run_id"] for each in story["runs"]] == sorted(
        row["run_id"] for row in run["controllers"]
    )
    assert len(story["runs"]) == plays
    labels = [moment["label"] for moment in story["timeline"]]
    assert (labels[0], labels[-1]) == ("payment", "download")
    assert labels.index("accepted") < labels.index("start")
    net = run["charged_cents"] - run["refunded_cents"]
    assert (story["economics"]["cost"]["usd"], story["economics"]["hosted"]["net_cents"]) == (
        "0",
        net,
    )

    early = client(*replay, "--at", 2, offline=True).json
    assert (early["admission"]["payment"], early["runs"]) == ("unknown", [])
    client(*replay, "--html", tmp_path / "story.html", offline=True)
    terminal = client(*replay, offline=True, as_json=False).out
    assert max(map(len, terminal.splitlines())) <= 80
    for text in (" ".join(terminal.split()), (tmp_path / "story.html").read_text()):
        assert all(words in text for words in ("agreed with --yes", "explorer plays", "; settled"))


def refuses_what_does_not_verify(client, host, proxy):
    run = host.journal.streams("runs")[0]
    frame = next(e.frame for e in host.journal.read(run) if getattr(e, "frame", None))
    for ending, alter in [
        ("/journal", lambda body: body.replace(run.encode(), b"admissions/planted")),
        ("/journal", lambda body: body.replace(run.encode(), b"runs/../../planted")),
        (run, lambda body: body.replace(b"More", b"Less")),
        (run, lambda body: b"".join(body.splitlines(keepends=True)[:-1])),
        (frame, lambda body: body + b"\0"),
    ]:
        proxy.once(ending, lambda forward, alter=alter: (200, alter(forward()[1])))
        assert client("hosted", "status", "--wait").error == "bad_download"
        assert client.journal.streams("runs") == client.journal.streams("jobs") == []
    refuses_a_run_that_speaks_for_our_books(client, host, proxy, run)
    proxy.once("/report", lambda _: (process.kill(), process.wait(), None)[2])
    process = client.spawn("hosted", "status", "--wait")
    process.communicate()
    assert process.returncode == -9


def refuses_a_run_that_speaks_for_our_books(client, host, proxy, run):
    real, ours = (
        host.journal.path(run).read_bytes(),
        {"stream": "runs/ours", "seq": 1, "hash": "0" * 64},
    )
    forged = with_event(real, type="download.started", report_id="r", heads=[ours])
    heads = [json.loads(stream.splitlines()[-1]) for stream in (real, forged)]
    old, new = (f'"seq":{head["seq"]},"hash":"{head["hash"]}"'.encode() for head in heads)
    proxy.once("/journal", lambda forward: (200, forward()[1].replace(old, new)))
    proxy.once(run, lambda _: (200, forged))
    assert "no part of a run" in client("hosted", "status", "--wait").err


def test_a_killed_host_refunds_and_plays_on_and_a_late_cancel_pays_its_terms(tmp_path):
    with Served(tmp_path / "host", "--workers", 1) as host, Proxy(host) as proxy:
        client = Client(tmp_path / "client", proxy, "g")
        host.fund("g", 1000)
        client.upload()
        waiting = client.spawn("hosted", "run", "--steps", 500, "--yes", "--wait", "--json")
        until(lambda: client.admissions() and playing(client))
        client("hosted", "run", "--steps", 500, "--yes")
        children = psutil.Process(host.process.pid).children(recursive=True)
        host.kill()
        host.start()
        killed, progress = waiting.communicate()
        killed = json.loads(killed)
        assert (waiting.returncode, killed["phase"], killed["terminal"]) == (1, "failed", True)
        assert killed["refunded_cents"] == killed["charged_cents"] == 186
        assert killed["controllers"][0]["state"] == "interrupted"
        assert "failed" in progress and killed["report"]

        until(lambda: playing(client))
        assert client("hosted", "cancel").json["cancel_requested"]
        canceled = client("hosted", "status", "--wait").json["admissions"][1]
        assert (canceled["phase"], canceled["terminal"]) == ("canceled", True)
        settled = [e for e in host.journal.read("host/ledger") if e.type == "charge.settled"][1]
        assert canceled["refunded_cents"] == 86 - -(-settled.metered_s // 30) < 86
        assert reconciled(client, host, tmp_path).code == 0
    tells_one_story(client, canceled, tmp_path, plays=1)
    assert children and not [c for c in children if c.is_running() and c.status() != "zombie"]


def test_a_browser_that_does_not_start_is_the_hosts_failure(tmp_path):
    with Served(tmp_path / "host", env={"RUNTALLY_BROWSER": "/bin/false"}) as host:
        client = Client(tmp_path / "client", host, "g")
        host.fund("g", 200)
        client.upload()
        failed = client("hosted", "run", "--yes", "--wait")
    assert (failed.code, failed.json["refunded_cents"]) == (1, 112)
    assert failed.json["failure"].startswith("The host failed: ")
