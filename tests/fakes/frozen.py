"""What each release stored and promised. Those files are never edited: mend the code."""

import hashlib
import json
import re
from pathlib import Path

RELEASES = Path(__file__).parents[1] / "release"
# Words for people may be put better. And a statement is dated by when it was asked for.
FREE_TO_CHANGE = re.compile(
    r""".*(
        \.(diagnosis|timeline)\[\d+]\.(topic|label|text|tone)
      | \.(unmeasured|unpriced|yields|dropped)\[\d+]\.reason
      | \.(findings|gone|new|kept)\[\d+]\.title | \.driver_faults\[\d+]\.text
      | \.partings\[\d+]\.[ab] | \.rows\[\d+]\.why
      | \.(as_of|only_here|rates|warnings|words)
    )""",
    re.VERBOSE,
)


def still_holds(then, now, where="output"):
    """Everything that was there is there still. There may be more."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where}.{key} is gone"
            if not FREE_TO_CHANGE.fullmatch(f"{where}.{key}"):
                still_holds(value, now[key], f"{where}.{key}")
    elif isinstance(then, list):
        assert len(then) == len(now), where
        for index, pair in enumerate(zip(then, now, strict=True)):
            still_holds(*pair, f"{where}[{index}]")
    else:
        assert then == now, where


def promised(release):
    return json.loads((RELEASES / f"interface-{release}.json").read_text())


def event_types(release):
    fields = (item for items in promised(release)["Events"].values() for item in items)
    return {item.removeprefix("type=") for item in fields if item.startswith("type=")}


def reports_in(folder):
    return [json.loads(line) for line in (folder / "reports.jsonl").read_text().splitlines()]


def sha256_of(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
