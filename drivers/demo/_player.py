"""What the simulated provider answers. It is no model: it follows a route through the demo game."""

import re
from typing import Any

# Each stop: the control to click, why, and what to note about the one before.
_ROUTE = (
    ("Start the watch", "It is the only thing on the screen.", None),
    ("Hint", "I am not sure which lantern to try.", None),
    ("Ring the bell", "The bell might call the boat.", "I wanted help, and Hint gave me none."),
    ("Soundtrack", "I would like some music.", None),
    ("Lantern 2", "That should light the left side.", None),
    ("Lantern 4", "That should light the right side.", "The boat moves with each light. Nice."),
)


def act(conversation: str, turns_taken: int) -> dict[str, Any]:
    if turns_taken >= len(_ROUTE):
        return {"why": "The boat is home.", "action": {"kind": "quit"}}
    name, why, note = _ROUTE[turns_taken]
    screen = conversation.rpartition("<screen>")[2]
    ref = re.search(rf'"{name}".*?\[ref=(\w+)\]', screen)
    aim = {"ref": ref[1]} if ref else {"target": name}
    return {"why": why, "action": {"kind": "click", **aim}} | ({"note": note} if note else {})


def report(account: str) -> dict[str, Any]:
    hint = [int(seq) for seq in re.findall(r'^(\d+)\. click "Hint"', account, re.MULTILINE)]
    return {
        "words": "(Simulated.) A calm puzzle that took two moves, once I gave up on the hint.",
        "fun": 4,
        "clarity": 3,
        "frustration": 2,
        "would_continue": True,
        "findings": [{"title": "No hint ever comes", "severity": "major", "evidence": hint}],
    }
