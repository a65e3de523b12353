"""A table's column names, compared without case, spaces or punctuation."""

import re
from collections.abc import Iterable
from functools import lru_cache


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


class Header:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = [name.strip() for name in names]
        self.places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            self.places.setdefault(column_key(name), []).append(place)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self.places
