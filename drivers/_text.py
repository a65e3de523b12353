"""Reading a small text file in whichever encoding an editor or a shell saved it."""

import codecs
from pathlib import Path

from runtally.journal import BadInput

MAX_TEXT_BYTES = 16 << 20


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
