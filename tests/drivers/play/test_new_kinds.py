"""A kind of game and a kind of player, each added by one registration and no other edit."""

import json
import os
import subprocess
import sys
from contextlib import nullcontext
from decimal import Decimal

import pytest

from fakes.provider import anthropic_reply, provider
from runtally.drivers.controllers import (
    CONTROLLER_KINDS,
    Controller,
    ControllerKind,
    Decision,
    Stop,
)
from runtally.drivers.games import ActionResult, Control, GameDriver, GameInfo, Screen
from runtally.drivers.play import (
    GAME_DRIVERS,
    Options,
    Settings,
    estimate,
    make_plan,
    play,
    play_now,
    reclaim,
)
from runtally.drivers.receipts import is_gone
from runtally.drivers.system import require_found
from runtally.journal import RUNS, Refused
from runtally.journal.events import (
    ActionEnded,
    ActionStarted,
    Click,
    NoteAdded,
    ResourceAcquired,
    ScreenObserved,
    Type,
)

READY = {"VAULT": "1", "FINGER": "1"}
FINDINGS = [("major", "The alarm broke"), ("minor", 'Clicking "Lever" does nothing')]


class Vault:
    """Three buttons and a password field. It shows whatever was typed, as a careless game might."""

    def __init__(self, append):
        self.append, self.turns, self.typed = append, 0, ""

    async def observe(self):
        controls = tuple(Control(n, "button", n, (0, 0, 9, 9)) for n in ("Dial", "Lever", "Alarm"))
        text = f"The dragon sleeps. {self.typed}"
        return Screen("", "Vault", text, controls, str(self.turns), frame=b"a picture")

    async def is_secret(self, action):
        return isinstance(action, Type) and {"Password": True, "Unsure": None}.get(
            action.target, False
        )

    async def act(self, action):
        if isinstance(action, Type):
            self.typed = action.text
            return ActionResult(changed=True, again=action)
        name = getattr(action, "ref", None)
        self.turns += name == "Dial"
        if name == "Alarm":
            await self.append(
                NoteAdded(text="The alarm broke", source="exception", severity="major")
            )
        return ActionResult(changed=name == "Dial", label=name, role=name and "button")


class VaultDriver(GameDriver):
    info = GameInfo("text puzzle", (80, 24), "There is no mouse.")

    def claims(self, target):
        return target.startswith("vault ")

    def resolve(self, target):
        return "The vault", target.split()

    def requirements(self, environ):
        return require_found("vault", "VAULT" in environ, "Install the vault")

    def open(self, resolved, context):
        assert resolved == ["vault", "--easy"]
        return nullcontext(Vault(context.append))


class Presser(Controller):
    """Presses each control once."""

    def __init__(self):
        self.pressed = set()

    async def decide(self, turn):
        for control in turn.screen.controls:
            if control.name not in self.pressed:
                self.pressed.add(control.name)
                return Decision(Click(ref=control.ref))
        return Decision(Stop("finished"))


class PresserKind(ControllerKind):
    @classmethod
    def claim(cls, name, settings):
        return cls(name, settings) if name == "presser" else None

    def requirements(self):
        return require_found("finger", "FINGER" in self.settings.environ, "Find a finger")

    def worst_case(self, briefing):
        return Decimal("0.01") * briefing.steps

    def open(self, briefing, append, budget):
        return nullcontext(Presser())


@pytest.fixture(autouse=True)
def registered():
    GAME_DRIVERS.insert(0, VaultDriver())
    CONTROLLER_KINDS.insert(0, PresserKind)
    yield
    del GAME_DRIVERS[0], CONTROLLER_KINDS[0]


@pytest.fixture
def run(journal):
    def go(environ=READY, target="vault --easy", **options):
        return play(target, Options(**options), journal=journal.root, environ=environ)

    return go


@pytest.fixture
def typing(tmp_path):
    def write(field, text):
        (tmp_path / "script").write_text(
            json.dumps({"kind": "type", "target": field, "text": text})
        )
        return tmp_path / "script"

    return write


def events(journal, report, kind):
    return [event for event in journal.read(RUNS.stream(report.id)) if isinstance(event, kind)]


