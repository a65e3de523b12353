"""What every command-line agent offers, and finding and questioning its program."""

import re
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from os.path import abspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, Protocol, Self

from msgspec.structs import replace

from runtally.drivers.system import require_found
from runtally.journal import Append
from runtally.journal.events import Billing, RequirementsChecked, Usage

_QUESTION_TIMEOUT_S = 30
_COUNTS = ("input", "cache_read", "cache_write", "cache_write_1h", "output")


@dataclass(frozen=True, kw_only=True)
class Launch:
    """How to start a conversation. `folder` is a scratch folder, and `append` takes receipts.

    `environ` points Claude Code at a server, and `arguments` point Codex.
    """

    model: str
    rules: str
    effort: str | None
    ceiling: int
    folder: Path
    append: Append
    environ: Mapping[str, str] = field(repr=False)
    arguments: Sequence[str] = ()


@dataclass
class AgentReply:
    """One turn, by the program's own account. `usage` covers all the calls that it made."""

    text: str = ""
    error: str | None = None
    stop_reason: str | None = None
    usage: tuple[Usage, ...] = ()


class Session(Protocol):
    """A conversation, which remembers its earlier turns."""

    async def ask(self, words: str, jpeg: bytes | None, /) -> AgentReply: ...


@dataclass(frozen=True)
class AgentProgram(ABC):
    path: str

    engine: ClassVar[str]
    title: ClassVar[str]
    command: ClassVar[str]
    variable: ClassVar[str]  # It names the program, in place of `command` on PATH.
    login: ClassVar[str]
    # The first release that is known to obey every setting that takes its tools away.
    oldest: ClassVar[tuple[int, ...]]
    keys: ClassVar[tuple[str, ...]]  # Each would be billed in place of a subscription.
    takes_ceiling: ClassVar[bool]
    plan_uses_api: ClassVar[
        bool
    ]  # If not, a subscription has an address and a protocol of its own.

    @classmethod
    def find(cls, environ: Mapping[str, str]) -> Self | None:
        name = environ.get(cls.variable, "").strip() or cls.command
        # Given an empty path, `which` would not look even at a name with a folder in it.
        found = shutil.which(name, path=environ.get("PATH") or "/dev/null")
        return cls(abspath(found)) if found else None

    @classmethod
    def presence(cls, *, found: bool) -> RequirementsChecked:
        why = f"{cls.title} is needed: put `{cls.command}` on PATH, or its path in {cls.variable}"
        return require_found(cls.command, found, why)

    def recency(self, environ: Mapping[str, str]) -> RequirementsChecked:
        found = re.search(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", self.say(environ, "--version").stdout)
        recent = found is not None and tuple(map(int, found.groups())) >= self.oldest
        oldest = ".".join(map(str, self.oldest))
        why = f"{self.title} must be {oldest} or later: run `{self.command} update`"
        return require_found("version", recent, why)

    def say(self, environ: Mapping[str, str], *words: str) -> subprocess.CompletedProcess[str]:
        """Run a command that calls no model, away from any project's settings."""
        try:
            with TemporaryDirectory(prefix="runtally-agent-") as folder:
                return subprocess.run(
                    [self.path, *words],
                    env=environ,
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    encoding="utf-8",
                    errors="replace",
                    timeout=_QUESTION_TIMEOUT_S,
                )
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return subprocess.CompletedProcess(words, 1, "", "")

    @abstractmethod
    def sign_in(self, environ: Mapping[str, str]) -> Billing | None:
        """How the program says that it would pay, or None if it is signed out."""

    @abstractmethod
    def session(self, launch: Launch) -> AbstractAsyncContextManager[Session]: ...


class RunningTotals:
    """Both programs count from the start of a conversation."""

    def __init__(self) -> None:
        self._before: dict[str | None, Usage] = {}

    def added(self, *totals: Usage) -> tuple[Usage, ...]:
        lines = []
        for total in totals:
            before, self._before[total.model] = self._before.get(total.model), total
            more = {name: getattr(total, name) - getattr(before, name, 0) for name in _COUNTS}
            if min(more.values()) < 0:  # It has begun to count again.
                lines.append(total)
            elif any(more.values()):
                lines.append(replace(total, **more))
        return tuple(lines)
