"""What a program prints: its errors, in the forms of the usual runtimes, and its last words."""

import linecache
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from runtally.journal.events import NoteAdded, StackFrame

_KEPT_CHARS, _LINE_CHARS, _WORDS_CHARS = 100_000, 2000, 600
_LAST_LINES, _MAX_FRAMES, _MAX_CODE_CHARS = 6, 10, 200
_ESCAPE = re.compile(
    r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*\x07?|[ -/]*[0-~])|[\0-\x08\x0b-\x1f]"
)
_FILE_LINE = r"(?P<file>(?:res://|file://)?[^\s():]+):(?P<line>\d{1,9})"


class _Form:
    """An error is a `message` with `calls`, in which each call has a `file` and a `line`."""

    def __init__(self, error: str, call: str = _FILE_LINE, *, innermost_last: bool = False) -> None:
        self.error, self.call = re.compile(error, re.MULTILINE), re.compile(call)
        self.order = -1 if innermost_last else 1


_UNCAUGHT = (
    _Form(  # Python. Of a chain, only the last was not caught.
        r"Traceback \(most recent call last\):\n(?P<calls>(?: .*\n)+)"
        r"(?!KeyboardInterrupt)(?P<message>\S.*)\n(?!\n(?:During handling|The above exception))",
        r'File "(?P<file>.+)", line (?P<line>\d{1,9})(?:, in (?P<function>.+))?',
        innermost_last=True,
    ),
    _Form(  # Godot up to 3.3
        r"SCRIPT ERROR: (?:(?P<function>[\w:]+): )?(?P<message>.+)\n(?P<calls> +At: .+\n)",
        r"At: (?P<file>.+):(?P<line>\d{1,9})",
    ),
    _Form(  # Later Godots. The newest add a backtrace, whose frame 0 is the place again.
        r"SCRIPT ERROR: (?P<message>.+)\n"
        r"(?P<calls>[ \t]+at: .+\n(?:[ \t]+(?:GDScript backtrace|\[\d+\]) .+\n)*)",
        r"(?:at:|\[[1-9]\d*\]) (?P<function>[^\s(]+)? ?\((?P<file>.+):(?P<line>\d{1,9})\)",
    ),
    _Form(  # JavaScript, Java and C#
        r"\b(?P<message>[\w.]{0,80}(?:Error|Exception)\b.*)\n(?P<calls>(?:[ \t]+at [^:].*\n)+)",
        r"(?P<file>[^\s():]+):(?:line )?(?P<line>\d{1,9})",
    ),
    _Form(r"panicked at (?P<calls>\S+):\n(?P<message>.+)\n"),  # Rust
    _Form(r"^(?P<message>panic: .+)\n(?:.*\n){1,3}goroutine .*\n(?P<calls>(?:.+\n)+)"),  # Go
    _Form(r"^(?P<message>.+)\n+stack traceback:\n(?P<calls>(?:\t.*\n)+)"),  # Lua
)
_LOGGED = re.compile(
    r"^(?:USER )?\[?(?:ERROR|Error|error|FATAL|CRITICAL)[\]:].*(?=\n)", re.MULTILINE
)


class Output:
    """`root` is the folder that files are named from, and `scrub` removes secrets."""

    def __init__(self, root: Path, scrub: Callable[[str], str]) -> None:
        self._root, self._scrub = root, scrub
        self._all = self._unread = ""

    def add(self, text: str) -> None:
        self._all = (self._all + text)[-_KEPT_CHARS:]
        if len(self._unread) < _KEPT_CHARS * 10:  # The first error of a flood is its cause.
            self._unread += text

    def lines(self) -> list[str]:
        return [line.strip() for line in self._plain(self._all).split("\n") if line.strip()]

    def last_words(self) -> str:
        words = " | ".join(self.lines()[-_LAST_LINES:])[-_WORDS_CHARS:]
        return f"Its last words: {words}" if words else "It printed nothing."

    def errors(self, *, logged: bool) -> Iterator[NoteAdded]:
        """Those printed since the last call. With `logged`, also lines that start with "Error"."""
        text, self._unread = self._plain(self._unread), ""
        for form in _UNCAUGHT:
            for found in {found[0]: found for found in form.error.finditer(text)}.values():
                yield self._uncaught(form, found)
            text = form.error.sub("", text)
        for line in dict.fromkeys(_LOGGED.findall(text)) if logged else ():
            yield NoteAdded(text=line[:_WORDS_CHARS], source="console", severity="minor")
        # An error may be only half printed.
        start = max(text.rfind("Traceback (most"), text.rfind("SCRIPT ERROR"))
        if start < 0 or not re.fullmatch(r".*(\n .*)*+(\n.*)?", text[start:]):
            start = text.rfind("\n") + 1
        self._unread = text[start:][:_KEPT_CHARS]

    def _plain(self, text: str) -> str:
        # Scrubbed before it is cut, or half of a secret would stay.
        lines = self._scrub(_ESCAPE.sub("", text)).replace(f"{self._root}{os.sep}", "").split("\n")
        return "\n".join(line[:_LINE_CHARS] for line in lines)

    def _uncaught(self, form: _Form, found: re.Match[str]) -> NoteAdded:
        calls = list(form.call.finditer(found["calls"]))[:: form.order][:_MAX_FRAMES]
        stack = [self._frame(found.groupdict() | call.groupdict()) for call in calls]
        note = NoteAdded(text=found["message"][:_WORDS_CHARS], source="exception", severity="major")
        if not stack:
            return note
        place = f"{stack[0].file}:{stack[0].line}"
        return replace(note, text=f"{note.text} (at {place})", stack=tuple(stack))

    def _frame(self, call: dict[str, str]) -> StackFrame:
        file, line = call["file"], int(call["line"])
        path, code = self._root / file.removeprefix("res://"), ""
        # The name comes from the game, so no file outside its folder is read.
        if os.path.isfile(path) and path.resolve().is_relative_to(self._root.resolve()):
            linecache.checkcache(str(path))
            code = linecache.getline(str(path), line).strip()
        return StackFrame(
            file=file,
            line=line,
            function=call.get("function"),
            code=code if 0 < len(code) <= _MAX_CODE_CHARS else None,
        )
