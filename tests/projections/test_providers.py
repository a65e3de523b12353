"""A provider is one row: with it alone, the provider is recorded, imported, priced and played."""

import json
import os
from decimal import Decimal

import httpx
import pytest

from fakes.answers import answered, chat
from fakes.month import reconciled, write_csv
from fakes.provider import openai_reply, provider
from runtally.drivers.capture import record
from runtally.drivers.play import Options, play
from runtally.journal import Journal, Refused
from runtally.projections.costs import dispatches
from runtally.projections.providers import PROVIDERS, Provider, engine_serving, model_name
from runtally.tools.cli import main

ACME = Provider(
    name="acme-ai",
    vendor="acme",
    apis=("chat_completions",),
    hosts=("api.acme.example",),
    models="roadrunner",
    base_url="https://api.acme.example/v1",
    key_variable="ACME_API_KEY",
    url_variable="ACME_BASE_URL",
)
USAGE = {"prompt_tokens": 1_000_000, "completion_tokens": 0}


@pytest.fixture(autouse=True)
def registered():
    PROVIDERS.append(ACME)
    yield
    PROVIDERS.remove(ACME)


def test_its_calls_are_captured_imported_priced_and_reconciled(journal, tmp_path, capsys):
    answer = httpx.Response(200, json={"model": "coyote", "usage": USAGE})
    with record(journal) as run:
        client = run.wrap(httpx.Client(transport=httpx.MockTransport(lambda _: answer)))
        client.post("https://api.acme.example/v1/chat/completions", json={})
    log, rates = tmp_path / "calls.jsonl", tmp_path / "rates.toml"
    log.write_text(json.dumps({"timestamp": "2026-06-21", "model": "roadrunner", "usage": USAGE}))
    rate = '[[rate]]\nprovider = "acme"\nmodel = "{}"\ninput = {}\noutput = 0\n'
    rates.write_text(rate.format("coyote", 2) + rate.format("roadrunner", 5))
    at = ("--json", "--journal", str(journal.root))
    assert main(["import", str(log), *at]) == 0
    capsys.readouterr()
    assert main(["economics", "--rates", str(rates), *at]) == 0
    money = json.loads(capsys.readouterr().out)
    assert (money["cost"], money["billing"]["vendors"]) == (
        {"usd": "7", "basis": "complete"},
        ["acme"],
    )

    header = ["BilledCost", "BillingCurrency", "ChargePeriodStart", "ChargePeriodEnd"]
    row = ["1.00", "USD", "2026-06-21T00:00:00Z", "2026-06-22T00:00:00Z", "Usage", "Acme Inc."]
    bill = write_csv(tmp_path / "focus.csv", [*header, "ChargeCategory", "ProviderName"], row)
    [line] = reconciled(journal, bill).lines
    assert (line.provider, line.journal_usd, line.verdict) == ("acme", Decimal(1), "match")


def test_it_plays_with_its_own_key_and_base_url(journal, tmp_path):
    (game := tmp_path / "game.html").write_text("<button>Start</button>")
    options = Options(model="acme-ai:roadrunner", offline=True)
    with pytest.raises(Refused, match="ACME_API_KEY"):
        play(game, options, journal=journal.root)
    with provider(openai_reply({"why": "Done.", "action": {"kind": "quit"}})) as server:
        settings = {"ACME_API_KEY": "an-acme-secret", "ACME_BASE_URL": server.url}
        report = play(game, options, journal=journal.root, environ=os.environ | settings)
    assert report.runs[0].ended == "quit"
    assert server.requests[0].headers["authorization"] == "Bearer an-acme-secret"
    assert {d.started.engine for d in dispatches(journal.read(f"runs/{report.id}"))} == {"acme-ai"}
    assert Journal(journal.root, environ=settings).scrub("an-acme-secret") == "[redacted]"


def test_a_statement_and_a_call_name_a_model_alike():
    assert model_name("Claude Haiku 4.5") == model_name("claude-haiku-4-5-20251001")
    assert model_name("Claude 3.5 Sonnet") == model_name("claude-3-5-sonnet-latest")
    assert model_name("Claude Haiku 4.5") != model_name("claude-haiku-4")


@pytest.mark.parametrize(
    ("url", "model", "engine"),
    [
        ("https://api.groq.com/openai/v1", "openai/gpt-oss-120b", "groq"),
        ("https://router.huggingface.co/together/v1", "a/b", "huggingface_together"),
        ("https://bedrock-mantle.us-east-1.api.aws/v1", "openai.gpt-5.5", "bedrock"),
        ("https://api.openai.com.example.org/v1", "gpt-4o", "unknown-host"),
        ("https://llm.example/v1", "claude-haiku-4-5", "unknown-host"),
        ("http://localhost:11434/v1", "qwen3:0.6b", "unknown-host"),
        ("http://127.0.0.1:4000/v1", "claude-haiku-4-5", "anthropic"),
        ("http://[::1]:4000/v1", "our-alias", "openai"),
    ],
)
def test_the_host_says_who_bills(journal, url, model, engine):
    dispatch = answered(journal, f"{url}/chat/completions", chat(model), model=model)
    assert dispatch.started.engine == engine


@pytest.mark.parametrize(
    ("model", "engine"),
    [
        ("us.anthropic.claude-sonnet-4-6", "bedrock"),
        ("bedrock/anthropic.claude-v2", "bedrock"),
        ("claude-haiku-4-5@20251001", "vertex"),
        ("anthropic/claude-haiku-4-5", "anthropic"),
        ("groq/openai/gpt-oss-120b", "groq"),
        ("openai/gpt-oss-120b", None),
        ("deepseek-ai/DeepSeek-R1", None),
        ("meta-llama/llama-3.3-70b-instruct:free", "openrouter"),
        ("models/gemini-2.5-pro", "gemini"),
    ],
)
def test_a_logged_models_name_may_show_who_bills(model, engine):
    assert engine_serving(model) == engine
