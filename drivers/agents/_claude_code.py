"""Claude Code: one process for a conversation, which takes and gives lines of JSON."""

import json
from base64 import b64encode
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from runtally.drivers.agents._process import Running, running
from runtally.drivers.agents._program import (
    AgentProgram,
    AgentReply,
    Launch,
    RunningTotals,
    Session,
)
from runtally.drivers.usage import Json, count, items, short, text
from runtally.journal.events import Billing, Usage

# No tool, and none of the user's settings, hooks, plugins, servers or instructions.
_LOCKED = (
    *("--tools=", "--restricted", "--safe-mode", "--strict-mcp-config", "--disable-slash-commands"),
    *("--permission-mode=dontAsk", "--no-session-persistence"),
)
_UNATTENDED = ("-p", "--input-format=stream-json", "--output-format=stream-json", "--verbose")
# An @path in a page must not attach that file, and a refusal must not be asked again.
_OFF = (
    *("FILE_MENTIONS", "ATTACHMENTS", "ENVIRONMENT_INFO", "ULTRATHINK"),
    *("REFUSAL_RETRY", "REFUSAL_FALLBACK", "NONESSENTIAL_TRAFFIC"),
)
_MAX_CALLS = 4
_FIELDS = {
    "input": "inputTokens",
    "cache_read": "cacheReadInputTokens",
    "cache_write": "cacheCreationInputTokens",
    "cache_write_1h": "cacheCreationEphemeral1hInputTokens",
    "output": "outputTokens",
}


class ClaudeCode(AgentProgram):
    engine, title, command, variable = "anthropic-agent", "Claude Code", "claude", "RUNTALLY_CLAUDE"
    login, oldest = "claude auth login", (2, 1, 309)
    takes_ceiling = plan_uses_api = True
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")

    def sign_in(self, environ: Mapping[str, str]) -> Billing | None:
        try:
            status = json.loads(
                self.say(environ, "--restricted", "auth", "status", "--json").stdout
            )
        except ValueError:
            return None
        if not (isinstance(status, dict) and status.get("loggedIn")):
            return None
        method = status.get("authMethod")
        if method == "third_party":
            return "cloud"
        keyed = status.get("apiKeySource") or any(map(environ.get, self.keys))
        return "subscription" if method in ("claude.ai", "oauth_token") and not keyed else "api-key"

    @asynccontextmanager
    async def session(self, launch: Launch) -> AsyncIterator[Session]:
        (rules := launch.folder / "rules.txt").write_text(launch.rules, "utf-8", "replace")
        command = [self.path, *_UNATTENDED, *_LOCKED, f"--max-turns={_MAX_CALLS}"]
        command += [f"--model={launch.model}", f"--system-prompt-file={rules}"]
        command += [f"--effort={launch.effort}"] if launch.effort else []
        environ = {f"CLAUDE_CODE_DISABLE_{name}": "1" for name in _OFF}
        environ["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(launch.ceiling)
        async with running(command, launch, environ) as process:
            yield _Conversation(process)


class _Conversation:
    def __init__(self, process: Running) -> None:
        self._process, self._totals = process, RunningTotals()

    async def ask(self, words: str, jpeg: bytes | None, /) -> AgentReply:
        content: list[Json] = [{"type": "text", "text": words}]
        if jpeg:
            source = {
                "type": "base64",
                "media_type": "image/jpeg",
                "data": b64encode(jpeg).decode(),
            }
            content.append({"type": "image", "source": source})
        # Composed by a client, so nothing in it is a command or a mention.
        line: Json = {"type": "user", "client_composed": True}
        line["message"] = {"role": "user", "content": content}
        await self._process.write(f"{json.dumps(line)}\n".encode())
        cut = False
        async for row in self._process.rows():
            if row.get("subtype") == "init" and (row.get("tools") or row.get("mcp_servers")):
                return AgentReply(error="it has tools, which a player must not have")
            if row.get("type") == "user" and row.get("isSynthetic"):  # It asks itself to go on.
                cut |= any("token limit" in str(part) for part in items(row, "message", "content"))
            if row.get("type") == "result":
                return self._reply(row, cut)
        return AgentReply(error=self._process.last_words())

    def _reply(self, result: Json, cut: bool) -> AgentReply:
        said = text(result, "result") or ""
        reply = AgentReply(said, stop_reason="max_tokens" if cut else text(result, "stop_reason"))
        if result.get("is_error"):
            reply.error = said or text(result, "subtype") or "it gave no reason"
        with suppress(ValueError, AttributeError):  # Then its usage is unknown.
            models = result.get("modelUsage", {}).items()
            reply.usage = self._totals.added(*(_usage(model, raw) for model, raw in models))
        return reply


def _usage(model: str, raw: Json) -> Usage:
    counts: Json = {ours: count(raw, theirs) or 0 for ours, theirs in _FIELDS.items()}
    return Usage(model=short(model), **counts)
