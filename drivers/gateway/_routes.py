"""Where the gateway forwards: one route for each provider, and nowhere else."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from runtally.drivers.system import is_loopback
from runtally.journal import BadInput
from runtally.projections.providers import PROVIDERS, Provider, engine_named, provider_named

_ENGINE = re.compile(r"[a-z0-9][a-z0-9_.-]{0,62}")


@dataclass(frozen=True)
class Route:
    """A request for `/ENGINE` + `path` + rest goes to `url` + rest."""

    engine: str
    path: str
    url: str

    @cached_property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @cached_property
    def proxy(self) -> str | None:
        """The HTTP proxy that this process's settings give for the upstream."""
        if is_loopback(self.url) or proxy_bypass(self.host):
            return None
        proxies = getproxies()
        proxy = proxies.get(urlsplit(self.url).scheme) or proxies.get("all")
        return f"http://{proxy}" if proxy and "://" not in proxy else proxy

    def target(self, path: str) -> str | None:
        """The upstream's URL for what follows `/ENGINE`, or None if that is off this route."""
        on_route = f"{path}/".startswith(f"{self.path}/")
        return self.url + path.removeprefix(self.path) if on_route else None


def route_for(name: str, url: str) -> Route:
    """`url` is a base URL as the provider's SDK takes it. A bare host gets the usual path."""
    engine, provider = engine_named(name), provider_named(name)
    if not _ENGINE.fullmatch(engine):
        raise BadInput(f"{name!r} cannot name an engine. Use letters, digits, dots and dashes.")
    # A slip here would send the provider's calls to its real address.
    near = get_close_matches(engine, [row.name for row in PROVIDERS], 1, cutoff=0.85)
    if near and not provider:
        raise BadInput(f"There is no engine {name}. Write {near[0]}, or a name less like it.")
    base = _base_url(url, f"The upstream of {engine}")
    if not (provider and provider.route_url):
        return Route(engine, urlsplit(base).path, base)
    path = urlsplit(provider.route_url).path
    return Route(engine, path, base if urlsplit(url.strip()).path else base + path)


def all_routes(upstreams: Iterable[tuple[str, str]], environ: Mapping[str, str]) -> list[Route]:
    """For each provider: the upstream given, else the one in its variables, else its real one."""
    routes = {route.engine: route for route in (route_for(*pair) for pair in upstreams)}
    for provider in PROVIDERS:
        if provider.route_url and provider.name not in routes:
            origin = urlsplit(provider.route_url)._replace(path="").geturl()
            routes[provider.name] = _held(provider, environ) or Route(provider.name, "", origin)
    return list(routes.values())


def _held(provider: Provider, environ: Mapping[str, str]) -> Route | None:
    held = {
        name: Route(provider.name, path, _base_url(environ[name], name))
        for name, path in provider.url_variables.items()
        if environ.get(name, "").strip()
    }
    # Choosing between them could send one server's key to the other.
    if len({route.url.removesuffix(route.path) for route in held.values()}) > 1:
        raise BadInput(
            f"{' and '.join(held)} name different servers. "
            f"Unset all but one, or pass --upstream {provider.name}=URL."
        )
    return min(held.values(), key=lambda route: len(route.path), default=None)


def _base_url(url: str, what: str) -> str:
    url = url.strip()
    try:
        parts = urlsplit(url)
        whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if whole and re.fullmatch(r"[!-~]+", url) and not re.search(r"[?#]|//[^/]*@", url):
            return url.rstrip("/")
    except ValueError:
        pass
    # The value is left out: it may hold a key.
    raise BadInput(f"{what} must be an http:// or https:// address, with no password or query.")
