"""Models of each API as players, against a vendor that enforces the real ones' rules."""

import asyncio
import json
import os
from dataclasses import dataclass
from decimal import Decimal

import pytest

from fakes.cli import runtally
from fakes.provider import Reply, Request, provider
from fakes.vendor import Say, Vendor
from fakes.wire import tokens
from runtally.drivers.controllers import Briefing, Turn
from runtally.drivers.games import GameInfo, Screen
from runtally.drivers.models import ProviderFailed
from runtally.drivers.play import Options, Settings, play
from runtally.journal import BadInput
from runtally.journal.events import ActionEnded, NoteAdded
from runtally.projections.costs import dispatches
from runtally.projections.play import Budget, JobBudget

CLAUDE, GPT, GEMINI = "anthropic:claude-opus-5-5", "openai:gpt-5.6-sol", "gemini:gemini-3-pro"
ONE_OF_EACH = {CLAUDE: "messages", GPT: "responses", GEMINI: "completions"}
OTHERS = [
    "anthropic:claude-haiku-4-5",
    "openai:gpt-4o",
    "openai:gpt-5-codex",
    "openrouter:anthropic/claude-opus-5.5",
    "openrouter:openai/gpt-5.6-sol",
    "deepseek:deepseek-reasoner",
]
GAME = "<button onclick='this.nextSibling.data++'>More</button>0"
MORE = {"why": "To see.", "action": {"kind": "click", "target": "More"}}
FEELINGS = {"words": "Nice.", "fun": 4, "clarity": 5, "frustration": 1, "would_continue": True}


def plays(**how):
    return lambda body: Say(FEELINGS if "Write your report" in json.dumps(body) else MORE, **how)


@dataclass
class Played:
    events: list
    failure: ProviderFailed | None = None

    @property
    def notes(self):
        return [event.text for event in self.events if isinstance(event, NoteAdded)]


@pytest.fixture
def kind(journal):
    def make(model, **options):
        return Settings(Options(config=os.devnull, **options), journal, {}).controller(model)

    return make


@pytest.fixture
def turns(kind):
    """Shows a model screens of a given size, with no browser."""

    async def decide(player, count, chars, image, events):
        budget = Budget(player.settings.cap_usd, Decimal(0), JobBudget(), player.settings.rates)

        async def append(event):
            events.append(event)
            budget.step(event)

        briefing = Briefing(game=GameInfo("game"), persona="Curious.", steps=count)
        async with player.open(briefing, append, budget) as controller:
            for step in range(count):
                screen = Screen("", "Game", f"Step {step}. ".ljust(chars, "x"), (), "", image)
                last = ActionEnded(step=step, changed=True) if step else None
                await controller.decide(Turn(screen, last))

    def go(model, vendor, count, chars=500, pictures=False, **options):
        played, image = Played([]), b"\xff\xd8\xff\xe0jpeg" if pictures else None
        with provider(vendor) as server:
            player = kind(model, base_url=server.url, **options)
            try:
                asyncio.run(decide(player, count, chars, image, played.events))
            except ProviderFailed as failure:
                played.failure = failure
        return played

    return go


@pytest.mark.parametrize("model", ONE_OF_EACH)
def test_a_game_is_played_to_its_report(model, journal, tmp_path):
    (game := tmp_path / "game.html").write_text(GAME)
    with provider(vendor := Vendor(plays())) as server:
        options = Options(model=model, base_url=server.url, steps=3, effort="low", offline=True)
        report = play(game, options, journal=journal.root)
    [run] = report.runs
    assert (run.changed, run.words, vendor.rejections) == (3, "Nice.", [])
    assert [call.api for call in vendor.calls] == [ONE_OF_EACH[model]] * 4
    assert all('effort": "low"' in json.dumps(call.body) for call in vendor.calls)
    calls = dispatches(journal.read(f"runs/{report.id}"))
    assert tokens([line for call in calls for line in call.ended.usage]) == vendor.totals


@pytest.mark.parametrize(
    ("model", "chars", "pictures"),
    [
        *((model, 500, False) for model in ONE_OF_EACH),
        *((model, 8000, True) for model in (*ONE_OF_EACH, *OTHERS)),
    ],
)
def test_most_of_thirty_turns_is_served_from_the_cache(turns, model, chars, pictures):
    vendor = Vendor(plays())
    played = turns(model, vendor, 30, chars, pictures)
    assert (played.failure, vendor.rejections, len(vendor.calls)) == (None, [], 30)
    cacheable = [call for call in vendor.calls[3:] if call.sent >= vendor.least_cached(call.body)]
    share = sum(call.read for call in cacheable) / sum(call.sent for call in cacheable)
    print(f"{model} {chars} {pictures}: {share:.1%}")
    assert share >= 0.7


@pytest.mark.parametrize("model", ONE_OF_EACH)
def test_a_correction_stays_in_the_history_that_thinking_is_bound_to(turns, model):
    replies = iter([Say(MORE), Say({"action": "dance"}), Say(MORE), Say(MORE)])
    vendor = Vendor(lambda _: next(replies))
    assert (turns(model, vendor, 3).failure, vendor.rejections) == (None, [])


@pytest.mark.parametrize("model", ONE_OF_EACH)
def test_without_tools_a_model_sees_one_screen_and_its_latest_actions(turns, model):
    vendor = Vendor(plays())
    assert (turns(model, vendor, 9, no_tools=True).failure, vendor.rejections) == (None, [])
    last = json.dumps(vendor.calls[-1].body)
    assert (last.count("Step "), last.count("To see.")) == (1, 6)


