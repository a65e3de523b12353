"""How to tell a program to send its calls to a gateway, whose address is `url`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

from runtally.drivers.capture import GATEWAY_VARIABLE
from runtally.drivers.gateway._routes import Route
from runtally.projections.providers import provider_named

_PACKAGE_RUNNERS = ("npx", "bunx", "pnpx")


def claude_code_environment(url: str) -> dict[str, str]:
    return {"ANTHROPIC_BASE_URL": f"{url}/anthropic"}


def codex_arguments(url: str) -> list[str]:
    """Codex ignores OPENAI_BASE_URL."""
    return ["-c", f"openai_base_url={json.dumps(f'{url}/openai/v1')}"]


def pointed_environment(
    url: str, routes: Iterable[Route], environ: Mapping[str, str]
) -> dict[str, str]:
    """`environ`, with the base URL variables of every provider that has a route."""
    pointed = {**environ, GATEWAY_VARIABLE: url}
    for route in routes:
        if provider := provider_named(route.engine):
            for name, path in provider.url_variables.items():
                pointed[name] = f"{url}/{route.engine}{path}"
    if any(name.lower() in ("http_proxy", "all_proxy") for name in environ):
        exempt = environ.get("no_proxy") or environ.get("NO_PROXY")
        if exempt != "*":  # A proxy cannot reach our loopback.
            exempt = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"
            pointed |= {"no_proxy": exempt, "NO_PROXY": exempt}
    return pointed


def pointed_command(url: str, command: Sequence[str]) -> list[str]:
    words = list(command)
    program = PurePath(words[0]).name
    package = next((word for word in words[1:] if not word.startswith("-")), "")
    fetched = program in _PACKAGE_RUNNERS and package.lstrip("@").partition("@")[0]
    if program not in ("codex", "codex.js") and fetched not in ("codex", "openai/codex"):
        return words
    # Last, where it wins over any other -c.
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], *codex_arguments(url), *words[end:]]
