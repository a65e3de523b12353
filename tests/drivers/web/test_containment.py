import pytest

from fakes.sites import Reply, Site, redirect, script
from runtally.drivers.web._recorder import MAX_REFUSALS
from runtally.journal.events import Burst, Click, Drag, Navigate, NavigationRefused, Swipe, Wheel

# The mark is made anew by each load, so it is the same only if the game's state was kept.
STATE = "<p id=mark></p><script>mark.textContent = 'state 0.' + Date.now()</script>"


def button(code):
    return f'<button onclick="{code}">Go</button>'


def added(tag, properties):
    element = f"Object.assign(document.createElement('{tag}'), {properties})"
    return button(f"document.head.append({element})")


WORKER = """<script>navigator.serviceWorker.register('/sw/worker.js').then(function ready(r) {
  if (r.active?.state !== 'activated') return setTimeout(ready, 20, r);
  document.body.insertAdjacentHTML('beforeend', '<a href="/sw/out">Go</a>');
})</script>"""

WAYS_OUT = {
    "link": ('<a href="OTHER/?token=hush">Go</a>', "page"),
    "form by GET": ('<form action="OTHER/"><button>Go</button></form>', "page"),
    "form by POST": ('<form action="OTHER/" method=post><button>Go</button></form>', "page"),
    "location": (button("location = 'OTHER/'"), "page"),
    "timer": (button("setTimeout(() => location = 'OTHER/', 600)"), "page"),
    "meta refresh": (added("meta", "{httpEquiv: 'refresh', content: '0;url=OTHER/'}"), "page"),
    "window.open": (button("window.open('OTHER/')"), "window"),
    "target=_blank": ('<a href="OTHER/" target=_blank>Go</a>', "window"),
    "blank popup": (button("window.open('').location = 'OTHER/'"), "window"),
    "popup that redirects": (button("window.open('/hop1')"), "window"),
    "302 on the first hop": ('<a href="/hop1">Go</a>', "redirect"),
    "302 on the third hop": ('<a href="/hop3">Go</a>', "redirect"),
    "out and back": ('<a href="/round-trip">Go</a>', "redirect"),
    "POST with 307": ('<form action="/307" method=post><button>Go</button></form>', "redirect"),
    "iframe steering the top": ('<iframe src="/steer"></iframe>', "page"),
    "download": ('<a href="OTHER/file" download>Go</a>', "page"),
    "service worker": (WORKER, "page"),
    "prefetch": (
        '<script type=speculationrules>{"prefetch": [{"urls": ["OTHER/"]}],'
        ' "prerender": [{"urls": ["OTHER/"]}]}</script><a href="OTHER/">Go</a>',
        "page",
    ),
}


def mark(screen):
    return next(line for line in screen.text.splitlines() if "state 0." in line)


def refusals(player):
    return [(refusal.host, refusal.via) for refusal in player.events(NavigationRefused)]


@pytest.mark.parametrize("way", WAYS_OUT)
def test_a_way_out_is_refused_once_and_keeps_the_game(player, other, way):
    html, via = WAYS_OUT[way]
    other.pages["/back"] = redirect(player.site.url)
    player.site.pages |= {
        "/hop1": redirect(other.url),
        "/hop2": redirect("/hop1"),
        "/hop3": redirect("/hop2"),
        "/round-trip": redirect(f"{other.url}/back"),
        "/307": redirect(other.url, 307),
        "/steer": button(f"top.location = '{other.url}'"),
        "/sw/worker.js": script(f"onfetch = e => e.respondWith(Response.redirect('{other.url}'))"),
    }
    screen = player.show(STATE + html.replace("OTHER", other.url))
    if not screen.controls:  # A worker's button comes late, and changes the outline.
        player.wait_until(lambda: player.observe().controls)
        screen = player.observe()
    before = mark(screen)

    ended = player.act(Click(target="Go"))
    player.wait_until(lambda: refusals(player))

    assert (ended.changed, ended.fault) == (False, None)
    assert mark(player.observe()) == before
    assert other.requests == []
    assert refusals(player) == [(other.host, via)]
    assert "?" not in player.events(NavigationRefused)[0].url
    assert player.notes() == [
        ("refusal", "minor", f"Leaving the game for {other.host} was refused.")
    ]


@pytest.mark.parametrize(
    ("html", "host"),
    [
        ('<a href="about:blank">Go</a>', "about:"),
        ('<a href="mailto:ada@example.com">Go</a>', "mailto:"),
        ('<a href="mailto:ada@example.com" target=_blank>Go</a>', "mailto:"),
        (button("location = window.URL.createObjectURL(new Blob(['Not the game']))"), "blob:"),
    ],
)
def test_other_schemes_are_refused_within_the_action(player, html, host):
    before = mark(player.show(STATE + html))
    ended = player.act(Click(target="Go"))
    assert host in ended.detail
    assert mark(player.observe()) == before
    (refusal,) = player.events(NavigationRefused)
    assert refusal.host == host
    assert refusal.seq < ended.seq


LINK = '<a href="OTHER/" style="position: fixed; inset: 0" {} autofocus>Go</a>'
GESTURES_OUT = {
    "middle click": (LINK.format(""), Click(target="Go", button="middle")),
    "double click": (LINK.format("target=_blank"), Click(target="Go", count=2)),
    "tap": (LINK.format(""), Click(target="Go", touch=True)),
    "wheel": ("<script>onwheel = () => location = 'OTHER/'</script>", Wheel(dy=100)),
    "swipe": ("<script>onpointerup = () => open('OTHER/')</script>", Swipe(direction="up")),
    "right click": (
        "<script>oncontextmenu = () => open('OTHER/')</script>",
        Click(x=9, y=9, button="right"),
    ),
    "finger drag": (
        "<script>addEventListener('touchmove', () => location = 'OTHER/')</script>",
        Drag(x=300, y=300, to_x=500, to_y=300, touch=True),
    ),
    "timers and popups in a burst": (
        """<script>onkeydown = () => setTimeout(() => location = 'OTHER/', 700);
        onclick = () => open('OTHER/')</script>""",
        Burst(inputs="a b click@9,9 wait/900 " * 3),
    ),
    "burst": (
        LINK.format(""),
        Burst(inputs="Enter Control+Enter Shift+Enter click@9,9 middle@9,9 Alt+ArrowLeft " * 2),
    ),
}


