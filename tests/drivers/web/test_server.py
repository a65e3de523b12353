import zipfile
from http.client import HTTPConnection

import pytest

from runtally.drivers.builds import resolve_target
from runtally.drivers.web._server import serve

FILES = {
    "index.html": "<h1>Game</h1>",
    "main.mjs": "export {}",
    "engine.wasm": "0123456789",
    "engine.wasm.gz": "packed",
    "help/index.html": "Help",
    ".env": "KEY=1",
    ".git/config": "private",
}


def get(origin, path, **headers):
    connection = HTTPConnection(origin.removeprefix("http://"))
    connection.request("GET", path, headers=headers)
    with connection.getresponse() as response:
        return response.status, response.headers, response.read()


@pytest.fixture(params=["folder", "file", "zip", "zip with a top folder"])
def build(request, tmp_path):
    (tmp_path / "outside.txt").write_text("private")
    if "zip" in request.param:
        top = "game/" if "top" in request.param else ""
        with zipfile.ZipFile(tmp_path / "game.zip", "w") as archive:
            for name, text in {**FILES, "../outside.txt": "private"}.items():
                archive.writestr(top + name, text)
            archive.writestr("__MACOSX/junk", "")
        return tmp_path / "game.zip"
    for name, text in FILES.items():
        (tmp_path / "game" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "game" / name).write_text(text)
    (tmp_path / "game/link.txt").symlink_to(tmp_path / "outside.txt")
    (tmp_path / "game/env.txt").symlink_to(".env")
    return tmp_path / ("game" if request.param == "folder" else "game/index.html")


def test_a_build_is_served_and_nothing_else(build):
    target = resolve_target(str(build))
    assert target.name == build.name
    with serve(target.files) as origin:
        assert get(origin, target.url)[2] == b"<h1>Game</h1>"
        assert get(origin, "/main.mjs?v=2")[1]["Content-Type"] == "text/javascript"
        assert get(origin, "/engine.wasm")[1]["Content-Type"] == "application/wasm"
        assert get(origin, "/engine.wasm.gz")[1]["Content-Encoding"] == "gzip"
        assert get(origin, "/engine.wasm", Range="bytes=2-4")[::2] == (206, b"234")
        assert get(origin, "/help")[1]["Location"] == "/help/"
        assert get(origin, "/", Host="example.com")[0] == 403
        for path in (".env", ".git/config", "link.txt", "env.txt", "%00", "../outside.txt"):
            assert get(origin, f"/{path}")[0] == 404
        assert get(origin, "/%2e%2e/outside.txt")[0] == 404


@pytest.mark.parametrize(
    ("script", "worker", "policy"),
    [
        ("const GODOT_THREADS_ENABLED = true;", "none.js", "require-corp"),
        ('const GODOT_CONFIG = {"executable":"a b"};', "a b.worker.js", "require-corp"),
        ('GODOT_CONFIG = {"executable":"a"}; GODOT_THREADS_ENABLED = false', "none.js", None),
        ("", "index.worker.js", None),
    ],
)
def test_only_a_godot_export_with_threads_is_isolated(tmp_path, script, worker, policy):
    (tmp_path / "my game.html").write_text(f"<script>{script}</script>")
    (tmp_path / worker).write_text("// work")
    target = resolve_target(str(tmp_path))
    with serve(target.files, target.url) as origin:
        assert get(origin, target.url)[1]["Cross-Origin-Embedder-Policy"] == policy


def test_a_threaded_export_shares_memory_with_its_worker(tmp_path, playing):
    (build := tmp_path / "build").mkdir()
    (build / "index.js").write_text("onmessage = e => postMessage(e.data[0] = 7)")
    (build / "index.html").write_text(
        """<body><script>const GODOT_THREADS_ENABLED = true, worker = new Worker("index.js");
        const memory = new Int32Array(new SharedArrayBuffer(4));
        worker.onmessage = () => document.body.append(`shared ${memory[0]}`);
        worker.postMessage(memory)</script>"""
    )
    with playing(build, offline=True) as player:
        player.wait_until(lambda: "shared 7" in player.observe().text)
        assert player.notes() == []
