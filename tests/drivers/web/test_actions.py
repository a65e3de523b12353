import re

import pytest

from fakes.sites import Reply
from runtally.drivers.web._outline import MAX_TEXT_CHARS
from runtally.drivers.web._recorder import MAX_NOTES
from runtally.journal.events import ActionStarted, Click, DialogAnswered, Key, ScreenObserved, Type

CANVAS = "<canvas id=c width=800 height=500 tabindex=0></canvas>"
WEBGL = """<script>const gl = c.getContext('webgl');
  const paint = red => { gl.clearColor(red, 0, 0, 1); gl.clear(gl.COLOR_BUFFER_BIT) };
  paint(0); onkeydown = event => event.key === 'x' && paint(1)</script>"""


@pytest.fixture(scope="module")
def player_options():
    return {}


def ref(screen, name):
    return next(control.ref for control in screen.controls if control.name == name)


def test_a_dead_button_stays_dead_under_hover_focus_and_decoration(player):
    player.show(
        """<style>button:hover { color: red } button:focus { outline: 4px solid blue }
        @keyframes pulse { to { opacity: 0; translate: 50px; visibility: hidden } }
        h1 { animation: pulse .3s infinite }</style><h1>Title</h1><input autofocus>
        <button onfocus="this.className = 'focused'">Dead</button><a href="#">Nowhere</a>"""
    )
    ended = player.act(Click(target="dead"))
    assert (ended.changed, ended.fault, ended.label, ended.role) == (False, None, "Dead", "button")
    assert not player.act(Click(target="Nowhere")).changed


@pytest.mark.parametrize(
    "code",
    [
        "this.append('!')",
        "document.body.style.background = 'teal'",
        "location.hash = 'two'",
        "window.scrollBy(0, 200)",
        "c.getContext('2d').fillRect(5, 5, 1, 1)",
        "setTimeout(() => this.append('!'), 200)",
    ],
)
def test_what_counts_as_a_change(player, code):
    player.show(f'<button onclick="{code}">Go</button>{CANVAS}<div style="height: 200vh"></div>')
    assert player.act(Click(target="Go")).changed


def test_a_webgl_game_has_an_image_and_its_pixels_count(player):
    screen = player.show("<p>Plenty of words about this game. </p>" * 3 + CANVAS + WEBGL)
    assert screen.image.startswith(b"\xff\xd8")
    assert not player.act(Key(key="Tab")).changed
    assert player.act(Key(key="x")).changed


def test_a_long_page_is_capped_and_its_frame_is_on_disk(player):
    screen = player.show("".join(f"<p>Line number {n} of the story</p>" for n in range(500)))
    (observed,) = player.events(ScreenObserved)
    assert observed.text == screen.text
    assert MAX_TEXT_CHARS / 2 < len(screen.text) <= MAX_TEXT_CHARS
    assert screen.image.startswith(b"\xff\xd8")
    assert player.journal.evidence_path(observed.frame).read_bytes().startswith(b"\x89PNG")


def test_the_part_of_a_long_page_that_is_on_screen_comes_first(player):
    story = "".join(f"Bare {n}.<p>Line {n}.</p>" for n in range(500))
    screen = player.show(
        f"{story}<button style='position: fixed; top: 0; right: 0'>Menu</button>"
        "<script>document.querySelectorAll('p')[400].scrollIntoView()</script>"
    )
    shown, rest = screen.text.split("(Off the screen:)")
    assert all(words in shown for words in ("Line 400.", "Bare 402.", '"Menu"'))
    assert not any(words in shown for words in ("Line 0.", "Bare 0.", "Line 440."))
    assert "Line 440." in rest and len(screen.text) <= MAX_TEXT_CHARS


def test_one_endless_paragraph_does_not_hide_the_controls(player):
    screen = player.show(
        f"<p style='height: 99px; overflow: hidden'>{'word ' * 9000}</p><button>On"
    )
    assert 'button "On"' in screen.text


