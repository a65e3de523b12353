"""Runs `runtally record WORDS...` against a loopback provider, and prints what each side saw.

It is a program of its own, so that all three can be put in a network namespace with no way out.
"""

import json
import subprocess
import sys

from fakes.cli import RUNTALLY
from fakes.gateway import to
from fakes.upstream import upstream

with upstream() as server:
    command = [RUNTALLY, "record", *to(server), *sys.argv[1:]]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
posts = [seen.path for seen in server.seen if seen.method == "POST"]
print(json.dumps({"status": done.returncode, "said": done.stdout + done.stderr, "posts": posts}))
