"""Small files that a person wrote: text and TOML."""

from runtally.drivers.files._text import encoding_of, plain_words, read_text
from runtally.drivers.files._toml import read_toml
