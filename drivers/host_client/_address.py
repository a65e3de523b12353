"""A host's address, in one spelling."""

from urllib.parse import urlsplit

from runtally.drivers.builds import host_of, origin_of
from runtally.journal import BadInput

_MAX_CHARS = 300


def host_address(url: str) -> str:
    url = url.strip()
    origin = origin_of(url)
    if origin is None or len(url) > _MAX_CHARS or any(mark in url for mark in "@?#\\ "):
        # The value is left out: it may hold a password.
        raise BadInput(
            "A host is a whole http:// or https:// address, with no password or query, "
            "such as http://127.0.0.1:8750."
        )
    path = urlsplit(url).path.rstrip("/").removesuffix("/api/v1")
    return f"{origin.scheme}://{host_of(url)}{path}"
