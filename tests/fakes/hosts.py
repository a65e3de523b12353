"""A real host process, its clients, and a proxy between them that misbehaves when told to."""

import http.client
import io
import json
import struct
import subprocess
import threading
import time
import zipfile
from contextlib import redirect_stderr, redirect_stdout, suppress
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from unittest.mock import patch

from fakes.cli import RUNTALLY, environment
from runtally.drivers.host_server import fund, wallet
from runtally.journal import Journal
from runtally.tools.cli import main

TOKEN = "a-token-for-tests"
ENV = {"RUNTALLY_HOST_TOKEN": TOKEN}
COUNTER = "<button onclick='this.nextSibling.data++'>More</button>0"


def pack(path, files=None):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (files or {"index.html": COUNTER}).items():
            archive.writestr(name, content)
    return path


def repeated(path, entries, files=None):
    """A ZIP of one file whose directory lists it many times, and states that it has one entry."""
    data = pack(path, files).read_bytes()
    start, end = data.rindex(b"PK\x01\x02"), data.rindex(b"PK\x05\x06")
    directory = data[start:end] * entries
    last = struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 1, 1, len(directory), start, 0)
    path.write_bytes(data[:start] + directory + last)
    return path


def with_event(stream, **fields):
    """A stream's bytes with one more line, which verifies."""
    last = json.loads(stream.splitlines()[-1])
    event = {"type": "", "seq": last["seq"] + 1, "at": last["at"], **fields, "hash": ""}
    start = json.dumps(event, separators=(",", ":")).removesuffix('"}')
    return stream + f'{start}{sha256((last["hash"] + start).encode()).hexdigest()}"}}\n'.encode()


def until(condition, seconds=45):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Served:
    """`runtally host serve`. Started again, it has a new port."""

    def __init__(self, folder, *flags, env=None):
        self.journal, self.flags, self.env = Journal(folder), flags, ENV | (env or {})

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    def start(self, *flags):
        words = ["host", "serve", "--journal", self.journal.root, "--port", 0, *self.flags, *flags]
        self.process = subprocess.Popen(
            [RUNTALLY, *map(str, words)], env=environment(**self.env), stdout=subprocess.PIPE
        )
        self.url = self.process.stdout.readline().decode().split()[-1]
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def fund(self, game, cents):
        fund(self.journal, game, cents, None)

    def wallet(self, game):
        statement = wallet(self.journal, game)
        assert statement.adds_up
        return statement


class Client:
    """One journal's commands for one game. They run in this process unless they are spawned."""

    def __init__(self, folder, host, game):
        self.journal, self.host, self.game = Journal(folder), host, game

    def words(self, *words, offline=False):
        where = [] if offline else ["--host", self.host.url, "--game", self.game]
        return [str(word) for word in (*words, *where, "--journal", self.journal.root)]

    def __call__(self, *words, offline=False, as_json=True, env=None):
        out, err = io.StringIO(), io.StringIO()
        settings = patch.dict("os.environ", environment(**ENV | (env or {})))
        with settings, redirect_stdout(out), redirect_stderr(err):
            code = main(self.words(*words, offline=offline) + ["--json"] * as_json)
        assert "runtally failed" not in err.getvalue(), err.getvalue()
        document = json.loads(out.getvalue()) if as_json else {}
        error = document.get("error", {}).get("code")
        return SimpleNamespace(
            code=code, json=document, error=error, out=out.getvalue(), err=err.getvalue()
        )

    def spawn(self, *words, **options):
        piped = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [RUNTALLY, *self.words(*words)]
        return subprocess.Popen(command, env=environment(**ENV), text=True, **piped | options)

    def upload(self, files=None):
        path = pack(self.journal.root.with_suffix(".zip"), files)
        done = self("build", "upload", path, "--yes")
        assert done.code == 0, done.err
        return done.json["build_id"]

    def admissions(self):
        return self("hosted", "status", offline=True).json["admissions"]


class Proxy(ThreadingHTTPServer):
    """`once(ending, fault)`: the next request for such a path is given to `fault(forward)`.

    `forward()` sends it on and gives `(status, body)`. So does the fault, or None to hang up.
    """

    def __init__(self, host):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.host, self.faults, self.seen = host, {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def once(self, ending, fault):
        self.faults[ending] = fault

    def count(self, ending):
        return sum(path.endswith(ending) for path in self.seen)


class _Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        method, path, headers = self.command, self.path, dict(self.headers)

        def forward(body=body):
            connection = http.client.HTTPConnection(proxy.host.url.removeprefix("http://"))
            try:
                connection.request(method, path, body, headers)
                reply = connection.getresponse()
                return reply.status, reply.read()
            except (OSError, http.client.HTTPException):
                return None
            finally:
                connection.close()

        forward.body = body
        proxy.seen.append(path)
        ending = next((ending for ending in proxy.faults if path.endswith(ending)), None)
        if reply := proxy.faults.pop(ending)(forward) if ending else forward():
            with suppress(OSError):
                self.send_response(reply[0])
                self.send_header("content-length", len(reply[1]))
                self.end_headers()
                self.wfile.write(reply[1])

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
