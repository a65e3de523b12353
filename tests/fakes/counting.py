"""Runs a shell script against a loopback provider, and prints the tokens that the provider billed.

Each answer has its own id and counts, with a cache and reasoning. The script finds the provider at
$URL. This is a program of its own, so that both can be put in a network namespace with no way out.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import count

from fakes.upstream import Answer, as_provider, upstream

billed, numbers = Counter(), count(1)


def usage_of(path, n):
    sent, read, written, got, thought = 1000 + n, 3000 + 7 * n, 0, 100 + n, 20 + n
    if "/messages" in path:
        written = 500 + n
        usage = {"input_tokens": sent, "output_tokens": got, "cache_read_input_tokens": read}
        usage["cache_creation_input_tokens"] = written
    elif "Content" in path:
        usage = {"promptTokenCount": sent + read, "cachedContentTokenCount": read}
        usage |= {"candidatesTokenCount": got - thought, "thoughtsTokenCount": thought}
        usage["totalTokenCount"] = sent + read + got
    else:
        asked, made = ("prompt", "completion") if "/chat" in path else ("input", "output")
        usage = {f"{asked}_tokens": sent + read, f"{asked}_tokens_details": {"cached_tokens": read}}
        usage |= {f"{made}_tokens": got, f"{made}_tokens_details": {"reasoning_tokens": thought}}
        usage["total_tokens"] = sent + read + got
    billed.update(input=sent, cache_read=read, cache_write=written, output=got)
    return usage


def delegating(body):
    """Claude Code is told to hand its task to a sub-agent."""
    task = json.dumps({"description": "Ask", "prompt": "Who?", "subagent_type": "general-purpose"})
    use = {"type": "tool_use", "id": "toolu_01", "name": "Agent", "input": {}}
    swaps = {
        repr({"type": "text", "text": ""}): use,
        repr({"type": "text_delta", "text": "the butler did it"}): {
            "type": "input_json_delta",
            "partial_json": task,
        },
    }
    for old, new in swaps.items():
        body = body.replace(old.replace("'", '"'), json.dumps(new))
    return body.replace("end_turn", "tool_use")


def answer(seen):
    plain = as_provider(seen)
    if plain.status != 200:
        return plain
    whole, n = isinstance(plain.body, bytes), next(numbers)
    body, usage = (plain.body if whole else plain.body[0]).decode(), usage_of(seen.path, n)

    def counts(found):
        opening = found[0].endswith('"output_tokens": 1}')
        return f"{found[1]}{json.dumps(usage | {'output_tokens': 1} if opening else usage)}"

    body = re.sub(r'("usage(?:Metadata)?": )\{[^}]*\}', counts, body)
    body = re.sub(r'"(msg_|resp_|chatcmpl-)1"', rf'"\g<1>01Counted{os.getpid()}x{n:012}"', body)
    if b"Delegate" in seen.body and b"toolu_01" not in seen.body and b'"Agent"' in seen.body:
        body = delegating(body)
    return Answer(body.encode() if whole else [body.encode()], headers=plain.headers)


with upstream(answer) as server:
    done = subprocess.run(
        ["sh", "-ec", sys.argv[1]],
        env=os.environ | {"URL": server.url},
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
    )
print(json.dumps(billed))
sys.exit(done.returncode)
