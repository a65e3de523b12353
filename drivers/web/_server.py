"""Serving a folder or a ZIP on loopback. The server is a thread, so it cannot outlive the run."""

import mimetypes
import re
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, unquote

from runtally.drivers.builds import Archive, BuildOrigins, Folder, Read

# The system's own table varies, and browsers are strict about these.
_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".json": "application/json",
    ".mjs": "text/javascript",
    ".svg": "image/svg+xml",
    ".wasm": "application/wasm",
}
_ENCODINGS = {".br": "br", ".gz": "gzip"}
# Engines such as Unity ship these compressed, and count on the server to say so.
_PRECOMPRESSED = (".js", ".wasm", ".data", ".json")
_SERVER_CODE = (".php", ".asp", ".aspx", ".ashx", ".cgi", ".jsp")
# Threads need these. They also block most files of other sites, so no other build gets them.
_ISOLATION = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
}
_GODOT_THREADS = re.compile(rb"GODOT_THREADS_ENABLED\s*=\s*true")


@contextmanager
def serve(files: Folder | Archive, first_page: str = "/index.html") -> Iterator[str]:
    """Gives the server's origin."""
    with files.reader() as read, _Server(("127.0.0.1", 0), partial(_FileHandler, read)) as server:
        server.headers = _ISOLATION if _is_threaded_godot(read, unquote(first_page)[1:]) else {}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def _is_threaded_godot(read: Read, page: str) -> bool:
    """From 4.3 on, the page says so. Before that, an export with threads has a worker's script."""
    html = read(page) or b""
    named = re.search(rb'"executable"\s*:\s*"([^"]+)"', html) if b"GODOT_CONFIG" in html else None
    worker = named and read(f"{named[1].decode(errors='replace')}.worker.js")
    return bool(_GODOT_THREADS.search(html) or worker)


class _Server(socketserver.ThreadingTCPServer):
    headers: dict[str, str]  # of every file
    daemon_threads = True
    request_queue_size = 128


class _FileHandler(BaseHTTPRequestHandler):
    server: _Server

    def __init__(self, read: Read, *args: Any) -> None:
        self._read = read
        with suppress(ConnectionError):  # the browser may stop listening at any time
            super().__init__(*args)

    def do_GET(self) -> None:
        path = unquote(self.path.partition("?")[0])
        name = (path + "index.html" if path.endswith("/") else path).lstrip("/")
        if not self._is_for_us():
            self.send_error(403)
        elif name.lower().endswith(_SERVER_CODE):
            self.send_error(501)  # as for a POST: it takes a server that runs code
        elif (body := self._read(name)) is not None:
            self._send_file(body, _describe(PurePosixPath(name), body) | self.server.headers)
        elif self._read(f"{name}/index.html") is not None:
            self._send(301, {"Location": f"/{quote(name)}/"})
        else:
            self.send_error(404)

    do_HEAD = do_GET

    def _is_for_us(self) -> bool:
        # Another site could point a name of its own at loopback, and so read the build.
        ours = BuildOrigins(f"http://localhost:{self.connection.getsockname()[1]}", served=True)
        return f"http://{self.headers.get('Host')}" in ours

    def _send_file(self, body: bytes, headers: dict[str, str]) -> None:
        wanted = re.fullmatch(r"bytes=(\d{1,15})-(\d{0,15})", self.headers.get("Range", ""))
        first = int(wanted[1]) if wanted else 0
        part = body[first : int(wanted[2] or len(body)) + 1] if wanted else b""
        if part:  # sound and video cannot seek without ranges
            headers["Content-Range"] = f"bytes {first}-{first + len(part) - 1}/{len(body)}"
        self._send(206 if part else 200, {**headers, "Accept-Ranges": "bytes"}, part or body)

    def _send(self, status: int, headers: dict[str, str], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Drivers never print."""


def _describe(path: PurePosixPath, body: bytes) -> dict[str, str]:
    headers = {}
    if path.suffix in _ENCODINGS and path.stem.endswith(_PRECOMPRESSED):
        headers["Content-Encoding"] = _ENCODINGS[path.suffix]
        path = path.with_suffix("")
    suffix = path.suffix.lower()
    kind = _TYPES.get(suffix) or mimetypes.guess_type(f"x{suffix}")[0] or "application/octet-stream"
    if kind == "text/html" and b"charset" not in body[:1024].lower():
        kind += "; charset=utf-8"
    return {**headers, "Content-Type": kind}
