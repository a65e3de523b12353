"""What the driver sees of a page that would blind it, and the faults that it sees by itself."""

from time import monotonic

import pytest

from runtally.journal.events import Burst, Click, Type, Wait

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


@pytest.mark.parametrize(
    "style", ["opacity: 0", "margin-left: 300px", "position: fixed; top: -200px"]
)
def test_a_control_that_has_faded_or_slid_away_is_hidden(player, style):
    screen = player.show(
        f"""<div style="overflow: hidden; width: 200px"><div style="{style}">{ADD}</div></div>
        <label><input type=checkbox style="opacity: 0">Sound</label>"""
    )
    assert [control.name for control in screen.controls] == ["Sound"]
    ended = player.act(Click(target="Add"))
    assert (ended.changed, ended.fault, ended.excused) == (False, "hidden", False)


def test_only_a_control_that_promises_an_action_can_be_dead(player):
    player.show(
        """<style>.tip b { display: none } .tip:hover b { display: inline }</style>
        <p><a href="#">Title</a></p><button class=tip>Tip <b>Costs 5</b></button>
        <p><button class="tab active">Open tab</button></p>
        <form><input required><button>Send</button></form>
        <button onclick="this.textContent = 'Press key'; window.waiting = this; window.since = 0"
        >Press key</button>
        <ul><li><a href="#" onclick="this.remove()">Play</a><li><a href="#">Options</a></ul>
        <button onclick="return false">Stub</button>"""
    )
    names = ["Title", "Tip", "Open tab", "Send", "Press key", "Options", "Stub"]
    ends = {name: player.act(Click(target=name)) for name in names}
    assert not any(ended.changed or ended.fault for ended in ends.values())
    assert [name for name in names if not ends[name].detail] == ["Options", "Stub"]


def test_a_control_that_left_or_lies_behind_something_visible_is_excused(player):
    sheet = """<p style="position: relative"><button>{}</button>
        <i style="position: absolute; inset: 0; {}"></i>"""
    screen = player.show(
        sheet.format("Dimmed", "background: #0008")
        + sheet.format("Blocked", "")
        + """<p><button onmouseover="hidden = true">Shy</button>
        <p><button onmouseout="next.style.opacity = 0">Close</button>
        <p><button id=next>Gone</button>"""
    )
    refs = {control.name: control.ref for control in screen.controls}
    ends = [player.act(Click(ref=refs[name])) for name in refs]
    assert [(ended.label, ended.fault, ended.excused) for ended in ends if ended.fault] == [
        ("Dimmed", "covered", True),
        ("Blocked", "covered", False),
        ("Shy", "hidden", True),
        ("Gone", "hidden", True),
    ]
    assert not player.act(Click(target="Dimmed")).excused


def test_a_bursts_keys_go_to_the_game_and_not_to_the_button_last_clicked(player):
    player.show(f"<div tabindex=0 onkeydown=\"h.append('k')\">{ADD}</div>")
    player.act(Click(target="Add"))
    player.act(Burst(inputs="Space Enter"))
    assert 'heading "1kk"' in player.observe().text


def test_a_folder_is_not_blamed_for_server_code_and_a_burst_ends_on_time(playing, tmp_path):
    (game := tmp_path / "game").mkdir()
    (game / "top.php").write_text("<?php echo '[]';")
    (game / "index.html").write_text(
        """<h1>Scores</h1><script>fetch('top.php').then(answer => answer.json());
        fetch('save', {method: 'POST'}); fetch('level.json')</script>"""
    )
    with playing(game, deadline=monotonic() + 3600, burst_share=0) as player:
        assert player.act(Burst(inputs="a b c")).again == Burst(inputs="a")
        faults = [text for _, severity, text in player.notes() if severity]
        assert faults == ["A request for /level.json got status 404."]
        assert sum("own server" in text for *_, text in player.notes()) == 2


def test_a_button_in_a_link_to_another_site_leaves(player, other):
    screen = player.show(f'<a href="{other.url}"><button>By Ada</button></a>{ADD}')
    assert [control.leaves for control in screen.controls] == [True, True, False]


@pytest.mark.parametrize(
    ("html", "source", "words"),
    [
        ("<p>Gold: <b>NaN</b></p>", "bad_text", "Gold: NaN"),
        ("<label>Rows: <input id=i><script>i.value = 0 / 0</script>", "bad_text", "Rows: NaN"),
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
        <input aria-label="Name">
        <script>const level = new Array(2e7).fill(1.5); let garbage;
        setInterval(() => garbage = new Array(5e6).fill(1.5), 500)</script>"""
    )
    assert player.act(Type(target="Name", text="NaN")).changed
    for _ in range(6):
        player.act(Wait(ms=500))
    assert player.notes() == []
