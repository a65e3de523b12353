"""Files that a person or another program wrote: their text, and TOML."""

from runtally.drivers.files._text import BAD_BYTE, NOT_TEXT, STDIN, InputFile, open_input, read_text
from runtally.drivers.files._toml import plain_words, read_toml
