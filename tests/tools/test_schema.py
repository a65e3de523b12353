import json
from pathlib import Path

from jsonschema import Draft202012Validator

from fakes.cli import runtally
from fakes.runs import playtest


def test_the_schema_accepts_real_lines_and_refuses_wrong_ones(journal):
    playtest(journal)
    schema = runtally("schema", "--json").json
    Draft202012Validator.check_schema(schema)
    accepts = Draft202012Validator(schema).is_valid
    lines = list(map(json.loads, journal.path("runs/run-1").read_bytes().splitlines()))
    assert all(map(accepts, lines))
    assert not any(
        accepts(lines[-1] | change) for change in ({"reason": 3}, {"hash": "ab"}, {"type": "x"})
    )


def test_the_event_reference_is_what_the_types_give():
    page = Path(__file__).resolve().parents[2] / "docs" / "events.md"
    assert page.read_text() == runtally("schema", "--markdown").stdout
