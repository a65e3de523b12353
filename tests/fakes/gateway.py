"""The gateway as a team runs it, in a process of its own, and what it leaves in a journal."""

import subprocess
import time
from contextlib import contextmanager

import httpx

from fakes.cli import RUNTALLY, environment
from runtally.projections.costs import dispatches

PROMPT = "who killed the colonel"
ASK = {"model": "claude-haiku-4-5", "max_tokens": 100}
ASK["messages"] = [{"role": "user", "content": PROMPT}]
CHAT = ASK | {"model": "gpt-4o-mini"}
ENGINES = ("anthropic", "openai", "gemini", "openrouter")


def to(server):
    return [word for engine in ENGINES for word in ("--upstream", f"{engine}={server.url}")]


def gateway(journal, *words, **options):
    return serving("gateway", journal, *words, **options)


@contextmanager
def serving(name, journal, *words, env=None, **options):
    """Gives the process, with its `url` and a client, `http`. Afterwards it has `said`."""
    command = [RUNTALLY, name, "--port", "0", "--journal", journal.root, *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(**env or {}), **pipes, **options) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("Serving on "), process.stderr.read()
            process.url = line.split()[-1]
            with httpx.Client(base_url=process.url, verify=False, timeout=60) as process.http:
                yield process
        finally:
            process.terminate()
            process.said = process.communicate()[1]
    assert "Traceback" not in process.said and "failed on a request" not in process.said


def events(journal, kind=""):
    every = (event for stream in journal.streams() for event in journal.read(stream))
    return [event for event in every if event.type.startswith(kind)]


def calls(journal):
    return [call for stream in journal.streams() for call in dispatches(journal.read(stream))]


def until(condition):
    while not (found := condition()):
        time.sleep(0.01)
    return found
