"""Replays after play: what they confirm, and that a game of chance gives the same each time."""

import json
import os

from fakes.cli import runtally
from fakes.games import Counter, registered
from runtally.drivers.games import ActionResult
from runtally.drivers.play import Options, play
from runtally.journal.events import NoteAdded, Wait

REPLAYS = int(os.environ.get("RUNTALLY_TEST_REPLAYS", "1"))
# Each frame stirs in chance, the clock and the keys, so any difference gives another message.
RAIN = """<canvas id=sky></canvas><script>
let held = 0, drops = 0, stir = Date.now() % 9973;
onkeydown = () => { held = crypto.getRandomValues(new Uint8Array(1))[0] + 1 };
onkeyup = () => { held = 0 };
requestAnimationFrame(function frame(now) {
  stir = (stir * 31 + Math.floor(Math.random() * 1e6 + now) + held) % 1000003;
  sky.getContext("2d").fillRect(stir % 300, stir % 150, 2, 2);
  if (held && Math.random() < 0.2 && ++drops === 10) throw new Error("no drop_" + stir);
  requestAnimationFrame(frame);
});
</script>"""


def script(folder, *actions):
    (folder / "steps.jsonl").write_text("\n".join(map(json.dumps, actions)))
    return folder / "steps.jsonl"


def test_a_fault_of_chance_recurs_in_every_replay(journal, tmp_path):
    (tmp_path / "index.html").write_text(RAIN)
    steps = script(tmp_path, {"kind": "burst", "inputs": "a/200 wait/100 " * 12})
    options = Options(script=steps, offline=True, seed=7, confirm_seconds=0)
    [finding] = play(tmp_path, options, journal=journal.root).findings
    for _ in range(REPLAYS):
        done = runtally("reproduce", finding.id, tmp_path, "--json", journal=journal)
        assert (done.returncode, done.json["detail"]) == (1, finding.title)


class Cellar(Counter):
    """A door shows a lamp. The fuse blows after the time that two tries of the lamp take."""

    async def act(self, action):
        name = getattr(action, "target", None)
        self.done.append(name)
        if name == "Lamp" and "Door" not in self.done:
            return ActionResult(changed=False, fault="not_found", again=Wait(ms=1000))
        if name == "Fuse" and self.done.count("Lamp") >= 2:
            await self.append(NoteAdded(text="Bang", source="exception", severity="major"))
        return ActionResult(changed=True)


def test_a_stranded_step_is_left_out_only_if_the_rest_shows_the_fault(journal, tmp_path):
    names = ["Door", "Lamp", "Lamp", "Lamp", "Fuse"]
    steps = script(tmp_path, *({"kind": "click", "target": name} for name in names))
    with registered(Cellar()):
        report = play("cellar", Options(script=steps), journal=journal.root)
    [finding] = report.findings
    replays = [e.actions for e in journal.read(f"runs/{report.id}") if e.type == "replay.started"]
    assert finding.confirmed and (2, 2, 5) in replays
    assert [action.target for action in finding.actions] == ["Door", "Lamp", "Lamp", "Fuse"]
