"""Other people's programs, unchanged, under `runtally record`. See `fakes/peers.py`."""

import pytest

from fakes.gateway import calls, events
from fakes.peers import PEERS, isolated, needs_peers
from fakes.upstream import GOT, SENT
from fakes.wire import REPLY, tokens

pytestmark = needs_peers

CURL = """
curl -sS "$ANTHROPIC_BASE_URL/v1/messages" -d '{"model":"claude-haiku-4-5","max_tokens":9}'
curl -sSN --http2 "$OPENAI_BASE_URL/responses" -d '{"model":"gpt-4o-mini","stream":true}'
"""
NODE = """
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";
import { GoogleGenAI } from "@google/genai";
const messages = [{ role: "user", content: "Who?" }];
const ask = { model: "claude-haiku-4-5", max_tokens: 200, messages };
const anthropic = new Anthropic(), openai = new OpenAI(), google = new GoogleGenAI({});
const chat = { model: "gpt-4o-mini", messages };
const gemini = { model: "gemini-2.5-flash", contents: "Who?" };
console.log((await anthropic.messages.create(ask)).content[0].text);
await anthropic.messages.stream(ask).finalMessage();
await openai.chat.completions.create(chat);
for await (const _ of await openai.chat.completions.create({ ...chat, stream: true }));
await openai.responses.create({ model: chat.model, input: "Who?" });
await google.models.generateContent(gemini);
for await (const _ of await google.models.generateContentStream(gemini));
"""
LITELLM = """
import asyncio, litellm
messages = [{"role": "user", "content": "Who?"}]
for model in ("anthropic/claude-haiku-4-5", "gpt-4o-mini", "gemini/gemini-2.5-flash",
              "openrouter/openai/gpt-4o-mini"):
    print(litellm.completion(model, messages).choices[0].message.content)
    asyncio.run(litellm.acompletion(model, messages))
    if "openrouter" not in model:
        list(litellm.completion(model, messages, stream=True))
"""
LANGCHAIN = """
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
for chat in (ChatAnthropic(model="claude-haiku-4-5"), ChatOpenAI(model="gpt-4o-mini")):
    print(chat.invoke("Who?").content)
    list(chat.stream("Who?"))
"""
CODEX = [PEERS / "node_modules/.bin/codex", "exec", "--skip-git-repo-check"]
PROGRAMS = {
    "curl": (["sh", "-ec", CURL], 2),
    "node": (["node", "--input-type=module", "-e", NODE], 7),
    "litellm": ([PEERS / "py/bin/python", "-c", LITELLM], 11),
    "langchain": ([PEERS / "py/bin/python", "-c", LANGCHAIN], 4),
    "claude": ([PEERS / "node_modules/.bin/claude", "-p", "Who?"], 1),
    "codex": ([*CODEX, "Who?"], 1),
    "codex with settings": ([*CODEX, "-c", 'model_reasoning_effort="low"', "--", "Who?"], 1),
}


@pytest.fixture
def recorded(journal, tmp_path):
    def run(*words):
        home = tmp_path / "home"
        return isolated(home, "fakes.offline", *words, RUNTALLY_JOURNAL=journal.root)

    return run


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_journal_has_as_many_calls_as_the_provider(recorded, journal, name):
    command, least = PROGRAMS[name]
    done = recorded("--ask-usage", "--", *command)
    assert done["status"] == 0 and REPLY in done["said"], done["said"]
    made = [tokens(call.ended.usage) for call in calls(journal) if call.kind == "measured"]
    assert made == [(SENT, 0, 0, GOT)] * len(done["posts"])
    assert len(calls(journal)) == len(made) >= least


@pytest.mark.parametrize("name", ["node", "litellm", "langchain", "claude", "codex"])
def test_a_refusal_is_shown_and_is_not_retried(recorded, journal, name):
    model = {"claude": "claude-haiku-4-5", "codex": "gpt-5"}.get(name)
    done = recorded("--max-usd", "0", "--", *PROGRAMS[name][0], *["--model", model] * bool(model))
    assert (done["status"], done["posts"]) == (1, []), done["said"]
    assert "runtally gateway: The call was not sent" in done["said"]
    assert len(events(journal, "budget.reached")) == 1, done["said"]
