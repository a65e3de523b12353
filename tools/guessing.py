"""What a person probably meant by a word that is not known."""

from collections.abc import Iterable
from difflib import get_close_matches


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to add to a message, or nothing if no known word is close."""
    return "".join(f" Did you mean {near!r}?" for near in get_close_matches(word, known, 1))
