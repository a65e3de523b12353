import pytest

from fakes.sites import Site
from runtally.journal.events import Burst, Click, Drag, Expect, Key, Setup, Swipe, Wheel

LOG = """<p id=log></p><script>for (const type of %s) addEventListener(type, e => {
  e.preventDefault();
  const at = e.changedTouches?.[0] ?? e;
  log.append(`${type}:${e.key ?? e.deltaY ?? [at.clientX, at.clientY]} `);
}, {passive: false})</script>"""


@pytest.mark.parametrize(
    ("action", "heard"),
    [
        (Click(x=50, y=90, button="right"), "contextmenu:50,90"),
        (Click(x=50, y=90, button="middle"), "auxclick:50,90"),
        (Click(x=50, y=90, count=2), "click:50,90 click:50,90 dblclick:50,90"),
        (Click(x=50, y=90, touch=True), "touchstart:50,90 touchend:50,90"),
        (Drag(x=50, y=90, to_x=300, to_y=200), "mousedown:50,90 mouseup:300,200"),
        (Swipe(direction="left"), "mousedown:320,240 mouseup:120,240"),
        (Swipe(direction="up", touch=True), "touchstart:320,240 touchend:320,40"),
        (Wheel(dy=120), "wheel:120"),
        (Key(key="a+b"), "keydown:a keydown:b keyup:b keyup:a"),
        (Burst(inputs="a wait/99 click@50,90 b"), "keydown:a click:50,90 keydown:b"),
    ],
)
def test_a_gesture_reaches_the_game(player, action, heard):
    player.show(LOG % sorted({word.partition(":")[0] for word in heard.split()}))
    assert player.act(action).changed
    assert heard in player.observe().text


def test_one_control_is_dragged_onto_another(player):
    player.show(
        """<button draggable=true>Card</button><p style="height: 200px"></p>
        <button ondragover="event.preventDefault()" ondrop="this.append(' is full')">Pile"""
    )
    assert player.act(Drag(target="Card", to="Pile")).changed
    assert "Pile is full" in player.observe().text


def test_a_held_key_moves_a_game_that_reads_it_once_a_frame(player):
    player.show(
        """<p id=x>0</p><script>let down; onkeydown = onkeyup = e => down = e.type === 'keydown';
        (function frame() { if (down) x.textContent++; requestAnimationFrame(frame) })()</script>"""
    )
    player.act(Key(key="ArrowRight", ms=2000))
    assert abs(int(player.observe().text.split('"')[1]) - 120) <= 1


def test_expect_waits_and_matches_whole_words(player):
    player.show("<p id=p>Score: 10</p><script>setTimeout(() => p.append(' Over'), 3000)</script>")
    assert player.act(Expect(text="over", absent=True)).fault is None
    assert player.act(Expect(text="over", ms=5000)).fault is None
    assert player.notes() == []
    assert player.act(Expect(text="Score: 1")).fault == "unmet"
    assert player.notes() == [("expect", "major", 'The screen does not show "Score: 1".')]


def test_a_phone_is_small_and_is_played_by_touch(playing):
    page = """<button ontouchend="this.append(' ', innerWidth, ' ', navigator.maxTouchPoints)">Go
    <script>onkeydown = onwheel = oncontextmenu = () => {}</script>"""
    setup = Setup(seed=0, device="phone", width=390, height=844)
    with Site({"/": page}) as site, playing(site.url, setup=setup) as player:
        player.act(Click(target="Go"))
        screen = player.observe()
    assert "Go 390 1" in screen.text
    assert screen.inputs == {"click"}
