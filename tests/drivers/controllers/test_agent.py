"""The gate and the books for an agent, with a stand-in program. The real ones are opt-in."""

import json
import os
import sys

import pytest

from fakes.cli import runtally
from fakes.provider import provider
from fakes.vendor import Say, Vendor
from fakes.wire import tokens
from runtally.drivers.play import Options, Settings, play
from runtally.journal import BadInput
from runtally.projections.costs import dispatches
from runtally.projections.play import requirements
from runtally.projections.providers import provider_named

CLAUDE, CODEX = "anthropic-agent:claude-haiku-4-5", "openai-agent:gpt-5"
WAIT = {"why": "To see.", "action": {"kind": "wait", "ms": 1}}
# It answers to both names. The variables that start with FAKE say how it behaves.
STAND_IN = """
import json, os, sys, urllib.request

env, words = os.environ.get, sys.argv[1:]
with open(sys.argv[0] + ".log", "a") as log:
    print(*words, file=log)
if "--version" in words:
    print(env("FAKE_VERSION", "9.0.0"))
elif "auth" in words:
    method = env("FAKE_SIGN_IN") or (env("ANTHROPIC_API_KEY") and "api_key")
    print(json.dumps({"loggedIn": bool(method), "authMethod": method}))
elif "login" in words:
    print(f"Logged in using {env('FAKE_SIGN_IN')}", file=sys.stderr)
    sys.exit(not env("FAKE_SIGN_IN"))
for turn, line in enumerate(sys.stdin, 1):
    if env("FAKE_CRASH"):
        sys.exit("Error: out of order")
    if not env("FAKE_GOES_ROUND"):
        said = [json.loads(line)["message"]]
        body = json.dumps({"model": "claude-haiku-4-5", "max_tokens": 999, "messages": said})
        urllib.request.urlopen(env("ANTHROPIC_BASE_URL") + "/v1/messages", body.encode()).read()
    usage = {"claude-haiku-4-5": {"inputTokens": 100 * turn, "outputTokens": 10 * turn}}
    print(json.dumps({"type": "system", "subtype": "init", "tools": env("FAKE_TOOLS", "").split()}))
    result = {"type": "result", "result": env("FAKE_REPLY"), "modelUsage": usage}
    print(json.dumps(result), flush=True)
"""
FEELINGS = {"words": "Nice.", "fun": 4, "clarity": 5, "frustration": 1, "would_continue": True}


@pytest.fixture
def programs(tmp_path):
    (folder := tmp_path / "bin").mkdir()
    for name in ("claude", "codex"):
        (folder / name).write_text(f"#!{sys.executable} -S\n{STAND_IN}")
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture
def gate(journal, programs):
    def check(model, environ, **options):
        environ = {"RUNTALLY_BROWSER": sys.executable, "PATH": str(programs)} | environ
        settings = Settings(Options(config=os.devnull, model=model, **options), journal, environ)
        return requirements(settings.requirements(settings.controller(model)))

    return check


@pytest.fixture
def run(journal, programs, tmp_path):
    def go(environ, **options):
        (game := tmp_path / "game.html").write_text("<button>Go")
        own = {"RUNTALLY_CLAUDE": str(programs / "claude"), "FAKE_SIGN_IN": "claude.ai"}
        environ = os.environ | own | {"FAKE_REPLY": json.dumps(WAIT | FEELINGS)} | environ
        with provider(vendor := Vendor(lambda _: Say(WAIT), strict=False)) as server:
            given = Options(model=CLAUDE, base_url=server.url, steps=2, **options)
            report = play(game, given, journal=journal.root, environ=environ)
        return report.runs[0], dispatches(journal.read(f"runs/{report.id}")), vendor

    return go


PLAN, BILLING = {"FAKE_SIGN_IN": "claude.ai"}, "RUNTALLY_BILLING"
CLOUD = {"FAKE_SIGN_IN": "third_party", BILLING: "cloud", "CLAUDE_CODE_USE_VERTEX": "1"}


