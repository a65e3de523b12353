"""Every route, against every kind of token."""

import re
from hashlib import sha256
from types import SimpleNamespace

import httpx
import pytest

from fakes.hosts import TOKEN, Client, Served
from runtally.drivers.host_server import fund, issue_token, revoke_token
from runtally.drivers.host_server._app import application
from runtally.drivers.host_server._ledger_store import LedgerStore
from runtally.drivers.host_server._tokens import GameTokens, digest_of
from runtally.journal import DamagedJournal, events
from runtally.projections.wallet import Policy

# What a token that opens the game gets. An empty body is a bad request, and the build is uploaded.
ROUTES = {
    "GET hosted/capabilities": 200,
    "GET hosted/wallet": 200,
    "GET hosted/builds": 200,
    "POST hosted/builds": 400,
    "GET hosted/builds/{build}": 200,
    "PUT hosted/builds/{build}/archive": 409,
    "POST hosted/quotes": 400,
    "POST hosted/runs": 400,
    "GET hosted/runs/{admission}": 200,
    "POST hosted/runs/{admission}/cancel": 200,
    "POST hosted/resolutions": 400,
    "GET jobs/{job}": 200,
    "GET jobs/{job}/runs": 200,
    "GET jobs/{job}/report": 200,
    "GET jobs/{job}/journal": 200,
    "GET jobs/{job}/journal/{stream}": 200,
    "GET jobs/{job}/evidence/{name}": 200,
}
OPENS = {
    "operator's": True,
    "the game's": True,
    "another game's": False,
    "revoked": False,
    "the stored hash": False,
    "the token's id": False,
    "not a bearer": False,
    "made up": False,
    "none": False,
}


def played(host, folder, game):
    """A game with a token of its own, and a settled run that has a frame."""
    host.fund(game, 1000)
    token_id, token = issue_token(host.journal, game)
    client = Client(folder / game, host, game)
    build = client.upload()
    paid = client("hosted", "run", "--yes", env={"RUNTALLY_HOST_TOKEN": token}).json["admission_id"]
    frame = host.journal.keep_evidence(game.encode(), "png")
    with host.journal.writer(f"runs/{game}") as writer:
        writer.append(events.RunStarted(kind="play", subject=game, controller="explorer"))
        writer.append(events.ScreenObserved(step=0, url="/", title="", text="", frame=frame))
        writer.append(events.RunEnded(reason="finished"))
    work = [
        events.WorkStarted(admission_id=paid),
        events.WorkAssigned(admission_id=paid, controller="explorer", run_id=game),
        events.ChargeSettled(admission_id=paid, outcome="completed", refunded_cents=0, metered_s=1),
    ]
    with LedgerStore(host.journal) as store:
        store.change(lambda _: work)
    ids = {"build": build, "admission": paid, "job": paid.replace("ha_", "hj_")}
    ids |= {"stream": f"runs/{game}", "name": frame}
    return SimpleNamespace(client=client, token=token, token_id=token_id, ids=ids)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokens")
    with Served(folder / "host", "--workers", 0) as host, httpx.Client(verify=False) as http:

        def ask(route, game, header, ids, **options):
            method, path = route.format(**ids).split()
            url = f"{host.url}/api/v1/games/{game}/playtest/{path}"
            headers = {"authorization": header} if header else {}
            return http.request(method, url, headers=headers, **options)

        ours, theirs = (played(host, folder, game) for game in ("ours", "theirs"))
        yield SimpleNamespace(host=host, ask=ask, ours=ours, theirs=theirs)


def test_the_table_has_every_route(journal):
    with LedgerStore(journal) as store:
        [mount] = application(store, None, Policy(), 0, TOKEN)._app.routes
    routes = mount.routes
    served = {f"{method} {each.path_format[1:]}" for each in routes for method in each.methods}
    assert {route for route in served if not route.startswith("HEAD")} == set(ROUTES)


