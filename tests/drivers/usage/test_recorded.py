"""Real traffic. It runs only when RUNTALLY_TEST_CASSETTES names a folder of recordings.

That is `tests/models/cassettes` of the repository pydantic/pydantic-ai. `pytest -s` prints the
figures. The second opinion is genai-prices' own reading of each body, which is not our code.
"""

import json
import os
import re
from collections import Counter, defaultdict
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import pytest
from genai_prices.data import providers

from fakes.cassettes import recordings, replay
from runtally.journal import Journal
from runtally.projections.providers import vendor_of

FOLDER = os.environ.get("RUNTALLY_TEST_CASSETTES")
pytestmark = pytest.mark.skipif(not FOLDER, reason="RUNTALLY_TEST_CASSETTES is not set")
FLAVOURS = {"responses": "responses", "completions": "chat", "embeddings": "embeddings"}


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return replay(recordings(Path(FOLDER)), Journal(tmp_path_factory.mktemp("journal")))


def lister(call):
    """The catalogue's provider at the call's address."""
    url = str(call.url).replace(
        "bedrock-mantle.us-east-1.api.aws", "bedrock-runtime.a.amazonaws.com"
    )
    return next((p for p in providers if re.match(p.api_pattern, url)), None)


def listed_model(call, dispatch):
    provider = lister(call)
    served = dispatch.model(next(iter(dispatch.ended.usage), None))
    name = dispatch.started.model if provider and provider.id == "aws" else served
    return provider and provider.find_model(name.removeprefix("models/"), all_providers=providers)


def last_message_with_usage(call, dispatch):
    """A stream's usage comes in pieces, so there it is taken from the journal's copy."""
    with suppress(ValueError):
        if isinstance(body := json.loads(call.body), dict):
            return body
    raw = json.loads(json.dumps(dispatch.ended.raw_usage, default=float))
    return {"usage": raw, "usageMetadata": raw, "model": "", "modelVersion": ""}


def second_opinion(call, dispatch):
    """What the call cost, or None where the catalogue cannot say."""
    provider, body = lister(call), last_message_with_usage(call, dispatch)
    if provider.id == "openrouter" and (stated := body["usage"].get("cost")) is not None:
        return Decimal(str(stated))
    for flavour in (FLAVOURS.get(call.url.path.rpartition("/")[2]), "default", "anthropic"):
        with suppress(ValueError, LookupError):
            usage = provider.extract_usage(body, api_flavor=flavour)[1]
            add_what_it_overlooks(usage, body.get("usage", {}))
            model = listed_model(call, dispatch)
            usd = model.calc_price(usage, provider, genai_request_timestamp=dispatch.at).total_price
            return usd / 2 if "flex" in (dispatch.ended.tier or "").lower() else usd
    return None


def add_what_it_overlooks(usage, raw):
    """Mistral's cache reads, Bedrock's cache writes, and thinking that only a total shows."""
    if read := raw.get("num_cached_tokens"):
        usage.cache_read_tokens = read
    if written := (raw.get("input_tokens_details") or {}).get("cache_write_tokens"):
        usage.cache_write_tokens = written
    if "prompt_tokens" in raw and "total_tokens" in raw:
        usage.output_tokens = raw["total_tokens"] - raw["prompt_tokens"]


def beyond_the_catalogues_reading(dispatch):
    """Further passes and tool fees add to what it counts."""
    lines = dispatch.ended.usage
    return len(lines) > 1 or lines[0].web_searches or "file_searches" in (lines[0].details or ())


def test_none_is_booked_to_another_vendor(calls):
    for call, dispatch in calls:
        provider, vendor = lister(call), vendor_of(dispatch.started.engine)
        assert vendor == (provider.id if provider else None), call.name


def test_no_complete_cost_differs_from_a_second_opinion(calls):
    checked, wrong = Counter(), []
    for call, dispatch in calls:
        if dispatch.kind == "measured" and dispatch.cost.basis == "complete":
            theirs, ours = second_opinion(call, dispatch), dispatch.cost.usd
            if theirs is None:
                checked["no second opinion"] += 1
            elif ours == theirs:
                checked["equal"] += 1
            elif ours > theirs and beyond_the_catalogues_reading(dispatch):
                checked["more, for further passes or searches"] += 1
            else:
                wrong.append((call.name, ours, theirs))
    print(f"\n{dict(checked)}")
    assert wrong == []
    assert checked["equal"] > 0.9 * checked.total()


def test_nearly_all_with_usage_and_a_listed_model_are_measured_and_priced(calls):
    table, could = defaultdict(Counter), Counter()
    for call, dispatch in calls:
        kind, basis = dispatch.kind, dispatch.cost.basis
        table[vendor_of(dispatch.started.engine) or "none"][
            basis if kind == "measured" else kind
        ] += 1
        has_usage = re.search(rb"(?i)(input|prompt)_?token", call.body) or dispatch.ended.usage
        if call.status == 200 and has_usage and listed_model(call, dispatch):
            could[basis if kind == "measured" else kind] += 1
    print(
        "",
        *(f"{vendor}: {dict(row)}" for vendor, row in sorted(table.items())),
        dict(could),
        sep="\n",
    )
    assert could["complete"] >= 0.95 * could.total()