@pytest.mark.parametrize("style", ["border: 30px solid; padding: 20px", "scale: 0.5"])
def test_boxes_inside_frames_are_in_page_coordinates(player, style):
    player.site.pages["/inner"] = (
        "<button style='margin: 60px; height: 20px' onclick='this.textContent=`Done`'>Go</button>"
    )
    player.site.pages["/outer"] = "<iframe src=/inner style='margin: 40px'></iframe>"
    screen = player.show(
        f"<iframe src=/outer width=600 height=400 style='margin: 150px; {style}'></iframe>"
    )
    box = re.search(r'"Go".*\[box=([\d,]+)\]', screen.text)[1]
    x, y, width, height = map(int, box.split(","))
    assert [control.box for control in screen.controls] == [(x, y, width, height)]
    assert player.act(Click(x=x + width // 2, y=y + height // 2)).label == "Go"
    assert '"Done"' in player.observe().text


def test_a_ref_to_a_wrapper_reaches_the_button_inside(player):
    screen = player.show(
        """<p>A room</p><div style="width: 700px"><div id=fire style="width: 80px">light fire</div>
        </div><script>fire.addEventListener('click', () => fire.append('!'))</script>"""
    )
    ended = player.act(Click(ref=ref(screen, "light fire")))
    assert (ended.changed, ended.again) == (True, Click(target="light fire"))


def test_namesakes_are_listed_and_replay_by_point_or_number(player):
    buy = "<button onclick=\"this.title += 'x'\">Buy</button>"
    screen = player.show(f'{buy}{buy}<div style="height: 200vh"></div>{buy}')
    ended = player.act(Click(target="Buy"))
    assert ended.fault == "ambiguous"
    assert all(f"ref={control.ref}" in ended.detail for control in screen.controls)

    second = player.act(Click(ref=screen.controls[1].ref))
    assert second.again == Click(x=second.x, y=second.y)
    replayed = player.act(second.again)
    assert (replayed.changed, replayed.label, replayed.role) == (True, "Buy", "button")
    assert player.act(Click(ref=screen.controls[2].ref)).again == Click(target="Buy #3")
    assert player.act(Click(target="Buy #3")).changed


def test_whose_fault(player):
    screen = player.show(
        """<button disabled>Locked</button><button hidden>Ghost</button>
        <input aria-label=Score readonly><p style="position: relative"><button>Under</button>
        <span id=fog style="position: absolute; inset: 0"></span></p>"""
    )
    assert [control.name for control in screen.controls if control.covered] == ["Under"]
    assert [control.name for control in screen.controls if control.disabled] == ["Locked", "Score"]
    for action, fault, detail in [
        (Click(target="Locked"), "disabled", "Locked"),
        (Click(target="Ghost"), "hidden", "Ghost"),
        (Click(target="Under"), "covered", "fog"),
        (Type(target="Score", text="9"), "not_editable", "Score"),
        (Click(ref="e9999"), "stale_ref", "e9999"),
        (Click(target="Dragon"), "not_found", "Dragon"),
        (Click(x=5000, y=1), "invalid", "outside"),
        (Click(x=5), "invalid", "both"),
    ]:
        ended = player.act(action)
        assert (ended.fault, ended.changed) == (fault, False)
        assert detail in ended.detail


def test_keys_come_up_in_reverse_even_after_a_wrong_one(player):
    player.show(
        "<p id=log></p><script>onkeydown = onkeyup = e => log.append(e.type[3] + e.key + ' ')"
        "</script>"
    )
    assert player.act(Key(key="shift+up")).changed
    assert player.act(Key(key="Control+Nonsense")).fault == "invalid"
    assert "dShift dArrowUp uArrowUp uShift dControl uControl" in player.observe().text


def test_typing_replaces_a_fields_text_and_chooses_from_a_list(player):
    screen = player.show(
        """<label>Name <input value=Bob onkeyup="echo.textContent = 'Hi ' + this.value"></label>
        <select aria-label=Class><option>Thief<option>Mage</select><p id=echo></p>"""
    )
    ended = player.act(Type(ref=ref(screen, "Name"), text="Ada"))
    assert ended.again == Type(target="Name", text="Ada")
    assert player.act(Type(target="Class", text="mage")).changed
    text = player.observe().text
    assert "Hi Ada" in text
    assert '"Mage" [selected]' in text


def test_passwords_reach_neither_the_journal_nor_the_controller(player):
    screen = player.show(
        """<input type=password aria-label=Word value="was: there" placeholder=secret>
        <input type=password aria-label=Pin>"""
    )
    player.act(Type(target="Word", text="open-sesame"))
    player.act(Type(text="-and-more"))
    player.act(Type(target="Pin", text="§7"))
    written = screen.text + player.observe().text + player.journal.path("runs/a").read_text()
    for secret in ("was: there", "open-sesame", "-and-more", "§7"):
        assert secret not in written


def test_a_dialog_is_answered_within_its_action(player):
    player.show("<button onclick=\"confirm('Sure?')\">Go</button>")
    ended = player.act(Click(target="Go"))
    (dialog,) = player.events(DialogAnswered)
    assert (dialog.kind, dialog.text, ended.changed) == ("confirm", "Sure?", True)
    assert player.events(ActionStarted)[-1].seq < dialog.seq < ended.seq


def test_one_fault_is_one_note(player):
    player.site.pages["/broken"] = Reply("no", 500)
    code = "console.error('No gold'); fetch('/broken?key=1'); fetch('/favicon.ico'); null.x"
    player.show(f'<button onclick="{code}">Go</button>')
    player.act(Click(target="Go"))
    player.act(Click(target="Go"))
    console, exception, network = sorted(player.notes())
    assert console == ("console", "minor", "No gold")
    assert exception[:2] == ("exception", "major")
    assert "TypeError" in exception[2]
    assert network == (
        "network",
        "minor",
        f"A request for {player.site.url}/broken got status 500.",
    )


def test_a_flood_of_errors_is_capped(player):
    player.show("<p>Noisy</p><script>for (let n = 0; n < 200; n++) console.error(`e${n}`)</script>")
    sources = [source for source, _, _ in player.notes()]
    assert 0 < sources.count("console") <= MAX_NOTES
    assert sources.count("driver") == 1


def test_a_hang_is_freed_and_play_goes_on(player):
    player.show(
        "<button onclick='for (;;);'>Spin</button><button onclick='this.remove()'>Go</button>"
    )
    assert player.act(Click(target="Spin")).fault == "hang"
    assert [note[:2] for note in player.notes()] == [("page", "major")]
    ended = player.act(Click(target="Go"))
    assert (ended.changed, ended.fault) == (True, None)