@pytest.mark.parametrize("gesture", GESTURES_OUT)
def test_no_gesture_leaves_the_game(player, other, gesture):
    html, action = GESTURES_OUT[gesture]
    before = mark(player.show(STATE + html.replace("OTHER", other.url)))
    assert player.act(action).fault is None
    player.wait_until(lambda: refusals(player))
    assert mark(player.observe()) == before
    assert other.requests == []
    assert {host for host, _ in refusals(player)} == {other.host}


def test_a_link_that_is_dragged_and_dropped_goes_nowhere(player, other):
    before = mark(player.show(f'{STATE}<a href="{other.url}/">Go</a>'))
    assert player.act(Drag(target="Go", to_x=600, to_y=400)).fault is None
    assert mark(player.observe()) == before
    assert other.requests == []


def test_a_refused_link_does_not_take_the_keys_that_follow(player, other):
    player.show(f'<a href="{other.url}/" target=_blank>Go</a>')
    player.act(Click(target="Go"))
    player.act(Burst(inputs="Enter Enter wait/500"))
    assert refusals(player) == [(other.host, "window")]


def test_navigate_is_refused(player, other):
    ended = player.act(Navigate(url=f"{other.url}/?token=hush"))
    assert (ended.changed, ended.fault) == (False, None)
    assert refusals(player)[-1] == (other.host, "navigate")
    assert other.requests == []


def test_a_link_within_the_build_works_under_any_loopback_name(player):
    player.show(f'<a href="http://localhost:{player.site.port}/">Go</a>')
    assert player.act(Click(target="Go")).changed
    assert "Start" in player.observe().text
    assert refusals(player) == []
    player.act(Navigate(url=player.site.url))


def test_fetch_and_frames_reach_another_site(player, other):
    other.pages["/data"] = Reply("treasure")
    code = f"fetch('{other.url}/data').then(r => r.text()).then(t => this.textContent = t)"
    screen = player.show(button(code) + f'<iframe src="{other.url}/"></iframe>')
    assert "Elsewhere" in screen.text
    assert player.act(Click(target="Go")).changed
    assert "treasure" in player.observe().text
    assert refusals(player) == []


@pytest.mark.parametrize(
    ("html", "told"),
    [
        ('<a href="/" target=_blank>Go</a>', "another window"),
        ('<a href="data:text/plain,save" download>Go</a>', "download"),
        ('<iframe src="/saves"></iframe>', "download"),
        (button("window.close()"), "close its window"),
    ],
)
def test_what_the_driver_undoes_is_no_refusal_and_no_dead_control(player, other, html, told):
    player.site.pages |= {"/saves": '<a href="/save" download>Go</a>', "/save": redirect(other.url)}
    player.show(html)
    ended = player.act(Click(target="Go"))
    assert ended.changed
    assert told in ended.detail
    assert refusals(player) == other.requests == []


def test_the_first_load_may_land_elsewhere_but_not_leave_or_go_back(playing, other):
    leaves = f"<script>location = '{other.url}'</script>"
    with (
        Site({"/": leaves + STATE + button("history.back()")}) as landing,
        Site({"/": redirect(landing.url)}) as front,
        playing(front.url) as player,
    ):
        before = mark(player.observe())  # which comes after the script, so loading went on
        assert not player.act(Click(target="Go")).changed
        assert mark(player.observe()) == before
        assert refusals(player) == [(other.host, "page")]

        for _ in range(MAX_REFUSALS):
            player.act(Navigate(url=other.url))
    listed = [refusal for refusal in player.events(NavigationRefused) if refusal.url]
    assert len(listed) == MAX_REFUSALS
    assert sum(refusal.count for refusal in player.events(NavigationRefused)) == MAX_REFUSALS + 1
    assert other.requests == []


def test_offline_blocks_all_but_the_build_and_blames_nobody(playing, other):
    page = f"""<img src="{other.url}/a.png"><script src="{other.url}/a.js"></script>
    <iframe src="{other.url}/"></iframe><p id=log></p><script>
      const ended = what => log.append(what + '-ended ');
      fetch('{other.url}/data').finally(() => ended('fetch'));
      fetch('/out').catch(() => ended('redirect'));
      fetch('/').then(() => ended('own'));
      new WebSocket('ws://{other.host}/').onclose = () => ended('socket');
      new Worker('/worker.js').onmessage = () => ended('worker');
      new SharedWorker('/shared.js').port.onmessage = () => ended('shared');
      library.start();
    </script>"""
    pages = {
        "/": page,
        "/out": redirect(other.url),
        "/worker.js": script(f"new WebSocket('ws://{other.host}/').onclose = () => postMessage(1)"),
        "/shared.js": script(
            f"onconnect = e => fetch('{other.url}').catch(() => e.ports[0].postMessage(1))"
        ),
    }
    with (
        Site(pages) as landing,
        Site({"/": redirect(landing.url)}) as front,
        playing(front.url, offline=True) as player,
    ):
        player.wait_until(lambda: player.observe().text.count("-ended") == 6)
    assert other.requests == []
    assert [note[:2] for note in player.notes()] == [("driver", None)]  # for `library`
    assert refusals(player) == []
