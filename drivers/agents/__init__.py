"""Claude Code and Codex, run with no tools: asking who they are, and holding a conversation."""

from runtally.drivers.agents._claude_code import ClaudeCode
from runtally.drivers.agents._codex import Codex
from runtally.drivers.agents._program import AgentProgram, AgentReply, Launch, Session

PROGRAMS: list[type[AgentProgram]] = [ClaudeCode, Codex]
