"""What the gateway adds to a call on loopback, beside LiteLLM's proxy, and its size under load.

LiteLLM is found as `litellm` on PATH. Each gateway is one process, with its default settings.
"""

import asyncio
import json
import os
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing import get_context
from statistics import median
from time import perf_counter, sleep

import aiohttp
import psutil
from aiohttp import web

from runtally.drivers.system import listen, url_of
from runtally.tools.benchmarks._rounds import Bench, tell, tell_ratio

CALLERS, STREAMS = 50, 500
_MODEL = "gpt-4o-mini"
_ASK = {"model": _MODEL, "messages": [{"role": "user", "content": "Say hello. " * 300}]}
_LONG_ASK = {"model": _MODEL, "messages": [{"role": "user", "content": "Say hello. " * 9000}]}
_SAID = {"role": "assistant", "content": "Hello. " * 50}
_REPLY = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 1,
    "model": _MODEL,
    "choices": [{"index": 0, "message": _SAID, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100},
}
_KEY = "sk-made-up-for-this-benchmark"
_HEADERS = {"content-type": "application/json", "authorization": f"Bearer {_KEY}"}
_BUDGET = '[[budget]]\nper = "month"\nmax_usd = 1000000\n'
# Without these, LiteLLM fetches files as it starts.
_LOCAL = "MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES"
DIRECT, OURS, CAPPED, THEIRS = "no gateway", "runtally", "runtally with a budget", "LiteLLM"


def gateway(bench: Bench) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4 * STREAMS), hard))
    (config := bench.folder / "gateway.toml").write_text(_BUDGET)
    with ExitStack() as stack:
        urls, pids = {DIRECT: stack.enter_context(_provider())}, {}
        for name, flags in ((OURS, ()), (CAPPED, ("--config", config))):
            words = [sys.executable, "-P", "-m", "runtally.tools", "gateway", *flags]
            words += ["--journal", bench.folder / name, "--upstream", f"openai={urls[DIRECT]}"]
            url, pids[name] = stack.enter_context(_serving(bench, words))
            urls[name] = f"{url}/openai"
        if litellm := shutil.which("litellm"):
            route = {"model": f"openai/{_MODEL}", "api_base": f"{urls[DIRECT]}/v1", "api_key": _KEY}
            models = {"model_list": [{"model_name": _MODEL, "litellm_params": route}]}
            (config := bench.folder / "litellm.yaml").write_text(json.dumps(models))
            words = [litellm, "--host", "127.0.0.1", "--config", config]
            urls[THEIRS], pids[THEIRS] = stack.enter_context(_serving(bench, words))
        else:
            print("  litellm is not on PATH, so there is nothing to compare with")
        _compare(bench, {name: f"{url}/v1/chat/completions" for name, url in urls.items()})
        for name in (OURS, CAPPED):
            url, streams = f"{urls[name]}/v1/chat/completions", bench.size(STREAMS)
            size = asyncio.run(_megabytes_with_streams(url, streams, pids[name]))
            tell(f"{name}, with {streams} streams open", [size], " MB")


def _compare(bench: Bench, urls: dict[str, str]) -> None:
    def latency_ms(url: str) -> float:
        return median(asyncio.run(_call_for(url, 1, bench.scale))) * 1000

    def per_second(url: str) -> float:
        began = perf_counter()
        return len(asyncio.run(_call_for(url, CALLERS, 2 * bench.scale))) / (perf_counter() - began)

    for url in urls.values():
        per_second(url)  # Each loads some of its code on its first call.
    latency = bench.in_turns({name: partial(latency_ms, url) for name, url in urls.items()})
    rate = bench.in_turns({name: partial(per_second, url) for name, url in urls.items()})
    direct = latency.pop(DIRECT)
    added = {n: [a - b for a, b in zip(ms, direct, strict=True)] for n, ms in latency.items()}
    tell(f"a call with {DIRECT}", direct, " ms")
    for name, figures in added.items():
        tell(f"added by {name}", figures, " ms")
    for name, figures in rate.items():
        tell(f"{CALLERS} callers, {name}", figures, " calls/s")
    for name in (OURS, CAPPED) if THEIRS in urls else ():
        tell_ratio(f"added latency, {name} to {THEIRS}", added[name], added[THEIRS])
        tell_ratio(f"calls a second, {name} to {THEIRS}", rate[name], rate[THEIRS])


async def _call_for(url: str, callers: int, seconds: float) -> list[float]:
    """How long each call took."""
    body, taken, deadline = json.dumps(_ASK).encode(), list[float](), perf_counter() + seconds

    async def keep_calling() -> None:
        while (began := perf_counter()) < deadline or not taken:
            async with session.post(url, data=body) as response:
                await response.read()
            taken.append(perf_counter() - began)

    async with aiohttp.ClientSession(headers=_HEADERS, raise_for_status=True) as session:
        await asyncio.gather(*(keep_calling() for _ in range(callers)))
    return taken


async def _megabytes_with_streams(url: str, streams: int, pid: int) -> float:
    body = json.dumps(_LONG_ASK | {"stream": True}).encode()

    async def opened() -> aiohttp.ClientResponse:
        response = await session.post(url, data=body, headers=_HEADERS)
        await response.content.readany()
        return response

    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, raise_for_status=True) as session:
        responses = await asyncio.gather(*(opened() for _ in range(streams)))
        size = psutil.Process(pid).memory_info().rss
        for response in responses:
            response.close()
    return size / 1e6


async def _answer(request: web.Request) -> web.StreamResponse:
    if b'"stream": true' not in await request.read():
        return web.json_response(_REPLY)
    stream = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await stream.prepare(request)
    with suppress(ConnectionError):
        while True:
            await stream.write(b'data: {"choices":[{"delta":{"content":"Hello. "}}]}\n\n')
            await asyncio.sleep(1)
    return stream


@contextmanager
def _provider() -> Iterator[str]:
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _answer)
    with listen("127.0.0.1", 0) as listener:
        run = partial(web.run_app, app, sock=listener, backlog=2 * STREAMS, print=None)
        (process := get_context("fork").Process(target=run)).start()
        try:
            yield url_of(listener)
        finally:
            process.kill()
            process.join()


@contextmanager
def _serving(bench: Bench, words: list[object]) -> Iterator[tuple[str, int]]:
    """A server's URL and process id, once it listens. It is given none of the user's settings."""
    with listen("127.0.0.1", 0) as spare:
        url, port = url_of(spare), spare.getsockname()[1]
    env = {"PATH": os.defpath, "HOME": str(bench.folder), "LITELLM_MASTER_KEY": _KEY}
    env |= {f"LITELLM_LOCAL_{name}": "True" for name in _LOCAL.split()}
    command = [*map(str, words), "--port", str(port)]
    with subprocess.Popen(command, env=env, cwd=bench.folder, stdout=subprocess.DEVNULL) as process:
        try:
            sockets = psutil.Process(process.pid).net_connections
            while not any(each.status == psutil.CONN_LISTEN for each in sockets()):
                if process.poll() is not None:
                    raise RuntimeError(f"{command[0]} ended before it listened.")
                sleep(0.1)
            yield url, process.pid
        finally:
            process.terminate()
