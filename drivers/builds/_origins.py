"""Which URLs are a build's own, and how a URL may be shown."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit, urlunsplit

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int


class BuildOrigins:
    """The target's origin, and the one that its first load landed on."""

    def __init__(self, url: str, *, served: bool) -> None:
        self.url = url
        self.served = served
        self._origins: set[Origin] = set()
        self._hop: Origin | None = None
        self.admit(url)

    def heading_for(self, url: str) -> None:
        """Let the first load reach one hop of its redirects, which may not be where it lands."""
        self._hop = origin_of(url)

    def admit(self, url: str) -> None:
        if origin := origin_of(url):
            hosts = _LOOPBACK if origin.host in _LOOPBACK else (origin.host,)
            self._origins |= {origin._replace(host=host) for host in hosts}

    def __contains__(self, url: str) -> bool:
        return origin_of(url) in self._origins

    def listens_at(self, host: str, port: int) -> bool:
        return any(o and (o.host, o.port) == (host, port) for o in (*self._origins, self._hop))

    def addresses(self) -> list[str]:
        """Each origin as `scheme://host:port`."""
        return sorted(f"{o.scheme}://{_bracketed(o.host)}:{o.port}" for o in self._origins)

    def portable(self, text: str) -> str:
        """The text with a served build's URLs as paths, since its port differs in each run."""
        if not self.served:
            return text
        origins = "|".join(map(re.escape, self.addresses()))
        return re.sub(rf"(?:{origins})(?!\d)/?([^\s?#]*)(\?[^\s)]*)?", r"/\1", text)


def origin_of(url: str) -> Origin | None:
    """None for anything but a valid HTTP address."""
    try:
        parts = urlsplit(url.replace("\\", "/"))  # as a browser reads it
        host = (parts.hostname or "").encode("idna").decode()
        default_port = _PORTS[parts.scheme]
        return Origin(parts.scheme, host, parts.port or default_port) if host else None
    except (KeyError, ValueError):
        return None


def host_of(url: str) -> str:
    """The host with any unusual port, or only the scheme of an address such as `mailto:`."""
    origin = origin_of(url)
    if origin is None:
        return f"{url.partition(':')[0][:20]}:"
    port = "" if origin.port == _PORTS[origin.scheme] else f":{origin.port}"
    return _bracketed(origin.host) + port


def without_query(url: str) -> str:
    """Without the parts that can hold a secret: user, password, query and fragment."""
    parts = urlsplit(url)
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
