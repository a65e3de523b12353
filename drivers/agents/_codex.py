"""Codex: one process for each turn, which resumes the conversation that the last one saved."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from uuid import UUID

from runtally.drivers.agents._process import running
from runtally.drivers.agents._program import (
    AgentProgram,
    AgentReply,
    Launch,
    RunningTotals,
    Session,
)
from runtally.drivers.usage import Json, count, items, text
from runtally.journal import RuntallyError
from runtally.journal.events import Billing, Usage

# With --strict-config, a release that no longer knows one of these settings refuses to start.
_LOCKED = ("--strict-config", "--ignore-user-config", "--ignore-rules")
_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation"),
    *("apps", "plugins", "hooks", "memories", "browser_use", "computer_use", "tool_suggest"),
    *("multi_agent", "multi_agent_v2", "goals", "sleep_tool"),
    *("unbounded_connection_retries", "enable_request_compression"),
)
_SETTINGS = {
    **{f"features.{name}": False for name in _FEATURES_OFF},
    "web_search": "disabled",
    "sandbox_mode": "read-only",
    "approval_policy": "never",
    "tools.experimental_request_user_input.enabled": False,
    "skills.include_instructions": False,
    "skills.bundled.enabled": False,
    "project_doc_max_bytes": 0,
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "analytics.enabled": False,
}
# Whatever the settings say, a model's entry in the catalogue brings tools of its own.
_TOOL_FIELDS = ("apply_patch_tool_type", "tool_mode", "multi_agent_version", "model_messages")
_NO_TOOLS = {
    "shell_type": "disabled",
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
_NOT_TOOLS = ("agent_message", "reasoning", "error")
_SKILL_MENTION = re.compile(r"\$(?=[\w:-])")


class Codex(AgentProgram):
    engine, title, command, variable = "openai-agent", "Codex", "codex", "RUNTALLY_CODEX"
    login, oldest = "codex login", (0, 165, 0)
    takes_ceiling = plan_uses_api = False
    keys = ("CODEX_API_KEY", "OPENAI_API_KEY")

    def sign_in(self, environ: Mapping[str, str]) -> Billing | None:
        if environ.get("CODEX_API_KEY", "").strip():  # `exec` uses it, and `login` does not look.
            return "api-key"
        status = self.say(environ, "login", "status")
        if status.returncode:
            return None
        return "subscription" if "using ChatGPT" in status.stdout + status.stderr else "api-key"

    @asynccontextmanager
    async def session(self, launch: Launch) -> AsyncIterator[Session]:
        if launch.environ.get("CODEX_API_KEY"):  # It then needs nothing from the user's own home.
            (home := launch.folder / "codex").mkdir(exist_ok=True)
            launch = replace(launch, environ={**launch.environ, "CODEX_HOME": str(home)})
        conversation = _Conversation(self.path, launch, await self._arguments(launch))
        try:
            yield conversation
        finally:
            # Its log holds the page's text, and an import of it would count these calls again.
            if thread := conversation.thread:
                await asyncio.to_thread(self.say, launch.environ, "delete", "--force", str(thread))

    async def _arguments(self, launch: Launch) -> list[str]:
        listed = await asyncio.to_thread(self.say, launch.environ, "debug", "models", "--bundled")
        models = []
        with suppress(ValueError):
            models = items(json.loads(listed.stdout), "models")
        if not models:
            message = "Codex did not list its models, so their tools cannot be taken away."
            raise RuntallyError(f"{message} Update Codex or runtally.", code="agent_failed")
        rules, catalogue = launch.folder / "rules.txt", launch.folder / "models.json"
        rules.write_text(launch.rules, "utf-8", "replace")
        catalogue.write_text(json.dumps({"models": list(map(_without_tools, models))}))
        settings = {"model_instructions_file": str(rules), "model_catalog_json": str(catalogue)}
        settings |= {"model_reasoning_effort": launch.effort} if launch.effort else {}
        pairs = (
            f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in (_SETTINGS | settings).items()
        )
        return [
            *("--json", "--skip-git-repo-check", *_LOCKED, f"--model={launch.model}"),
            *(word for pair in pairs for word in ("-c", pair)),
            *launch.arguments,
        ]


def _without_tools(model: Json) -> Json:
    kept = {key: value for key, value in model.items() if key not in _TOOL_FIELDS}
    return kept | _NO_TOOLS | {"base_instructions": ""}


class _Conversation:
    def __init__(self, path: str, launch: Launch, arguments: list[str]) -> None:
        self._path, self._launch, self._arguments = path, launch, arguments
        self._totals = RunningTotals()
        self.thread: UUID | None = None

    async def ask(self, words: str, jpeg: bytes | None, /) -> AgentReply:
        command = [self._path, "exec", *(("resume", str(self.thread)) if self.thread else ())]
        if jpeg:
            (frame := self._launch.folder / "frame.jpg").write_bytes(jpeg)
            command.append(f"--image={frame}")
        reply, ended = AgentReply(), False
        # With no server to run commands on, it has no files either.
        environ = {"CODEX_EXEC_SERVER_URL": "none"}
        async with running(
            [*command, *self._arguments, "--", "-"], self._launch, environ
        ) as process:
            # For $name it would read the user's skill of that name. A word joiner prevents that.
            words = _SKILL_MENTION.sub("$\u2060", words)
            await process.write(words.encode(errors="replace"), last=True)
            async for row in process.rows():
                if ended := self._read(row, reply):
                    break
            if not ended:
                reply.error = process.last_words()
        return reply

    def _read(self, row: Json, reply: AgentReply) -> bool:
        """Whether the turn is over."""
        kind, item = row.get("type"), text(row, "item", "type")
        if item and item not in _NOT_TOOLS:
            message = (
                f"Codex used a tool ({item[:40]}), which a player must not have, and was stopped."
            )
            raise RuntallyError(message, code="agent_failed")
        with suppress(ValueError):
            if kind == "thread.started":
                self.thread = UUID(text(row, "thread_id") or "")
            elif kind == "turn.completed":
                reply.usage = self._totals.added(_usage(row.get("usage")))
        if item == "agent_message":
            reply.text = text(row, "item", "text") or ""
        elif kind == "turn.failed":
            reply.error = text(row, "error", "message") or "it gave no reason"
            if cut := re.search(r"Incomplete response.*reason: (\w+)", reply.error):
                reply.stop_reason = cut[1]
        return kind in ("turn.completed", "turn.failed")


def _usage(raw: object) -> Usage:
    names = ("input", "cached_input", "cache_write_input", "output")
    sent, read, written, output = (count(raw, f"{name}_tokens") or 0 for name in names)
    if read + written > sent:
        raise ValueError("more tokens are cached than were sent")
    return Usage(input=sent - read - written, cache_read=read, cache_write=written, output=output)
