"""A command in a process of its own, forked from one that has runtally loaded.

Loading it takes most of a short command's time, and the tests run a thousand of them.
"""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from runtally.tools import cli

_COMMANDS = (name for names in cli.SECTIONS.values() for name in names)
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        "pytest",  # Each fork loads its parent's main module.
        *("filelock", "genai_prices.data", "httpx", "uvicorn"),
        *("runtally.drivers.web._game", "runtally.tools.pages", "runtally.tools.views.terminal"),
        *(f"runtally.tools.commands.{name.replace('import', 'import_')}" for name in _COMMANDS),
    ]
)


def run_forked(command, cwd, env):
    """As `subprocess.run` with no input, and with the output captured as text."""
    with TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        child = _forks.Process(target=_main, args=(command, cwd or os.getcwd(), dict(env), outputs))
        child.start()
        try:
            child.join()
        finally:
            child.kill()  # if the test's time ran out
        return subprocess.CompletedProcess(command, child.exitcode, *map(Path.read_text, outputs))


def _main(command, cwd, env, outputs):
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = command
    sys.exit(cli.main())
