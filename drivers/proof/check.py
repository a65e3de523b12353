"""Check a runtally pack. This needs Python 3.8, ssh-keygen and openssl, and no runtally.

    python3 -I check.py [FOLDER] [--signers FILE] [--timestamp-ca FILE]

FOLDER is the unpacked pack, by default the one that holds this file. The exit code is 0 if all
holds, 3 if anything does not, and 2 if it could not be checked. Without -I, Python would
import any module that someone had put beside this file.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import re
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

NAMESPACE = "runtally"


class Trust(NamedTuple):
    """The text of an allowed-signers file, and of the timestamp authorities' certificates."""

    signers: str | None = None
    authorities: str | None = None

    def mistake(self) -> str | None:
        """The wrong file would make every honest signature look forged."""
        entry = r"^[ \t]*[^#\s].*[ \t](ssh|ecdsa|sk)-\S+[ \t]+AAAA"
        if self.signers is not None and not re.search(entry, self.signers, re.MULTILINE):
            example = "ada@example.com ssh-ed25519 AAAA..."
            return f"--signers allows nobody. A line needs a name and a key, as in: {example}"
        if self.authorities is not None and "CERTIFICATE-----" not in self.authorities:
            return "--timestamp-ca holds no certificate. Give the authority's root, as PEM."
        return None


class Wrong(Exception):
    pass


def signer_of(message: bytes, signature: bytes, signers: str | None) -> str:
    """Who signed. Without `signers` any key will do, and this gives its fingerprint."""
    files = {"sig": signature.replace(b"\r", b""), "signers": (signers or "").encode()}

    def keygen(*words: str) -> str | None:
        return _run(["ssh-keygen", "-Y", *words, "-s", "sig"], files, message)

    if (said := keygen("check-novalidate", "-n", NAMESPACE)) is None:
        raise Wrong("the signature is not of this text")
    key = said.split()[-1]
    if signers is None:
        return key
    for name in (keygen("find-principals", "-f", "signers") or "").splitlines():
        if keygen("verify", "-n", NAMESPACE, "-f", "signers", "-I", name) is not None:
            return name
    raise Wrong(f"it was signed with {key}, which the signers file does not allow")


def time_of(message: bytes, reply: bytes, authorities: str | None) -> int:
    """An RFC 3161 reply's time, in Unix seconds. Without `authorities`, anyone may have made it."""
    files, digest = {"tsr": reply, "ca": (authorities or "").encode()}, hashlib.sha256(message)
    said = _run(["openssl", "ts", "-reply", "-in", "tsr", "-token_out", "-text"], files)
    found = re.search(r"^Time stamp: ([^.\n]*?)(\.\d+)?( \d+ GMT)$", said or "", re.MULTILINE)
    if not found or digest.digest() not in reply:
        raise Wrong("the timestamp is not of this text")
    seconds = ssl.cert_time_to_seconds(found[1] + found[3])
    # As of then, since a timestamp must outlive its authority's certificate.
    words = f"openssl ts -verify -in tsr -CAfile ca -digest {digest.hexdigest()} -attime {seconds}"
    if authorities is not None and _run(words.split(), files) is None:
        raise Wrong("the timestamp is not from an authority whose certificate was given")
    return seconds


def _run(words: list[str], files: dict[str, bytes], given: bytes = b"") -> str | None:
    """The program's output, or None if it failed."""
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        done = subprocess.run(words, cwd=folder, input=given, capture_output=True)
    # One that is too old, or runs as a user with no name, fails without giving that verdict.
    if done.returncode and "check-novalidate" in words and b"Could not verify" not in done.stdout:
        raise OSError(0, done.stderr.decode(errors="replace").partition("\n")[0].strip(), words[0])
    return None if done.returncode else done.stdout.decode(errors="replace")


def rates_in(parts: Iterable[Any]) -> dict[str, list[Any]]:
    """What rates.json holds."""
    parts = list(parts)
    kinds = "own_rates", "listed_rates"
    return {kind: [rate for part in parts for rate in part.get(kind, ())] for kind in kinds}


def statement_path(statement: Any) -> str:
    name = re.sub(r"[^\w.-]", "_", statement["name"], flags=re.ASCII)[-100:]
    return f"statements/{statement['sha256'][:12]}-{name}"


