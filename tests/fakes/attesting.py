"""Throw-away SSH keys, and `openssl ts` as a timestamp authority on loopback."""

import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

_CONFIG = """
[req]
distinguished_name = req
[stamping]
extendedKeyUsage = critical,timeStamping
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = ca.pem
signer_key = ca.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
clock_precision_digits = 3
"""


def new_key(folder, name):
    """Gives the key, and an allowed-signers file that has only it."""
    key, signers = folder / name, folder / f"{name}.signers"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
    signers.write_text(f"{name}@example.com {key.with_suffix('.pub').read_text()}")
    return key, signers


def new_authority(folder):
    """Gives its certificate."""
    (folder / "tsa.cnf").write_text(_CONFIG)
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ca.key"
    _openssl(folder, f"req -x509 {key} -out ca.pem -subj /CN=test -extensions stamping")
    return folder / "ca.pem"


@contextmanager
def authority(certificate):
    """Gives its address. At /stale it repeats its last answer, and at /page it sends a page."""
    folder = certificate.parent

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            (folder / "query").write_bytes(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == "/":
                _openssl(folder, "ts -reply -queryfile query -out reply")
            self.send_response(200 if self.path in ("/", "/stale", "/page") else 404)
            self.end_headers()
            self.wfile.write(b"<p>" if self.path == "/page" else (folder / "reply").read_bytes())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def _openssl(folder, words):
    command = ["openssl", *words.split(), "-config", "tsa.cnf"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
