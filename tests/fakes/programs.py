"""Playing real programs in tests."""

import json
import os
import shlex
import shutil
import sys

import pytest

from runtally.drivers.native._program import can_go_offline
from runtally.drivers.play import Options, play
from runtally.journal import RUNS
from runtally.journal.events import ActionEnded, ScreenObserved


def needs(program, package):
    found = shutil.which(program, path=f"{os.environ['PATH']}:/usr/games")
    return pytest.mark.skipif(not found, reason=f"the package {package} is not installed")


needs_offline = pytest.mark.skipif(not can_go_offline(), reason="no network namespace can be made")


def python(*arguments):
    return shlex.join((sys.executable, *map(str, arguments)))


def key(name, **more):
    return {"kind": "key", "key": name, **more}


def typing(text, **more):
    return {"kind": "type", "text": text, **more}


class Played:
    """One run: of these actions, or with none, of the explorer."""

    def __init__(self, journal, target, *actions, environ=None, on_event=None, **options):
        if actions:
            options["script"] = journal.root.with_name("script.jsonl")
            options["script"].write_text("\n".join(map(json.dumps, actions)))
        options = Options(**{"confirm_seconds": 0, **options})
        self.report = play(
            target, options, journal=journal.root, environ=environ, on_event=on_event
        )
        [self.run] = self.report.runs
        self.events = list(journal.read(RUNS.stream(self.run.run_id)))
        self.screens, self.ended = self.of(ScreenObserved), self.of(ActionEnded)
        self.texts = [screen.text for screen in self.screens]
        self.findings = [(found.severity, found.title) for found in self.report.findings]

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]
