"""A log's own words for whose call it was, as labels."""

import re
from collections.abc import Mapping
from functools import lru_cache

from runtally.projections.labels import MAX_LABELS, MAX_NAME_CHARS, MAX_VALUE_CHARS


def fitted_labels(logged: Mapping[str, object], given: Mapping[str, str]) -> dict[str, str]:
    """The user's come first. A log's are made to fit, since they must not cost a call."""
    labels = dict(given)
    for name, value in logged.items():
        fits = type(value) in (str, int) and len(labels) < MAX_LABELS
        if fits and all(pair := _label(str(name), str(value))):
            labels.setdefault(*pair)
    return labels


@lru_cache(maxsize=1024)
def _label(name: str, value: str) -> tuple[str, str]:
    words = "".join(c if c.isprintable() else " " for c in value[:MAX_VALUE_CHARS]).split()
    name = re.sub(r"[^\w.-]+", "_", name.strip(), flags=re.ASCII).lstrip(".-")
    return name[:MAX_NAME_CHARS], " ".join(words)
