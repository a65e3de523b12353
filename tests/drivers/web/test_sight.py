"""What the driver sees of a page that would blind it, and the faults that it sees by itself."""

import pytest

from runtally.journal.events import Click, Wait

ADD = "<h1 id=h>0</h1><button onclick='h.textContent++'>Add</button>"


@pytest.mark.parametrize(
    "html",
    [
        "<script>class Node {} class Set {} let Element, Promise</script>" + ADD,
        "<script>class Map { constructor(rows) { rows.length } }</script>" + ADD,
        "<script>Array.prototype.toJSON = () => '[]'; var JSON = {}</script>" + ADD,
        "<script>function getComputedStyle() {} var NodeFilter = 1, String = 2</script>" + ADD,
        "<canvas style='position: absolute; left: -0.3px; top: 300px'></canvas>" + ADD,
        "<canvas style='position: absolute; transform: translate(1e30px)'></canvas>" + ADD,
        """<h1 id=h>0</h1><div id=b></div><script>const root = b.attachShadow({mode: 'closed'});
        root.innerHTML = '<button>Add</button>';
        root.firstChild.onclick = () => b.shadowRoot || h.textContent++</script>""",
    ],
)
def test_a_page_cannot_blind_the_driver(player, html):
    assert [control.name for control in player.show(html).controls] == ["Add"]
    assert player.act(Click(target="Add")).changed
    assert player.notes() == []


@pytest.mark.parametrize("style", ["opacity: 0", "margin-left: 300px"])
def test_a_control_that_has_faded_or_slid_away_is_hidden(player, style):
    screen = player.show(
        f"""<div style="overflow: hidden; width: 200px"><div style="{style}">{ADD}</div></div>
        <label><input type=checkbox style="opacity: 0">Sound</label>"""
    )
    assert [control.name for control in screen.controls] == ["Sound"]
    ended = player.act(Click(target="Add"))
    assert (ended.changed, ended.fault) == (False, "hidden")


@pytest.mark.parametrize(
    ("html", "source", "words"),
    [
        ("<p>Gold: <b>NaN</b></p>", "bad_text", "Gold: NaN"),
        (
            "<canvas id=c></canvas><script>c.getContext('2d').fillText(c.hp, 9, 9)</script>",
            "bad_text",
            "undefined",
        ),
        ('<img src="data:image/png;base64,AAAA">', "broken_image", "image is broken"),
        (
            """<p>Slow</p><script>(function frame() { const began = performance.now();
            while (performance.now() - began < 200); requestAnimationFrame(frame) })()</script>""",
            "frame_rate",
            "frame rate",
        ),
        (
            """<p>Leaky</p><script>const kept = [];
            setInterval(() => kept.push(new Array(5e6).fill(1.5)), 500)</script>""",
            "heap",
            "keeps growing",
        ),
    ],
)
def test_what_ails_a_page_is_noted_once(player, html, source, words):
    player.show(html)
    player.wait_until(player.notes)
    player.act(Wait(ms=100))
    [(found, severity, text)] = player.notes()
    assert (found, severity) == (source, "minor")
    assert words in text


def test_a_sound_page_is_left_alone(player):
    player.show(
        """<p>Banana Nano, <code>undefined</code></p><p hidden>NaN</p><img hidden src="data:,">
        <script>const level = new Array(2e7).fill(1.5); let garbage;
        setInterval(() => garbage = new Array(5e6).fill(1.5), 500)</script>"""
    )
    for _ in range(6):
        player.act(Wait(ms=500))
    assert player.notes() == []
