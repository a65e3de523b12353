"""What real programs log of a loopback provider's answers, against what that provider billed."""

import shlex
from datetime import date

import pytest

from fakes.peers import PEERS, isolated, needs_peers
from runtally.drivers.imports import ImportOptions, import_log
from runtally.journal import Journal
from runtally.projections.costs import dispatches

pytestmark = needs_peers

LITELLM = """
import asyncio, json, os, litellm
from litellm.integrations.custom_logger import CustomLogger

class ToFile(CustomLogger):
    async def async_log_success_event(self, kwargs, *_, **__):
        print(json.dumps(kwargs["standard_logging_object"], default=str), file=log, flush=True)

async def main():
    url = os.environ["URL"]
    bases = {"anthropic/claude-haiku-4-5": url, "gpt-5": url + "/v1"}
    for model, base in bases.items():
        for words in ("Who?", "Who?", "Why?"):  # Its own cache answers the second.
            ask = {"messages": [{"role": "user", "content": words}], "api_base": base}
            await litellm.acompletion(model, **ask, caching=True)
            await asyncio.sleep(0.5)
        usage = {"stream_options": {"include_usage": True}, "cache": {"no-cache": True}}
        async for _ in await litellm.acompletion(model, **ask, stream=True, **usage):
            pass
    await litellm.aresponses(model="gpt-5", input="Who?", api_base=url + "/v1")
    await asyncio.sleep(3)

log, litellm.callbacks, litellm.cache = open("calls.jsonl", "w"), [ToFile()], litellm.Cache()
asyncio.run(main())
"""
PYDANTIC_AI = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
from pydantic_ai import Agent

trace.set_tracer_provider(tracing := TracerProvider())
spans = export.ConsoleSpanExporter(out=open("spans.json", "w"))
tracing.add_span_processor(export.SimpleSpanProcessor(spans))
Agent.instrument_all()
with open("messages.jsonl", "wb") as log:
    for model in ("anthropic:claude-haiku-4-5", "openai-chat:gpt-5", "openai-responses:gpt-5"):
        history = None
        for words in ("Who?", "Why?"):  # The second turn logs the first again.
            result = Agent(model).run_sync(words, message_history=history)
            history = result.all_messages()
            log.write(result.all_messages_json() + b"\\n")
"""
CLAUDE = "claude -p --model claude-haiku-4-5 --output-format stream-json --verbose"
CODEX = 'codex -c "openai_base_url=\\"$URL/v1\\"" -m gpt-5 exec --json --skip-git-repo-check'
GEMINI = """
mkdir .gemini
echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}}' >.gemini/settings.json
GOOGLE_GEMINI_BASE_URL=$URL GEMINI_CLI_TRUST_WORKSPACE=true gemini -m gemini-2.5-flash -p Who?
"""
OPENCODE = """
echo '{"provider": {"anthropic": {"options": {"baseURL": "'$URL'/v1"}}}}' >opencode.json
opencode run --title Ask -m anthropic/claude-haiku-4-5 --format json Who? >out.jsonl
"""
SCRIPTS = {
    "claude": (f"{CLAUDE} Delegate >out.jsonl; {CLAUDE} -c Why? >more.jsonl", ".claude", "*.jsonl"),
    "codex": (
        f"{CODEX} Who? >out.jsonl; {CODEX} resume --last Why? >more.jsonl",
        ".codex",
        "*.jsonl",
    ),
    "gemini": (GEMINI, ".gemini"),
    "opencode": (OPENCODE, ".local/share/opencode", "*.jsonl"),
    "litellm": (f"{PEERS}/py/bin/python -c {shlex.quote(LITELLM)}", "calls.jsonl"),
    "pydantic": (
        f"{PEERS}/py/bin/python -c {shlex.quote(PYDANTIC_AI)}",
        "messages.jsonl",
        "spans.json",
    ),
}
SETUP = "export PATH=$HOME/node_modules/.bin:$PATH ANTHROPIC_BASE_URL=$URL OPENAI_BASE_URL=$URL/v1"


@pytest.mark.parametrize("name", SCRIPTS)
def test_each_log_alone_and_all_together_give_the_providers_totals(tmp_path, name):
    script, *logs = SCRIPTS[name]
    billed = isolated(home := tmp_path / "home", "fakes.counting", f"{SETUP}\n{script}")
    assert billed["output"]
    flags = ImportOptions(day=date(2026, 6, 10), model="gpt-5" if name == "codex" else None)
    orders = [*([log] for log in logs), logs, logs[::-1]]
    for number, order in enumerate(orders):
        journal = Journal(tmp_path / str(number))
        for pattern in order:
            assert not import_log(journal, sorted(home.glob(pattern)), flags).unreadable
        calls = [call for s in journal.streams() for call in dispatches(journal.read(s))]
        lines = [line for call in calls for line in call.ended.usage]
        assert {kind: sum(getattr(u, kind) for u in lines) for kind in billed} == billed, order
        assert not any(line.caveats for line in lines)
