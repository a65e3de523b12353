import pytest

from runtally.drivers.native._output import Output

PYTHON = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    go()\n{}\n'
INNER = '  File "b.py", line 2, in go\n    1 / 0\nZeroDivisionError: division by zero'
CHAINED = "\nDuring handling of the above exception, another exception occurred:\n\n"


def errors(root, *pieces):
    output, found = Output(root, str), []
    for piece in pieces:
        output.add(piece.replace("\n", "\r\n"))
        found += output.errors(logged=True)
    return found


@pytest.mark.parametrize(
    ("printed", "title"),
    [
        (PYTHON.format(INNER), "ZeroDivisionError: division by zero (at b.py:2)"),
        (PYTHON.format("A: a") + CHAINED + PYTHON.format("B: b"), "B: b (at a.py:1)"),
        (
            "\x1b[1;35mSCRIPT ERROR: _go: \x1b[0m\x1b[1mInvalid call.\n"
            "\x1b[0;35m   At: res://a b.gd:7.\n",
            "Invalid call. (at res://a b.gd:7)",
        ),
        (
            "SCRIPT ERROR: Invalid call.\n          at: _go (res://a.gd:7)\n",
            "Invalid call. (at res://a.gd:7)",
        ),
        (
            'SCRIPT ERROR: Parse Error: No "x".\n   at: GDScript::reload (res://a.gd:3)\n'
            "   GDScript backtrace (most recent call first):\n       [0] _go (res://b.gd:1)\n",
            'Parse Error: No "x". (at res://a.gd:3)',
        ),
        ("TypeError: no\n    at go (/g/a.js:4:9)\n", "TypeError: no (at /g/a.js:4)"),
        (
            'Exception in thread "main" java.lang.Error: no\n\tat A.go(A.java:5)\n',
            'Exception in thread "main" java.lang.Error: no (at A.java:5)',
        ),
        ("thread 'main' panicked at src/a.rs:2:5:\nno\n", "no (at src/a.rs:2)"),
        (
            "panic: no\n\ngoroutine 1 [running]:\nmain.main()\n\t/g/a.go:8 +0x1d\n",
            "panic: no (at /g/a.go:8)",
        ),
        (
            'Error: no\nstack traceback:\n\t[C]: in go\n\t[love "b"]:9: in y\n\ta.lua:3: in x\n',
            "Error: no (at a.lua:3)",
        ),
        ("SCRIPT ERROR: Shop._go: No.\n   At: res://a.gd:7.\n", "No. (at res://a.gd:7)"),
        ("go: a.c:21: main: Assertion `n' failed.\n", "Assertion `n' failed (at a.c:21)"),
        ("terminate called after throwing an instance of 'E'\n  what():  no key\n", "no key"),
    ],
)
def test_an_uncaught_error_is_one_note_with_its_place(tmp_path, printed, title):
    assert [(note.severity, note.text) for note in errors(tmp_path, printed)] == [("major", title)]


def test_an_error_that_is_read_half_printed_is_noted_once_it_is_whole(tmp_path):
    printed = PYTHON.format(INNER)
    for cut in range(1, len(printed)):
        found = errors(tmp_path, printed[:cut], printed[cut:], "more\n")
        assert [note.text[:12] for note in found] == ["ZeroDivision"], cut


def test_a_flood_hides_no_error_and_garbles_none(tmp_path, journal):
    error = "\x1b[1;35mSCRIPT ERROR: _go: \x1b[0m{}\r\n\x1b[0;35m   At: res://a.gd:7.\r\n".format
    printed = error("Each frame") * 20_000 + error("Once") + "Saving\r\n" * 3000 + "Saved\r\n"
    output = Output(tmp_path, journal.scrub)
    for at in range(0, len(printed), 4093):
        output.add(printed[at : at + 4093])
    found = [note.text for note in output.errors(logged=True)]
    assert found == ["Each frame (at res://a.gd:7)", "Once (at res://a.gd:7)"]
    assert output.last_words().endswith("Saving | Saved")


def test_the_last_words_of_a_full_screen_program_are_its_rows(tmp_path):
    (output := Output(tmp_path, str)).add("\x1b[1;1HMoon\x1b[9dLives: 3\x1b[?1049lNo level")
    assert output.last_words() == "Its last words: Moon | Lives: 3 | No level"


def test_what_is_no_uncaught_error(tmp_path):
    calm = PYTHON.format("KeyboardInterrupt") + "0 errors\nWARNING: no sound\n"
    engine = "ERROR: Error loading a.png\n   at: load (core/io.cpp:3)\n"
    found = errors(tmp_path, calm + engine)
    assert [(note.severity, note.text) for note in found] == [
        ("minor", "ERROR: Error loading a.png")
    ]


def test_only_the_games_own_files_are_quoted(tmp_path):
    (root := tmp_path / "game").mkdir()
    for path in (root / "a.py", tmp_path / "b.py"):
        path.write_text("first\nsecond\n")
    [note] = errors(root, PYTHON.format(INNER.replace("b.py", "../b.py")))
    assert [frame.code for frame in note.stack] == [None, "first"]


def test_the_backtrace_of_godot_4_is_the_stack(tmp_path):
    printed = (
        "\x1b[1;31mSCRIPT ERROR:\x1b[0m Invalid call.\n   at: Shop.buy (res://a (1).gd:9)\n"
        "   GDScript backtrace (most recent call first):\n"
        "       [0] buy (res://a (1).gd:9)\n       [1] _ready (res://b.gd:4)\n"
    )
    [note] = errors(tmp_path, printed)
    stack = [(frame.function, frame.file, frame.line) for frame in note.stack]
    assert stack == [("Shop.buy", "res://a (1).gd", 9), ("_ready", "res://b.gd", 4)]