@pytest.mark.parametrize("kind", OPENS)
def test_every_route_against_every_kind_of_token(world, kind):
    ours, journal = world.ours, world.host.journal
    revoked_id, revoked = issue_token(journal, "ours")
    assert world.ask("GET hosted/wallet", "ours", f"Bearer {revoked}", {}).status_code == 200
    revoke_token(journal, "ours", revoked_id)
    header = {
        "operator's": f"Bearer {TOKEN}",
        "the game's": f"Bearer {ours.token}",
        "another game's": f"Bearer {world.theirs.token}",
        "revoked": f"Bearer {revoked}",
        "the stored hash": f"Bearer {sha256(ours.token.encode()).hexdigest()}",
        "the token's id": f"Bearer {ours.token_id}",
        "not a bearer": f"Basic {ours.token}",
        "made up": f"Bearer rt_game_{'0' * 64}",
        "none": None,
    }[kind]
    routes = ROUTES | {"GET nowhere": 404}
    answers = {route: world.ask(route, "ours", header, ours.ids).status_code for route in routes}
    assert answers == (routes if OPENS[kind] else dict.fromkeys(routes, 401))


def test_a_games_own_routes_reach_nothing_of_another_game(world):
    ours, theirs, header = world.ours, world.theirs, f"Bearer {world.ours.token}"
    for route in ROUTES:
        for part in re.findall(r"{(\w+)}", route):
            mixed = ours.ids | {part: theirs.ids[part]}
            assert world.ask(route, "ours", header, mixed).status_code == 404, (route, part)
    for game in ("Ours", "ours.", "ours%2F..%2Ftheirs", "theirs%2Fplaytest%2F..%2F..%2Fours"):
        assert world.ask("GET hosted/wallet", game, header, {}).status_code == 401
    order = {"build_id": theirs.ids["build"], "controllers": ["explorer"], "steps": 1}
    assert world.ask("POST hosted/quotes", "ours", header, {}, json=order).status_code == 404
    quote = world.ask("POST hosted/quotes", "theirs", f"Bearer {TOKEN}", {}, json=order).json()
    payment = {"key": "k"} | {name: quote[name] for name in ("quote_id", "plan_hash", "due_cents")}
    assert world.ask("POST hosted/runs", "ours", header, {}, json=payment).status_code == 409
    assert world.ask("POST hosted/runs", "theirs", f"Bearer {TOKEN}", {}, json=payment).is_success


def test_a_token_for_a_game_with_no_wallet_comes_with_a_warning(journal):
    fund(journal, "lanterns", 100, None)
    host = Client(journal.root, None, None)
    right, wrong = (
        host("host", "token", "--game", game, "--new", offline=True, as_json=False).err
        for game in ("lanterns", "lantrens")
    )
    assert "warning" not in right
    assert "lantrens has no wallet yet" in wrong and "These have one: lanterns." in wrong


def test_an_operator_makes_lists_and_revokes_a_token_that_is_stored_nowhere(journal):
    def host(*words, **options):
        return Client(journal.root, None, None)("host", *words, offline=True, **options)

    token = host("token", "--game", "g", "--new", as_json=False).out.strip()
    host("fund", "--game", "g", "1.00", "--note", f"for {token}")
    assert GameTokens(journal).opens(digest_of(token), "g")
    [listed] = host("token", "--game", "g").json["tokens"]
    assert host("token", "--game", "other", "--revoke", listed["id"]).code == 2
    assert listed["id"] in host("token", "--game", "g", "--revoke", listed["id"], as_json=False).out
    assert not GameTokens(journal).opens(digest_of(token), "g")
    assert all(token[8:] not in path.read_text() for path in journal.root.rglob("*.jsonl"))

    stream = journal.path("host/tokens")
    stream.write_bytes(stream.read_bytes().replace(b"token.revoked", b"token.revokes"))
    with pytest.raises(DamagedJournal, match="may hide a revocation"):
        GameTokens(journal).opens(digest_of(token), "g")
