"""The seed and the clock, and telling an input's effect from the page's own motion."""

import re

from fakes.sites import Site
from runtally.journal.events import Burst, Click, Expect, Setup, Wait

FIRST_ROLL = re.compile(r"First 0\.\d+")
DICE = """<p id=p></p><script>let sum = 0; p.before('First ' + Math.random());
  const roll = () => p.textContent = (sum = sum / 2 + Math.random() + performance.now()) + Date();
  onkeydown = roll; setInterval(roll, 7); fetch('/').then(roll);
  (function frame() { roll(); requestAnimationFrame(frame) })()</script>"""
CLOCK = "<p id=c></p><script>setInterval(() => c.textContent = Date.now(), 10)</script>"


def test_a_seed_fixes_the_game(playing, player):
    def end():
        with playing(site.url, setup=Setup(seed=1)) as seeded:
            seeded.act(Burst(inputs="a b/300 wait/500 c"))
            return seeded.observe().text

    with Site({"/": DICE}) as site:
        assert (text := end()) == end()
    # The first roll alone, since the date differs from seed to seed as well.
    assert FIRST_ROLL.search(text)[0] != FIRST_ROLL.search(player.show(DICE).text)[0]


def test_game_time_passes_only_within_an_action(player):
    screen = player.show(CLOCK + "<script>setTimeout(() => c.after('Dawn'), 60_000)</script>")
    assert player.observe().text == screen.text
    assert player.act(Expect(text="Dawn", absent=True)).fault is None
    player.act(Burst(inputs="wait/10000 " * 6))
    assert player.act(Expect(text="Dawn")).fault is None


def test_a_control_is_told_from_the_pages_own_motion(player):
    late = "setTimeout(() => this.append('!'), 200)"
    player.show(f'<button>Dead</button><button onclick="{late}">Late</button>{CLOCK}')
    dead = player.act(Click(target="Dead"))
    assert (dead.changed, dead.detail) == (False, None)
    assert player.act(Click(target="Late")).changed


def test_a_control_that_declines_or_is_redrawn_is_not_dead(player):
    player.show(
        """<button onclick="if (window.gold) this.remove()">Buy</button><p id=p></p>
        <script>setInterval(() => p.innerHTML = '<button>Sell</button>', 10)</script>"""
    )
    assert "code ran" in player.act(Click(target="Buy")).detail
    x, y, _, _ = player.observe().controls[1].box
    assert "lost" in player.act(Click(x=x + 5, y=y + 5)).detail


def test_new_code_is_counted_once(player):
    screen = player.show(
        "<button onclick='go()'>Go</button><script>function go() {} function never() {}</script>"
    )
    first, second = (player.act(Click(target="Go")) for _ in range(2))
    assert first.new_code_blocks > second.new_code_blocks == 0
    assert first.code_run_chars == second.code_run_chars > 0
    assert player.observe().functions_run - screen.functions_run == 2


def test_webgl_frames_are_left_out_only_while_nobody_looks(player):
    player.show(
        """<canvas id=c></canvas><p id=p></p><script>const gl = c.getContext('webgl');
        const copy = new OffscreenCanvas(1, 1).getContext('2d');
        let frames = 0, drawn = 0;
        (function frame() {
          const red = ++frames % 256;
          gl.clearColor(red / 255, 0, 0, 1); gl.clear(gl.COLOR_BUFFER_BIT);
          copy.drawImage(c, 0, 0);
          const fresh = copy.getImageData(0, 0, 1, 1).data[0] === red;
          drawn += fresh;
          p.textContent = `${fresh ? 'fresh' : 'stale'} and ${drawn < frames / 2 ? 'few' : 'all'}`;
          requestAnimationFrame(frame);
        })()</script>"""
    )
    player.act(Wait(ms=1100))
    assert "fresh and few" in player.observe().text