def test_a_small_context_is_learnt_once(turns):
    vendor = Vendor(plays(), context=8000)
    assert turns(GPT, vendor, 30, chars=4000).failure is None
    assert [why[:18] for why in vendor.rejections] == ["prompt is too long"]
    assert json.dumps(vendor.calls[-1].body).count("To see.") == 29


def test_near_the_cap_a_fresh_conversation_plays_on(turns):
    vendor = Vendor(plays())
    assert turns("anthropic:claude-haiku-4-5", vendor, 14, 8000, max_usd="0.085").failure is None
    assert vendor.calls[-1].sent < max(call.sent for call in vendor.calls)


@pytest.mark.parametrize("model", ONE_OF_EACH)
def test_a_cut_reply_is_never_bought_again_at_the_same_ceiling(turns, model):
    vendor = Vendor(plays(thinking=9000))
    played = turns(model, vendor, 2)
    assert [call.got for call in vendor.calls] == [8192, 9040, 9040]
    assert played.notes == [
        "A reply was cut at its ceiling of 8,192 output tokens, so the ceiling is now 32,768."
    ]
    for options, bought in (({"max_output_tokens": 500}, [500]), ({}, [8192, 32768])):
        vendor = Vendor(plays(thinking=40_000))
        failure = turns(model, vendor, 1, **options).failure
        assert ([call.got for call in vendor.calls], failure.code) == (bought, "reply_cut")
        assert "--max-output-tokens" in str(failure)


@pytest.mark.parametrize("model", ONE_OF_EACH)
def test_a_refusal_is_not_asked_again_and_its_call_is_no_answer(turns, model):
    vendor = Vendor(plays(refused=True))
    failure = turns(model, vendor, 1).failure
    assert (failure.code, len(vendor.calls)) == ("model_refused", 1)
    assert "Not this" in str(failure)


def test_a_refusal_is_named_in_the_report_and_the_replay(journal, tmp_path):
    (game := tmp_path / "game.html").write_text(GAME)
    replies = iter([Say(MORE, thinking=9000), Say(MORE), Say(MORE, refused=True)])
    with provider(Vendor(lambda _: next(replies))) as server:
        words = ("play", game, "--model", CLAUDE, "--base-url", server.url, "--json")
        done = runtally(*words, journal=journal)
    [run] = done.json["runs"]
    assert (done.returncode, run["actions"], run["code"]) == (1, 1, "model_refused")
    for command in ("report", "replay"):
        said = " ".join(runtally(command, journal=journal).stdout.split())
        assert "refused to answer (cyber: Not this)" in said and "cut at its ceiling" in said
    assert "the model refused (cyber: Not this)" in said


def test_the_api_follows_what_a_server_says(turns):
    vendor = Vendor(plays())
    turns("openai:my-deployment", vendor, 3)
    assert ([call.api for call in vendor.calls], len(vendor.rejections)) == (["responses"] * 3, 1)

    def without_responses(request):
        return Reply(b"Not Found", 404) if "responses" in request.path else vendor(request)

    vendor = Vendor(plays())
    assert turns(GPT, without_responses, 2, effort="none").failure is None
    assert [call.api for call in vendor.calls] == ["completions"] * 2


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        ("openai:gpt-4o", {}, "openai responses"),
        ("openai:gpt-4o", {"base_url": "https://eu.api.openai.com/v1"}, "openai responses"),
        ("openai:gpt-4o", {"base_url": "http://localhost:1/v1"}, "openai chat_completions"),
        ("openai:llama", {"base_url": "http://localhost:1/v1"}, "unknown-host chat_completions"),
        ("openai:gpt-4o", {"base_url": "https://a.example/v1"}, "unknown-host chat_completions"),
        ("openai:x", {"base_url": "https://a.example", "engine": "Groq"}, "groq chat_completions"),
        ("openai:x", {"base_url": "https://api.groq.com/openai/v1"}, "groq chat_completions"),
        ("novita:x", {"base_url": "http://localhost:1"}, "novita chat_completions"),
    ],
)
def test_the_host_decides_the_api_and_who_bills(kind, model, options, expected):
    endpoint = kind(model, **options).endpoint
    assert f"{endpoint.engine} {endpoint.api}" == expected


@pytest.mark.parametrize(
    ("model", "options", "advice"),
    [
        ("bedrock:x", {}, "compatible one"),
        ("azure:x", {}, "--base-url"),
        (CLAUDE, {"effort": "minimal"}, "takes low, medium"),
        (GPT, {"max_output_tokens": 0}, "more than zero"),
        (GPT, {"engine": "two words"}, "short name"),
    ],
)
def test_what_cannot_be_sent_is_refused_at_once(kind, model, options, advice):
    with pytest.raises(BadInput, match=advice):
        kind(model, **options)


@pytest.mark.parametrize(
    ("model", "old", "new", "why"),
    [
        (CLAUDE, "Step 0", "Step 9", "bound to a different conversation"),
        (CLAUDE, '"max_tokens"', '"max_token"', "max_token?"),
        (GPT, '"input_text"', '"text"', "body.input"),
        (GPT, '"strict": false', '"strict": true', "Invalid schema"),
        (GEMINI, "thought_signature", "other", "Missing a signature"),
    ],
)
def test_the_vendor_does_reject_what_it_should(turns, model, old, new, why):
    turns(model, vendor := Vendor(plays()), 2)
    last = vendor.calls[-1]
    spoilt = json.loads(json.dumps(last.body).replace(old, new))
    assert vendor(Request(f"/{last.api}", {}, spoilt)).status == 400
    assert why in vendor.rejections[0]
