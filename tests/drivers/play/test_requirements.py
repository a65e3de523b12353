import os
import sys

import msgspec
import pytest

from runtally.drivers.play import Options, Settings
from runtally.drivers.play._config import Config, Need
from runtally.projections.play import requirements
from runtally.projections.providers import provider_named

BILLING, KEY, URL = "RUNTALLY_BILLING", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"
VERTEX, FOUNDRY, BEDROCK = (f"CLAUDE_CODE_USE_{name}" for name in ("VERTEX", "FOUNDRY", "BEDROCK"))


@pytest.fixture
def checked(journal):
    def check(engine, environ, config=None, **options):
        environ = {"RUNTALLY_BROWSER": sys.executable, **environ}
        settings = Settings(Options(config=os.devnull, **options), journal, environ)
        settings.config = config or Config()
        kind = settings.controller(options.get("model", "explorer"))
        return settings.requirements(kind, provider_named(engine))

    return check


@pytest.fixture
def rows(checked):
    return lambda *given, **options: requirements(checked(*given, **options))


def missing(view):
    return [row.name for row in view.rows if row.blocking and not row.present]


@pytest.mark.parametrize(
    ("engine", "environ", "refused_for"),
    [
        ("anthropic-agent", {BILLING: "api-key", KEY: "k"}, []),
        ("anthropic-agent", {BILLING: "api-key", KEY: "  "}, [KEY]),
        ("anthropic-agent", {BILLING: "api-key", URL: "http://127.0.0.1:1"}, [KEY]),
        ("anthropic-agent", {BILLING: " API-Key ", KEY: "k", BEDROCK: "TRUE"}, [BILLING]),
        ("anthropic-agent", {}, []),
        ("anthropic-agent", {VERTEX: "0"}, []),
        ("anthropic-agent", {VERTEX: "1"}, [BILLING]),
        ("anthropic-agent", {BILLING: "subscription", FOUNDRY: "on"}, [BILLING]),
        ("anthropic-agent", {BILLING: "cloud", FOUNDRY: "yes"}, []),
        ("anthropic-agent", {BILLING: "cloud", URL: "https://gateway.example"}, []),
        ("anthropic-agent", {BILLING: "cloud", VERTEX: "1", BEDROCK: "1", URL: "x"}, ["cloud"]),
        ("anthropic-agent", {BILLING: "cloud", URL: " "}, ["cloud"]),
        ("openai-agent", {}, []),
        ("openai-agent", {BILLING: "api-key", "CODEX_API_KEY": "k"}, []),
        ("openai-agent", {BILLING: "api-key", "OPENAI_API_KEY": "k"}, ["CODEX_API_KEY"]),
        ("openai-agent", {BILLING: "cloud", VERTEX: "1"}, [BILLING]),
        ("anthropic", {}, [KEY]),
        ("anthropic", {KEY: "k", BILLING: ""}, []),
        ("anthropic", {URL: "http://localhost:1"}, []),
        ("anthropic", {URL: "http://localhost.example"}, [KEY]),
        ("anthropic", {KEY: "k", BILLING: "subscription"}, [BILLING]),
        ("anthropic", {KEY: "k", BILLING: "cloud"}, [URL]),
        ("openai", {BILLING: "cloud", "OPENAI_BASE_URL": "https://gateway.example"}, []),
        ("openai", {"OPENAI_API_KEY": "k", BILLING: "subscription"}, [BILLING]),
        *(
            (engine, {BILLING: "free"}, [BILLING])
            for engine in (None, "anthropic", "openai", "anthropic-agent", "openai-agent")
        ),
    ],
)
def test_the_billing_table(rows, engine, environ, refused_for):
    view = rows(engine, environ)
    assert (missing(view), view.ok) == (refused_for, not refused_for)


def test_the_cloud_row_names_a_switch_that_is_set_but_off(rows):
    view = rows("anthropic-agent", {BILLING: "cloud", VERTEX: "no", "AWS_REGION": "eu-west-1"})
    cloud, region = view.rows[-2:]
    assert cloud.any_of == (VERTEX, FOUNDRY, BEDROCK, URL)
    assert f"{VERTEX} is set but off" in cloud.why
    assert (region.name, region.blocking, region.present) == ("AWS_REGION", False, True)


def test_environments_that_differ_only_in_secrets_give_the_same_event(checked):
    def stored(secret):
        environ = dict.fromkeys((BILLING, KEY, URL, VERTEX, "TOKEN", "AWS_PROFILE"), secret)
        return msgspec.json.encode(checked("anthropic", environ, Config(variables=("TOKEN",))))

    assert stored("hunter2") == stored("sk-ant-a-much-longer-secret-value")


def test_the_refusal_gives_the_first_missing_row_and_names_the_rest(rows):
    view = rows(
        None,
        {"RUNTALLY_BROWSER": "/nowhere"},
        Config(variables=("TOKEN", KEY)),
        model="anthropic:homemade",
        max_usd="1",
    )
    assert missing(view) == ["browser", KEY, "TOKEN", "price"]
    assert "RUNTALLY_BROWSER" in view.refusal
    assert view.refusal.endswith(f"Also missing: {KEY}, TOKEN, price.")


def test_users_declare_rows_of_their_own(rows):
    needs = (
        Need("login", any_of=("USER_A", "USER_B")),
        Need("tool", any_of=("TOOL",), program="no-such-tool"),
        Need("EXTRA", blocking=False),
    )
    assert missing(rows(None, {}, Config(require=needs))) == ["login", "tool"]
    assert rows(None, {"USER_B": "b", "TOOL": sys.executable}, Config(require=needs)).ok
