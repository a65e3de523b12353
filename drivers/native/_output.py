"""What a program prints: its errors, in the forms of the usual runtimes, and its last words."""

import linecache
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from runtally.journal import MAX_TEXT_CHARS
from runtally.journal.events import NoteAdded, StackFrame

_TAIL_CHARS = MAX_TEXT_CHARS // 2  # Scrubbing cuts off the end of a longer text.
_BATCH_CHARS, _LINE_CHARS, _WORDS_CHARS = 100_000, 2000, 600
_KEPT_ERRORS = 100  # from each end of a flood
_LAST_LINES, _MAX_FRAMES, _MAX_CODE_CHARS = 6, 10, 200
_ESCAPE = re.compile(
    r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*\x07?|[ -/]*[0-~])|[\0-\x08\x0b-\x1f]"
)
# A full-screen program starts a line by moving the cursor.
_NEW_ROW = re.compile(r"\x1b\[(?:[\d;]*[Hfd]|\?1049l)")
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
        r"SCRIPT ERROR: (?:(?P<function>[\w:.]+): )?(?P<message>.+)\n(?P<calls> +At: .+\n)",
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
    _Form(  # Lua. A frame in brackets is the engine's own.
        r"^(?P<message>.+)\n+stack traceback:\n(?P<calls>(?:\t.*\n)+)",
        r"\t(?P<file>[^\[:][^:\n]*):(?P<line>\d{1,9}):",
    ),
    _Form(r"(?P<calls>[^\s:]+:\d+): .+: (?P<message>Assertion .+ failed)\.\n"),  # C
    _Form(r"terminate called after throwing (?P<calls>.+)\n +what\(\): +(?P<message>.+)\n"),  # C++
)
_LOGGED = re.compile(
    r"^(?:USER )?\[?(?:ERROR|Error|error|FATAL|CRITICAL)[\]:].*(?=\n)", re.MULTILINE
)


class Output:
    """`root` is the folder that files are named from. `scrub` removes secrets, and `tidy` noise."""

    def __init__(
        self, root: Path, scrub: Callable[[str], str], tidy: Callable[[str], str] = str
    ) -> None:
        self._root, self._scrub, self._tidy = root, scrub, tidy
        self._tail = self._unread = ""
        self._errors: list[NoteAdded] = []

    def add(self, text: str) -> None:
        self._tail = (self._tail + text)[-_TAIL_CHARS:]
        self._unread += text
        if len(self._unread) > _BATCH_CHARS:
            self._read_errors()

    def lines(self) -> list[str]:
        """The last ones."""
        lines = self._scrub(self._plain(self._tail)).split("\n")
        return [line.strip() for line in lines if line.strip()]

    def last_words(self) -> str:
        words = " | ".join(self.lines()[-_LAST_LINES:])[-_WORDS_CHARS:]
        return f"Its last words: {words}" if words else "It printed nothing."

    def errors(self, *, logged: bool) -> list[NoteAdded]:
        """Those printed since the last call. With `logged`, also lines that start with "Error"."""
        self._read_errors()
        errors, self._errors = self._errors, []
        return [note for note in errors if logged or note.source == "exception"]

    def _read_errors(self) -> None:
        whole, end, rest = self._unread.rpartition("\n")
        # Scrubbed before it is cut, or half of a secret would stay.
        short = cache(lambda line: self._scrub(line)[:_LINE_CHARS])
        text = "\n".join(map(short, self._plain(whole + end).split("\n")))
        for form in _UNCAUGHT:
            distinct = {found[0]: found for found in form.error.finditer(text)}
            self._errors += (self._uncaught(form, found) for found in distinct.values())
            text = form.error.sub("", text)
        for line in _LOGGED.findall(text):
            note = NoteAdded(text=line[:_WORDS_CHARS], source="console", severity="minor")
            self._errors.append(note)
        self._errors = list(dict.fromkeys(self._errors))
        del self._errors[_KEPT_ERRORS:-_KEPT_ERRORS]
        # An error may be only half printed.
        start = max(text.rfind("Traceback (most"), text.rfind("SCRIPT ERROR"))
        is_open = start >= 0 and re.fullmatch(r".*\n( .*\n)*+", text[start:])
        self._unread = ((text[start:] if is_open else "") + rest)[-_BATCH_CHARS // 2 :]

    def _plain(self, text: str) -> str:
        text = self._tidy(_ESCAPE.sub("", _NEW_ROW.sub("\n", text)))
        return text.replace(f"{self._root}{os.sep}", "")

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
