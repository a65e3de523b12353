"""The verifier printed in docs/format.md works, with nothing but the standard library."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from runtally.journal.events import NoteAdded

PAGE = Path(__file__).parents[2] / "docs" / "format.md"
(VERIFIER,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


@pytest.fixture
def path(journal):
    with journal.writer("notes/game") as writer:
        for text in ("Door sticks", "Tür klemmt\u2028\0", 'A "hash":"in text"'):
            writer.append(NoteAdded(text=text))
    return journal.path("notes/game")


def verify(path):
    command = [sys.executable, "-I", "-S", "-c", VERIFIER, path]  # -S: no installed packages
    return subprocess.run(command, capture_output=True, text=True)


def test_it_is_ten_lines():
    assert len(VERIFIER.splitlines()) <= 10


@pytest.mark.parametrize(("mark", "line_end"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n")])
def test_it_gives_the_head_of_a_real_stream(path, mark, line_end):
    lines = path.read_bytes().splitlines()
    path.write_bytes(mark + line_end.join(lines) + line_end)
    assert verify(path).stdout == f"4 {json.loads(lines[-1])['hash']}\n"


@pytest.mark.parametrize(
    "tamper",
    [
        lambda a, b, c, d: [a, b.replace(b"sticks", b"slides"), c, d],
        lambda a, b, c, d: [a, c, d],
        lambda a, b, c, d: [a, c, b, d],
    ],
    ids=["edited", "removed", "reordered"],
)
def test_it_names_the_first_tampered_line(path, tamper):
    path.write_bytes(b"".join(tamper(*path.read_bytes().splitlines(keepends=True))))
    done = verify(path)
    assert (done.returncode, done.stderr) == (1, "line 2 does not verify\n")
