"""The command line, run as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from fakes.forked import run_forked

RUNTALLY = str(Path(sys.executable).with_name("runtally"))


def environment(**settings):
    return os.environ | {"COLUMNS": "80", "NO_COLOR": "1"} | settings


def runtally(*words, journal=None, cwd=None, env=None, **options):
    """Gives the finished process. With --json, its one document is in `.json`."""
    words = [*map(str, words), *(["--journal", str(journal.root)] if journal else [])]
    if env or options:  # They may bear on how Python itself starts.
        options = options if "input" in options else {"stdin": subprocess.DEVNULL} | options
        options |= {"capture_output": True, "text": True, "env": environment(**env or {})}
        done = subprocess.run([RUNTALLY, *words], cwd=cwd, **options)
    else:
        done = run_forked([RUNTALLY, *words], cwd, environment())
    assert "Traceback" not in done.stderr, done.stderr
    assert "runtally failed" not in done.stderr, done.stderr
    done.json = json.loads(done.stdout) if "--json" in words else None
    return done
