"""Web sites on loopback that remember every request: a game's, or the one it must not reach."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    body: str = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


def redirect(url, status=302):
    return Reply(status=status, headers={"Location": url})


def script(source):
    return Reply(source, headers={"Content-Type": "text/javascript"})


class Site:
    """`pages` maps a path to HTML, a `Reply`, or a function that gives one. The rest is 404."""

    def __init__(self, pages=None):
        self.pages = dict(pages or {})
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.port = self._server.server_address[1]
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        site = self.server.site
        site.requests.append(self.path)
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        page = site.pages.get(self.path.partition("?")[0], Reply("Not found", 404))
        page = page() if callable(page) else page
        reply = Reply(f"<!doctype html>{page}") if isinstance(page, str) else page
        body = reply.body.encode()
        self.send_response(reply.status)
        usual = {"Content-Type": "text/html; charset=utf-8", "Access-Control-Allow-Origin": "*"}
        for name, value in {**usual, "Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass
