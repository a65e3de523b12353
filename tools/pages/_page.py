"""Filling a template."""

from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from runtally.projections.money import cost_words, dollars
from runtally.projections.wording import counted
from runtally.tools.output import inert

_FOLDER = Path(__file__).parent


def render(name: str, /, **values: object) -> str:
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
    style, script = _asset("page.css") + _asset(f"{name}.css"), _asset(f"{name}.js")
    script_hash = b64encode(sha256(script.encode()).digest()).decode()
    template = environment.get_template(f"{name}.html")
    return template.render(style=style, script=script, script_hash=script_hash, **values)


def _asset(name: str) -> Markup:
    path = _FOLDER / name
    return Markup(path.read_text("utf-8") if path.exists() else "")
