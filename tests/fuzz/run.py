"""Fuzzes one parser with atheris. `tools/fuzz` starts it."""

import argparse
import os
import random
import re
import sys
import time
import traceback
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import atheris

with atheris.instrument_imports(include=["runtally", "zipfile"]):
    from fakes.fuzzing import TARGETS

# Changing bytes nearly always breaks the JSON or the row around a value, so values are swapped too.
VALUE = re.compile(rb'"[^"\n]*"(?!\s*:)|-?\d[\d.e]*|true|false|null|\{[^{}]*\}|\[[^][]*\]')
WORDS = rb"""null true 0 -1 1.5 1e400 1e-400 1e999999999 9223372036854775808 NaN "NaN" "sNaN" "-1"
"Infinity" "" "x" "\ud800" "\u0000" [] [[]] [1] [{}] [null] {} {"a":{}} "0001-01-01T00:00:00+23:00"
"9999-12-31T23:59:59Z" 9999-12-31 0001-01-01 "1,5" (1)"""
ODD = [*WORDS.split(), b"9" * 5000, "²".encode()]


def mutate(data, most, seed):
    chance, values = random.Random(seed), list(VALUE.finditer(data))
    if not values or chance.random() < 0.4:
        return atheris.Mutate(data, most)
    old, new = chance.choice(values), chance.choice([*ODD, *(v[0] for v in values[:20])])
    return (data[: old.start()] + new + data[old.end() :])[:most]


def main():
    parser = argparse.ArgumentParser(prog="tools/fuzz")
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("samples", nargs="*", help="folders of further inputs to start from")
    parser.add_argument("--seconds", type=int, default=600, help="of processor time")
    given = parser.parse_args()
    check, seeds = TARGETS[given.target]
    folder = Path("build/fuzz", given.target)
    (corpus := folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    faults, tried = set(), 0

    def try_one(data):
        nonlocal tried
        tried += 1
        try:
            with TemporaryDirectory() as scratch:
                check(data, Path(scratch))
        except Exception as error:  # It goes on, so that one fault does not hide the next.
            ours = [
                f for f in traceback.extract_tb(error.__traceback__) if ".venv" not in f.filename
            ]
            if (fault := (type(error), ours[-1].filename, ours[-1].lineno)) not in faults:
                faults.add(fault)
                (path := folder / sha256(data).hexdigest()[:8]).write_bytes(data)
                print(f"{path}:", *traceback.format_exception(error, limit=-3), flush=True)
        if time.process_time() > given.seconds:
            print(f"{tried:,} inputs, {len(faults)} faults", flush=True)
            os._exit(bool(faults))

    flags = ["-max_len=8192", "-timeout=60", "-verbosity=0", f"-artifact_prefix={folder}/"]
    atheris.Setup(
        [sys.argv[0], str(corpus), *given.samples, *flags], try_one, custom_mutator=mutate
    )
    atheris.Fuzz()


main()
