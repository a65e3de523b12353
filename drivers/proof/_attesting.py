"""Signing with ssh-keygen, getting an RFC 3161 timestamp, and checking both.

The checks are those of the pack's own `check.py`, so that the two cannot disagree.
"""

import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec import Struct

from runtally.drivers.files import read_text
from runtally.drivers.proof.check import NAMESPACE, Trust, Wrong, signer_of, time_of
from runtally.drivers.system import is_loopback
from runtally.journal import BadInput, RuntallyError

SIGNATURE, TIMESTAMP = ".sig", ".tsr"
MAX_BYTES = 1 << 20
TIMEOUT_S = 30


class Attester(NamedTuple):
    """The key that signs, and the address of the authority that gives the time."""

    key: Path | None = None
    authority: str | None = None

    @property
    def suffixes(self) -> list[str]:
        return [suffix for suffix, by in zip((SIGNATURE, TIMESTAMP), self, strict=True) if by]

    def attest(self, message: bytes) -> dict[str, bytes]:
        """The files to keep beside the message, by their suffix."""
        with _programs():
            signed = {SIGNATURE: _sign(message, self.key)} if self.key else {}
            return signed | ({TIMESTAMP: _stamp(message, self.authority)} if self.authority else {})


class Attested(Struct):
    """`signer` and `timestamped_at` are set only if checked. `unchecked` is what else it has."""

    name: str
    signer: str | None = None
    timestamped_at: datetime | None = None
    unchecked: list[str] = []


def beside(path: Path) -> dict[str, bytes]:
    """The signature and the timestamp that have this name before their suffix."""
    found = {}
    for suffix in (SIGNATURE, TIMESTAMP):
        if (each := path.with_name(path.name + suffix)).is_file():
            with each.open("rb") as file:
                found[suffix] = file.read(MAX_BYTES)
    return found


def attested(
    name: str, message: bytes, files: Mapping[str, bytes], trust: Trust
) -> tuple[Attested, list[tuple[str, str]]]:
    """What holds, and the code and message of each thing that `trust` asks for and does not."""
    found, flaws = Attested(name), []
    for suffix, what, trusted in (
        (SIGNATURE, "signature", trust.signers),
        (TIMESTAMP, "timestamp", trust.authorities),
    ):
        if trusted is None:
            found.unchecked += [what] if suffix in files else []
        elif suffix not in files:
            flaws.append((f"no_{what}", f"it has no {what}"))
        else:
            try:
                with _programs():
                    if suffix == SIGNATURE:
                        found.signer = signer_of(message, files[suffix], trusted)
                    else:
                        seconds = time_of(message, files[suffix], trusted)
                        found.timestamped_at = datetime.fromtimestamp(seconds, UTC)
            except Wrong as error:
                flaws.append((f"bad_{what}", str(error)))
    return found, flaws


def load_trust(signers: Path | None, authorities: Path | None) -> Trust:
    trust = Trust(*(read_text(path) if path else None for path in (signers, authorities)))
    if mistake := trust.mistake():
        raise BadInput(mistake)
    return trust


def _sign(message: bytes, key: Path) -> bytes:
    with TemporaryDirectory() as folder:  # A file, so that a passphrase can be typed.
        (path := Path(folder, "message")).write_bytes(message)
        words = ["ssh-keygen", "-q", "-Y", "sign", "-n", NAMESPACE, "-f", str(key), str(path)]
        done = subprocess.run(words, capture_output=True, text=True, errors="replace")
        if done.returncode:
            why = done.stderr.strip().rpartition("\n")[2].rstrip(".")
            if "UNPROTECTED PRIVATE KEY" in done.stderr:  # Its last line then says "not found".
                why = "others may read the key. Run `chmod 600` on it"
            raise BadInput(f"Cannot sign with {key}: {why}.", code="bad_key")
        return path.with_suffix(SIGNATURE).read_bytes()


def _stamp(message: bytes, url: str) -> bytes:
    import httpx

    words = ["openssl", "ts", "-query", "-sha256", "-cert"]
    query = subprocess.run(words, input=message, capture_output=True, check=True).stdout
    headers, reply = {"Content-Type": "application/timestamp-query"}, b""
    try:
        with (
            httpx.Client(timeout=TIMEOUT_S, trust_env=not is_loopback(url)) as client,
            client.stream("POST", url, content=query, headers=headers) as response,
        ):
            if not response.is_success:
                raise Wrong(f"it answered HTTP {response.status_code}")
            for piece in response.iter_bytes():
                if len(reply := reply + piece) > MAX_BYTES:
                    raise Wrong("its answer is over the limit of 1 MiB")
        time_of(message, reply, None)
    except (httpx.HTTPError, httpx.InvalidURL, Wrong) as error:
        why = (str(error) or type(error).__name__).rstrip(".")
        raise RuntallyError(
            f"The authority gave no timestamp ({why}). Check --timestamp, and try again.",
            code="timestamp_failed",
        ) from error
    return reply


@contextmanager
def _programs() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise BadInput(
            f"{error.filename} is not installed. Signatures need OpenSSH's client, and timestamps "
            "need OpenSSL.",
            code="no_program",
        ) from error