@pytest.mark.parametrize("options", [{}, {"model": "presser"}, {"compare": "presser"}])
def test_a_new_game_is_played_to_a_report_by_old_and_new_players(run, options):
    report = run(steps=5, **options)
    assert report.subject == "The vault"
    assert [(finding.severity, finding.title) for finding in report.findings] == FINDINGS
    assert all(len(finding.runs) == len(report.runs) for finding in report.findings)
    assert (report.cost.usd, report.cost.basis) == (0, "complete")


def test_a_new_player_plays_a_web_game(run, tmp_path):
    (tmp_path / "index.html").write_text("<button>Lever</button>")
    report = run(os.environ | READY, tmp_path / "index.html", model="presser", offline=True)
    assert [finding.title for finding in report.findings] == ['Clicking "Lever" does nothing']


def test_the_loop_writes_the_steps_around_the_drivers_own_notes(run, journal):
    report = run(model="presser")
    steps = events(journal, report, ScreenObserved | ActionStarted | ActionEnded | NoteAdded)
    step = [ActionStarted, ActionEnded, ScreenObserved]
    noted = [ActionStarted, NoteAdded, ActionEnded, ScreenObserved]
    assert list(map(type, steps)) == [ScreenObserved, *step, *step, *noted]
    assert journal.evidence_path(steps[0].frame).read_bytes() == b"a picture"


def test_both_state_their_requirements_and_a_run_without_them_is_refused(run):
    with pytest.raises(Refused, match=r"Install the vault\. Also missing: finger\.$"):
        run({}, model="presser")


def test_a_dry_run_asks_both(journal):
    settings = Settings(Options(model="presser", steps=7), journal, {})
    planned = estimate(make_plan("vault --easy", settings))
    assert (planned.target, planned.worst_case_usd) == ("The vault", Decimal("0.07"))
    assert planned.runs[0].missing == ["vault", "finger"]


def test_a_model_is_told_what_the_driver_says_of_the_game(run):
    with provider(anthropic_reply({"why": "Done.", "action": {"kind": "quit"}})) as server:
        run(model="anthropic:claude-haiku-4-5", base_url=server.url)
    turn, report = (request.json["system"][0]["text"] for request in server.requests[:2])
    assert all(words in turn for words in ("a text puzzle", "80x24", "There is no mouse."))
    assert "a text puzzle" in report
    assert "web" not in turn + report


@pytest.mark.parametrize(("field", "text"), [("Password", "12"), ("Unsure", "dragon")])
def test_what_may_be_a_password_is_masked_in_the_step(run, journal, typing, field, text):
    report = run(script=typing(field, text))
    started, ended = events(journal, report, ActionStarted | ActionEnded)
    assert started.action.text == ended.again.text == "[redacted]"


def test_a_password_is_a_secret_of_its_own_run_only(journal, typing):
    def last_screen(field, text):
        settings = Settings(Options(script=typing(field, text)), journal, READY)
        report = play_now(make_plan("vault --easy", settings), journal)
        return events(journal, report, ScreenObserved)[-1].text

    assert last_screen("Password", "dragon") == "The [redacted] sleeps. [redacted]"
    assert last_screen("Name", "Ada") == "The dragon sleeps. Ada"
    assert journal.scrub("dragon") == "dragon"


KILLED_RUN = """
import asyncio, os, sys, psutil
from runtally.drivers.receipts import holding, process_receipt, scratch_folder
from runtally.drivers.system import this_runner
from runtally.journal import Journal
from runtally.journal.events import RunStarted

async def main():
    async with Journal(sys.argv[1]).async_writer("runs/a") as writer:
        await writer.append(RunStarted(kind="play", subject="The vault", runner=this_runner()))
        async with scratch_folder(writer.append) as folder:
            game = psutil.Popen(["sleep", "120"], env={**os.environ, "TMPDIR": str(folder)})
            async with holding(process_receipt(game, "game"), writer.append):
                os._exit(0)

asyncio.run(main())
"""


def test_reclaim_releases_what_any_driver_holds_receipts_for(journal):
    subprocess.run([sys.executable, "-c", KILLED_RUN, journal.root], check=True)
    receipts = [event for event in journal.read("runs/a") if isinstance(event, ResourceAcquired)]
    assert not any(map(is_gone, receipts))
    assert [(r.kind, r.released) for r in reclaim(journal)] == [("process", True), ("folder", True)]
