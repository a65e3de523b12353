"""A report as SARIF 2.1.0, the format that code-scanning services read."""

import os
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from runtally.journal.events import StackFrame
from runtally.projections.play import Finding, Report
from runtally.tools.output import to_json
from runtally.tools.views.finding import finding_text, plain

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {"blocker": "error", "major": "error", "minor": "warning"}
_RULES = {
    "exception": "An uncaught exception",
    "console": "An error in the console",
    "network": "A failed request",
    "page": "A hang, a crash or a server that went down",
    "refusal": "The game left its site by itself",
    "dead_control": "A control that does nothing",
    "expect": "An expectation that was not met",
    "bad_text": "NaN or undefined on the screen",
    "player": "A fault that the player reported",
}


def sarif_json(report: Report, build: Path, *, compared: bool) -> bytes:
    """`compared` says that there was a baseline."""
    troubles = [f"{run} tested nothing: {why}." for run, why in report.why_untested.items()]
    troubles += [run.detail or "The run failed." for run in report.runs if run.ended == "error"]
    rules = [
        {
            "id": kind,
            "shortDescription": {"text": _RULES.get(kind, kind.replace("_", " ").capitalize())},
        }
        for kind in dict.fromkeys(finding.kind for finding in report.findings)
    ]
    notices = [{"level": "error", "message": _message(plain(text))} for text in troubles]
    run = {
        "tool": {"driver": {"name": "runtally", "version": version("runtally"), "rules": rules}},
        "invocations": [
            {"executionSuccessful": not notices, "toolExecutionNotifications": notices}
        ],
        "results": [_result(finding, build, compared) for finding in report.findings],
    }
    return f"{to_json({'$schema': _SCHEMA, 'version': '2.1.0', 'runs': [run]})}\n".encode()


def _result(finding: Finding, build: Path, compared: bool) -> dict[str, Any]:
    # A result needs a place to be shown at, so one with no stack stands on the first page.
    page = build.name if build.suffix.lower() in (".html", ".htm") else "index.html"
    if not os.path.exists(build / page) and os.path.exists(build / "project.godot"):
        page = "project.godot"
    frames = finding.stack or [StackFrame(file=quote(page), line=1)]
    places = [_location(frame, build) for frame in frames]
    result = {
        "ruleId": finding.kind,
        "level": _LEVELS[finding.severity],
        "message": _message(f"{plain(finding.title)}\n{finding_text(finding)}"),
        "locations": places[:1],
        "partialFingerprints": {"runtallyFindingId/v1": finding.id},
        "properties": {"severity": finding.severity, "confirmed": finding.confirmed},
    }
    if finding.stack:
        result["stacks"] = [{"frames": [{"location": place} for place in places]}]
    if compared:
        result["baselineState"] = "unchanged" if finding.known else "new"
    return result


def _location(frame: StackFrame, build: Path) -> dict[str, Any]:
    """From the current folder if the file can be found, and else as the game names it."""
    name = unquote(re.sub(r"^(https?://[^/]*|res:)", "", frame.file)).lstrip("/") or "index.html"
    folder, parts = build.parent if os.path.isfile(build) else build, name.split("/")
    # A source map may give a file's whole path on the machine that built it.
    tails = ("/".join(parts[n:]) for n in range(max(len(parts) - 1, 1)))
    files = (os.path.join(root, tail) for tail in tails for root in (folder, "."))
    file = next(filter(os.path.isfile, files), None)
    path = Path(os.path.relpath(file)).as_posix() if file else name
    region = {"startLine": frame.line} | ({"startColumn": frame.column} if frame.column else {})
    return {"physicalLocation": {"artifactLocation": {"uri": quote(path)}, "region": region}}


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, `[words](address)` is a link and `{0}` is a placeholder."""
    return {"text": text.replace("](", "] (").replace("{", "{{").replace("}", "}}")}
