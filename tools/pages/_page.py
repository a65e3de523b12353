"""What the pages share: filling a template, and the scale of a chart."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from hashlib import sha256
from math import ceil
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from runtally.projections.money import cost_words, dollars
from runtally.projections.wording import counted
from runtally.tools.output import inert

_FOLDER = Path(__file__).parent


@dataclass(frozen=True)
class Site:
    """What a page gains inside `runtally view`. `calls` gives the address of a line's calls.

    A page reloads once the address `live` has news. `notes` have a tone and words.
    """

    journal: str
    section: str
    calls: Callable[..., str] | None
    live: str | None = None
    notes: Sequence[tuple[str, str]] = ()


def render(name: str, /, site: Site | None = None, **values: object) -> str:
    return "".join(pieces(name, site, **values))


def pieces(name: str, /, site: Site | None = None, **values: object) -> Iterator[str]:
    """`name.html`, with the shared style, `name.css` and, if there is one, `name.js` inside it."""
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: inert(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cost": cost_words, "dollars": dollars, "counted": counted}
    environment.filters["grouped"] = "{:,}".format
    style, script = _asset("page.css") + _asset(f"{name}.css"), _asset(f"{name}.js")
    if site:
        style, script = style + _asset("site.css"), script + _asset("site.js")
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    template = environment.get_template(f"{name}.html")
    return template.generate(
        style=style, script=script, script_hash=script_hash, site=site, **values
    )


def round_ticks(highest: Decimal) -> list[Decimal]:
    """From zero to `highest` or just past it, in at most five round steps."""
    unit = Decimal(1).scaleb(highest.adjusted() - 1)
    step = next(unit * size for size in (2, 5, 10, 20, 50) if unit * size * 5 >= highest)
    return [step * n for n in range(ceil(highest / step) + 1)]


def _asset(name: str) -> Markup:
    path = _FOLDER / name
    return Markup(path.read_text("utf-8") if path.exists() else "")