class Pack:
    """`check` fills `problems`, and `notes` with what was found to hold."""

    def __init__(self, names: Iterable[str], open_: Callable[[str], IO[bytes]], trust: Trust):
        self._names, self._open, self._trust = set(names), open_, trust
        self.problems: list[str] = []
        self.notes: list[str] = []
        self._heads: dict[str, dict[tuple[int, str], str]] = {}  # who cites each, by stream
        self._archived: dict[str, dict[int, str]] = {}

    def check(self) -> Pack:
        name = self._try("pack.json", self._contents)
        streams = {n[8:-6] for n in self._names if re.fullmatch(r"journal/.*\.jsonl", n)}
        archives = {stream for stream in streams if self._is_archive(stream)}
        for stream in sorted(archives):
            self._try(stream, self._archive, stream, name)
        waiting, seen = [name] if name else [], set()
        while waiting:
            if (stream := waiting.pop()) not in seen:
                seen.add(stream)
                waiting += self._try(stream, self._close, stream, len(seen) == 1) or []
        for stream in sorted(self._heads):
            if stream in streams or stream not in seen:
                self._try(stream, self._stream, stream)
        for stream in sorted(streams - archives - seen - set(self._heads)):
            self.problems.append(f"{stream}: no close in this pack cites it")
        return self

    def _try(self, what: str, work: Callable[..., Any], *given: object) -> Any:
        try:
            return work(*given)
        except Wrong as error:
            self.problems.append(f"{what}: {error}")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            self.problems.append(f"{what}: it cannot be read ({error!r})")
        return None

    def _contents(self) -> str:
        return f"closes/{json.loads(self._read('pack.json'))['close']}"

    def _file(self, name: str) -> IO[bytes]:
        if name not in self._names:
            raise Wrong(f"{name} is missing")
        return self._open(name)

    def _read(self, name: str) -> bytes:
        with self._file(name) as file:
            return file.read()

    def _same(self, name: str, sha256: str) -> None:
        if hashlib.sha256(self._read(name)).hexdigest() != sha256:
            raise Wrong("it is not the file that was closed")

    def _lines(self, stream: str) -> Iterator[tuple[int, bytes]]:
        """Each line's hash is of the hash before it and of its own bytes."""
        head = b"0" * 64
        with self._file(f"journal/{stream}.jsonl") as file:
            for seq, raw in enumerate(file, 1):
                line = (raw.lstrip(b"\xef\xbb\xbf") if seq == 1 else raw).rstrip(b"\r\n")
                head = hashlib.sha256(head + line[:-66]).hexdigest().encode()
                if line[-66:] != head + b'"}':
                    raise Wrong(f"line {seq} does not have its hash")
                if seq == 1 and json.loads(line)["stream"] != stream:
                    raise Wrong("it was written under another name")
                yield seq, line

    def _stream(self, stream: str) -> None:
        cited, left = self._heads[stream], self._archived.get(stream, {})
        if left and f"journal/{stream}.jsonl" not in self._names:
            found = {seq: left.get(seq, digest) for seq, digest in cited if seq <= max(left)}
            length = 0
        else:
            wanted, found, length = {seq for seq, _ in cited}, {}, 0
            for length, line in self._lines(stream):
                if length in wanted:
                    found[length] = line[-66:-2].decode()
        for (seq, digest), by in cited.items():
            if found.get(seq) != digest:
                raise Wrong(f"its first {seq} events are not those that {by} holds")
        if length > max(cited)[0]:
            raise Wrong("it goes on past the close")

    def _sealed(self, stream: str, kind: str) -> tuple[Any, list[Any]]:
        """A record's last event, whose line is what is signed, and the parts before it."""
        lines = [line for _, line in self._lines(stream)]
        *parts, last = map(json.loads, lines)
        if last["type"] != kind:
            raise Wrong(f"it does not end in {kind}")
        message, trust = lines[-1] + b"\n", self._trust
        self._try(stream, self._signature, stream, message, trust.signers)
        self._try(stream, self._timestamp, stream, message, trust.authorities)
        return last, parts[len(parts) - last["parts"] :]

    def _signature(self, stream: str, message: bytes, signers: str | None) -> None:
        if signers is not None or f"journal/{stream}.sig" in self._names:
            who = signer_of(message, self._read(f"journal/{stream}.sig"), signers)
            self.notes.append(f"{stream}: signed by {who}")

    def _timestamp(self, stream: str, message: bytes, authorities: str | None) -> None:
        if authorities is not None or f"journal/{stream}.tsr" in self._names:
            seconds = time_of(message, self._read(f"journal/{stream}.tsr"), authorities)
            when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))
            unchecked = ", by an authority that was not checked" if authorities is None else ""
            self.notes.append(f"{stream}: timestamped {when}{unchecked}")

    def _is_archive(self, stream: str) -> bool:
        """One that was never finished is a stream like any other."""
        ending = b'\n{"type":"period.archived"'
        return stream.startswith("archives/") and ending in self._read(f"journal/{stream}.jsonl")

    def _archive(self, stream: str, subject: str) -> None:
        last, parts = self._sealed(stream, "period.archived")
        if f"closes/{last['close']}" != subject:  # A close's own pack must hold what left with it.
            for head in (part["head"] for part in parts):
                self._archived.setdefault(head["stream"], {})[head["seq"]] = head["hash"]
        where = f"{last['pack']} (SHA-256 {last['pack_sha256']})"
        self.notes.append(f"{stream}: other streams are archived in {where}")

    def _close(self, stream: str, is_subject: bool) -> list[str]:
        """Gives the closes before it."""
        closed, parts = self._sealed(stream, "period.closed")
        previous = closed.get("previous", [])
        for head in previous + [head for part in parts for head in part.get("heads", ())]:
            self._heads.setdefault(head["stream"], {})[head["seq"], head["hash"]] = stream
        kept = f"journal/evidence/{closed['result']}"
        self._try(kept, self._same, kept, closed["result"][:64])
        if is_subject:
            self._papers(closed, parts)
            usd = {k: closed[f"{k}_usd"] or "unknown" for k in ("billed", "journal", "unexplained")}
            if closed.get("basis") == "lower_bound":
                usd["journal"] = f"at least {usd['journal']}"
            amounts = (f"{name} {amount}" for name, amount in usd.items())
            days = f"{closed['first_day']} to {closed['last_day']}"
            self.notes.append(f"{stream}: {days}, in US dollars: {', '.join(amounts)}")
        return [head["stream"] for head in previous]

    def _papers(self, closed: Any, parts: list[Any]) -> None:
        self._try("result.json", self._same, "result.json", closed["result"][:64])
        self._try("rates.json", self._rates, parts)
        known = {statement_path(s): s["sha256"] for p in parts for s in p.get("statements", ())}
        for name in sorted({*known, *(n for n in self._names if n.startswith("statements/"))}):
            self._try(name, self._same, name, known.get(name))

    def _rates(self, parts: list[Any]) -> None:
        if json.loads(self._read("rates.json")) != rates_in(parts):
            raise Wrong("these are not the rates that were closed")


