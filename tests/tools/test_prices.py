"""`runtally prices`, and one's own rates that price nothing."""

import json
import threading
from decimal import Decimal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fakes.cli import runtally
from fakes.month import call, costs, record

NEW_MODEL = {"id": "claude-new-9", "match": {"equals": "claude-new-9"}}
NEW_MODEL["prices"] = {"input_mtok": 7, "output_mtok": 35}
DATA = [{"id": "anthropic", "name": "Anthropic", "api_pattern": "x", "models": [NEW_MODEL]}]


@pytest.fixture
def mirror(tmp_path):
    (tmp_path / "data.json").write_text(json.dumps(DATA))
    (tmp_path / "wrong.json").write_text('[{"id": 1}]')
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


def test_a_rate_is_shown_with_its_source_and_age():
    words = "prices", "us.anthropic.claude-sonnet-4-6", "--day", "2026-06-21"
    shown = runtally(*words, "--json").json
    assert (shown["rate"]["provider"], shown["rate"]["prices"][0]["input"]) == ("aws", "3.3")
    assert (shown["rate"]["source"].startswith("genai-prices"), shown["age_days"] >= 0) == (
        True,
        True,
    )
    assert "16.5" in runtally(*words).stdout


def test_an_update_prices_a_new_model_and_a_bad_one_changes_nothing(journal, mirror, tmp_path):
    run = partial(runtally, env={"XDG_DATA_HOME": str(tmp_path / "data")})
    record(journal, call(input=1_000_000, model="claude-new-9"))
    [unpriced] = run("economics", "--json", journal=journal).json["unpriced"]
    assert "runtally prices update" in unpriced["reason"]
    assert run("prices", "claude-new-9").returncode == 1
    assert run("prices", "update", "--url", f"{mirror}/data.json").returncode == 0
    for name, code in (("wrong.json", 2), ("missing.json", 1)):
        failed = run("prices", "update", "--url", f"{mirror}/{name}")
        assert (failed.returncode, "as they were" in failed.stderr) == (code, True)
    money = run("economics", "--json", journal=journal).json
    assert (Decimal(money["cost"]["usd"]), "data of 20" in money["rates"][0]) == (7, True)
    assert run("prices", "claude-new-9", "--json").json["age_days"] in (0, 1)
    (tmp_path / "data/runtally/prices.json").write_text("{")
    assert "delete that file" in run("prices", "claude-new-9").stderr


def test_a_rate_of_ones_own_is_used_in_any_case_or_else_is_reported(journal, tmp_path):
    rate = (
        '[[rate]]\nprovider = "Anthropic"\nmodel = "{}"\ntier = "Standard"\ninput = 2\noutput = 2\n'
    )
    (rates := tmp_path / "r.toml").write_text(
        rate.format("claude-haiku-4-5") + rate.format("hiaku")
    )
    record(journal, call(input=1_000_000))
    for _ in ("folded", "cached"):
        money = runtally("economics", "--rates", rates, "--json", journal=journal).json
        [warning] = money["warnings"]
        assert (Decimal(money["cost"]["usd"]), "hiaku (r.toml" in warning) == (2, True)
    bill = costs(tmp_path / "c.csv", (21, "input_no_cache", "2.00"))
    for command in ("reconcile", "close"):
        said = runtally(command, bill, "--rates", rates, journal=journal).stderr
        assert (said.count("priced no call"), "hiaku" in said) == (1, True)


@pytest.mark.parametrize(("price", "warned"), [("0.0000008", True), ("0.02", False), ("0", False)])
def test_a_price_for_one_token_gives_a_warning(tmp_path, price, warned):
    rate = f'[[rate]]\nprovider = "openai"\nmodel = "m"\ninput = {price}\noutput = {price}\n'
    (path := tmp_path / "r.toml").write_text(rate)
    done = runtally("prices", "m", "--engine", "openai", "--rates", path)
    assert (done.returncode, "for a million tokens" in done.stderr) == (0, warned)
    (game := tmp_path / "game.html").write_text("<p>Hello")
    # A pipe can be read only once.
    planned = runtally("play", game, "--dry-run", "--rates", "/dev/stdin", input=rate, cwd=tmp_path)
    assert planned.stdout.startswith("Plan: 1 run")
    assert ("for a million tokens" in planned.stderr) == warned
