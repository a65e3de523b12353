"""Reading a small text file in whichever encoding an editor or a shell saved it."""

import codecs
import re
from pathlib import Path

from runtally.journal import BadInput

MAX_TEXT_BYTES = 16 << 20
_TYPE_WORDS = {
    "array": "a list",
    "bool": "true or false",
    "decimal": "a number",
    "float": "a number",
    "int": "a whole number",
    "object": "a table",
    "str": "text",
}


def read_text(path: Path) -> str:
    """The text, with `\\n` for every line end."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > MAX_TEXT_BYTES:
        raise BadInput(f"{path} is over the limit of 16 MiB for this kind of file.")
    try:
        text = data.decode(encoding_of(data))
    except UnicodeError as error:
        raise BadInput(f"{path} is not a text file. Save it as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(start: bytes) -> str:
    """The encoding that a file's first bytes show."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in start[:2]:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def plain_words(error: Exception) -> str:
    """msgspec's account of a wrong value, for someone who does not write Python."""
    words = re.sub(r" - at `\$\.?(.*)`", r" at \1", str(error.args[0])).replace(" | null", "")
    words = re.sub(r"`(\w+)`", lambda found: _TYPE_WORDS.get(found[1], found[0]), words)
    return words[0].lower() + words[1:] if words.startswith(("Expected", "Object")) else words