def _text(path: str) -> str:
    data = Path(path).read_bytes()
    return "\n".join(data.decode(json.detect_encoding(data), "replace").splitlines()) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description="Check a runtally pack.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent)
    parser.add_argument("--signers", type=_text, metavar="FILE", help="who may sign")
    parser.add_argument("--timestamp-ca", type=_text, metavar="FILE", help="who may give the time")
    try:
        given = parser.parse_args()
        root, trust = given.folder, Trust(given.signers, given.timestamp_ca)
        if mistake := trust.mistake():
            parser.error(mistake)
        if not (root / "pack.json").is_file():
            parser.error(f"{root} has no pack.json. Give the folder that the pack was unzipped to.")
        files = (f for f in root.rglob("*") if f.is_file() and not f.name.startswith("."))
        names = [file.relative_to(root).as_posix() for file in files]
        pack = Pack(names, lambda name: (root / name).open("rb"), trust).check()
    except OSError as error:
        parser.error(f"cannot use {error.filename}: {error.strerror}")
    said = pack.notes + [f"WRONG {problem}" for problem in pack.problems]
    if pack.problems:
        said.append("This pack does not hold.")
    elif trust.signers is None:
        said.append("The hashes hold, but anyone could have made them. Give --signers FILE.")
    else:
        said.append("This pack holds.")
    sys.stdout.writelines(ascii(line)[1:-1] + "\n" for line in said)
    return 3 if pack.problems else 0


if __name__ == "__main__":
    sys.exit(main())