@pytest.mark.parametrize(
    ("model", "environ", "cap", "missing"),
    [
        (CLAUDE, PLAN, "1", []),
        (CLAUDE, {"ANTHROPIC_API_KEY": "k"}, "1", []),
        (CLAUDE, PLAN | {"PATH": ""}, None, ["claude"]),
        (CLAUDE, PLAN | {"RUNTALLY_CLAUDE": "/nowhere"}, None, ["claude"]),
        (CLAUDE, PLAN | {"FAKE_VERSION": "2.0.999 (Claude Code)"}, None, ["version"]),
        (CLAUDE, PLAN | {"FAKE_VERSION": "what?"}, None, ["version"]),
        (CLAUDE, {}, None, ["sign-in"]),
        (CLAUDE, {"ANTHROPIC_API_KEY": "k", BILLING: "subscription"}, None, ["sign-in"]),
        (CLAUDE, CLOUD, None, []),
        (CLAUDE, CLOUD, "1", ["cap"]),
        ("anthropic-agent:default", PLAN, "1", ["price"]),
        (CODEX, {"FAKE_SIGN_IN": "ChatGPT"}, None, []),
        (CODEX, {"FAKE_SIGN_IN": "ChatGPT", "CODEX_API_KEY": "k"}, "1", ["cap"]),
        (CODEX, {"FAKE_SIGN_IN": "ChatGPT", "CODEX_API_KEY": "k", BILLING: "api-key"}, "2", []),
        (CODEX, {"FAKE_SIGN_IN": "an API key"}, "2", []),
        (CODEX, {"FAKE_SIGN_IN": "an API key"}, "1", ["cap"]),
        (CODEX, {"OPENAI_API_KEY": "k"}, None, ["sign-in"]),
    ],
)
def test_the_gate(gate, model, environ, cap, missing):
    rows = gate(model, environ, max_usd=cap).rows
    assert [row.name for row in rows if row.blocking and not row.present] == missing


def test_a_missing_key_offers_an_agent_that_is_on_path(gate, programs):
    assert gate("anthropic:claude-x", {}).refusal.endswith("--model anthropic-agent:claude-x.")
    assert gate("openai:gpt-x", {}).refusal.endswith("--model openai-agent:gpt-x.")
    assert gate("groq:x", {}).refusal.endswith("--model anthropic-agent:NAME.")
    assert "agent" not in gate("openai:gpt-x", {"PATH": ""}).refusal
    assert list(programs.glob("*.log")) == []


@pytest.mark.parametrize(
    ("model", "options"),
    [(CODEX, {"max_output_tokens": 9}), (CLAUDE, {"no_tools": True}), ("openai-agent", {})],
)
def test_what_an_agent_cannot_be_given_is_refused(gate, model, options):
    with pytest.raises(BadInput, match=r"cannot be given|Name the model"):
        gate(model, {}, **options)


def test_codexs_key_goes_to_no_server_that_codex_itself_would_not_call(journal):
    def address(**options):
        environ = {"PATH": "", "OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}
        settings = Settings(Options(config=os.devnull, **options), journal, environ)
        return settings.controller(CODEX).endpoint.base_url

    assert address() == provider_named("openai").base_url
    assert address(base_url="http://127.0.0.1:2/v1") == "http://127.0.0.1:2/v1"


@pytest.mark.parametrize(
    ("url", "mode"), [("", "subscription"), ("https://other.example", "api-key")]
)
def test_a_key_for_another_server_is_not_replaced_by_the_sign_in(journal, programs, url, mode):
    environ = PLAN | {"PATH": str(programs), "ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": "k"}
    kind = Settings(Options(config=os.devnull), journal, environ).controller(CLAUDE)
    paid_by, given = kind.billing.mode, kind.billing.environ  # Asking calls no server.
    assert (paid_by, "ANTHROPIC_AUTH_TOKEN" in given) == (mode, bool(url))


def test_doctor_with_an_engine_starts_no_program(programs, journal):
    words = ("doctor", "--engine", "anthropic-agent", "--model", CLAUDE)
    done = runtally(*words, journal=journal, env={"RUNTALLY_CLAUDE": str(programs / "claude")})
    assert (done.returncode, list(programs.glob("*.log"))) == (0, [])


def test_its_calls_pass_through_the_gateway_under_its_billing_mode(run):
    player, calls, vendor = run({}, max_usd="1")
    assert (player.actions, player.words, player.cost.basis) == (2, "Nice.", "complete")
    assert tokens([line for call in calls for line in call.ended.usage]) == vendor.totals
    assert [(c.started.engine, c.started.billing, c.started.stage) for c in calls] == [
        ("anthropic-agent", "subscription", stage) for stage in ("play", "play", "report")
    ]


def test_calls_that_go_round_the_gateway_are_booked_and_end_a_capped_run(run):
    player, calls, _ = run({"FAKE_GOES_ROUND": "1"})
    assert (player.actions, [tokens(c.ended.usage) for c in calls]) == (2, [(100, 0, 0, 10)] * 3)
    player, calls, _ = run({"FAKE_GOES_ROUND": "1"}, max_usd="1")
    assert (player.actions, len(calls)) == (0, 1) and "cap cannot be held" in player.detail


@pytest.mark.parametrize(
    ("environ", "why"),
    [
        ({"FAKE_CRASH": "1"}, "Error: out of order"),
        ({"FAKE_TOOLS": "Bash"}, "it has tools"),
        ({"FAKE_REPLY": "Hello."}, "no usable answer"),
    ],
)
def test_an_agent_that_cannot_play_ends_the_run_with_its_reason(run, environ, why):
    player, _, _ = run(environ)
    assert (player.ended, player.actions) == ("error", 0) and why in player.detail
