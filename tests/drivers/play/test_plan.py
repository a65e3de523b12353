from decimal import Decimal

import pytest

from runtally.drivers.play import Options
from runtally.drivers.play._options import Settings
from runtally.drivers.play._plan import estimate, make_plan
from runtally.journal import BadInput


@pytest.fixture
def plan(tmp_path, journal, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "index.html").write_text("<p>A game")

    def make(environ=None, toml=None, **options):
        if toml:
            (tmp_path / "runtally.toml").write_text(toml)
        return make_plan("index.html", Settings(Options(**options), journal, environ or {}))

    return make


def test_a_key_in_the_environment_never_starts_spending(plan):
    [spec] = plan({"ANTHROPIC_API_KEY": "a-key", "OPENAI_API_KEY": "a-key"}).specs
    assert (spec.kind.name, spec.kind.calls_model) == ("explorer", False)


def test_a_comparison_plays_each_persona_with_each_controller(plan):
    toml = 'steps = 9\nmax_usd = 0.10\n[personas]\nchild = "You are six."'
    made = plan(
        toml=toml, model="openai:gpt-4o", compare="explorer", personas=["child", "speedrunner"]
    )
    assert [(spec.kind.name, spec.persona, spec.briefing.steps) for spec in made.specs] == [
        (controller, persona, 9)
        for controller in ("openai:gpt-4o", "explorer")
        for persona in ("child", "speedrunner")
    ]
    assert (made.max_usd, made.specs[0].briefing.persona) == (Decimal("0.10"), "You are six.")


def test_the_worst_case_is_bounded_by_the_caps_and_unknown_without_a_price(plan):
    two = {"model": "openai:gpt-4o", "personas": ["fresh-eyes", "speedrunner"]}
    assert estimate(plan(**two)).worst_case_usd > 2
    assert estimate(plan(**two, max_usd="0.4")).worst_case_usd == Decimal("0.8")
    assert estimate(plan(**two, max_usd="0.4", max_total_usd="$0.5")).worst_case_usd == Decimal(
        "0.5"
    )
    assert estimate(plan(model="openai:homemade")).worst_case_usd is None
    assert estimate(plan()).worst_case_usd == 0


def test_a_script_is_cut_short_only_by_the_flag(plan, tmp_path):
    (tmp_path / "script").write_text('{"kind":"wait","ms":1}\n' * 70)
    assert estimate(plan(toml="steps = 9", script="script")).runs[0].steps == 70
    assert estimate(plan(script="script", steps=5)).runs[0].steps == 5


def test_dotenv_fills_what_the_environment_lacks(plan, tmp_path, journal):
    (tmp_path / "keys").write_text(
        'export OPENAI_API_KEY="from-file"\r\nTOKEN=ignored\r\n', "utf-16"
    )
    made = plan({"TOKEN": "real-token"}, 'variables = ["TOKEN"]', model="openai:x", dotenv="keys")
    assert (made.specs[0].kind.endpoint.key, made.environ["TOKEN"]) == ("from-file", "real-token")
    assert journal.scrub("from-file real-token") == "[redacted] [redacted]"
    assert "from-file" not in repr(made) and "real-token" not in repr(made)


def test_a_bad_dotenv_line_is_named_and_not_shown(plan, tmp_path):
    (tmp_path / "keys").write_text("A=1\n\nKEY secret-value\n")
    with pytest.raises(BadInput, match=r"keys, line 3 is not NAME=value\.$"):
        plan(dotenv="keys")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"toml": "max_used = 1"}, "max_used is not a setting; the nearest is max_usd"),
        (
            {"toml": '[[require]]\nname = "a"\nblockng = true'},
            "require.blockng .* nearest is blocking",
        ),
        ({"toml": 'steps = "many"'}, "expected a whole number, got text at steps"),
        ({"personas": ["speedruner"]}, "Choose from speedrunner"),
        ({"model": "gpt-4o"}, "anthropic:NAME or openai:NAME"),
        ({"model": "anthropic:x", "service_tier": "flex"}, "cannot be sent that service tier"),
        ({"service_tier": "flex"}, "is for a model"),
        ({"model": "openai:x", "base_url": "localhost:80"}, "whole http:// or https:// address"),
        ({"max_usd": "nan"}, "amount in dollars"),
        ({"max_usd": "-1"}, "amount in dollars"),
        ({"model": "explorer"}, "anthropic:NAME or openai:NAME"),
        ({"compare": "script"}, "anthropic:NAME or openai:NAME"),
        ({"steps": 0}, "more than zero"),
    ],
)
def test_a_bad_plan_says_what_to_change(plan, options, message):
    with pytest.raises(BadInput, match=message):
        plan(**options)
