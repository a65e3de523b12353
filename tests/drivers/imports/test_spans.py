import itertools
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fakes.cli import runtally
from fakes.logs import AT, SAMPLES, calls_in, load, outputs, sample, write
from fakes.streams import RATE, any_dispatch, call, usage
from runtally.drivers.prices import load_rates
from runtally.journal import Journal
from runtally.journal.events import RateRecorded
from runtally.projections.costs import Corrections, economics, exported, priced, tally
from runtally.projections.otlp import trace_request


def span(name, parent=None, got=None, operation="chat", **more):
    given = {"gen_ai.operation.name": operation, "gen_ai.request.model": "gpt-4o", **more}
    if got is not None:
        given |= {"gen_ai.usage.input_tokens": 10 * got, "gen_ai.usage.output_tokens": got}
    ids = {"trace_id": "t", "span_id": name}
    return {"context": ids, "parent_id": parent, "start_time": AT, "attributes": given}


TASK, TOOL = "invoke_agent", "execute_tool"
TREES = {
    "a task sums its calls": (
        [span("a", None, 12, TASK), span("b", "a", 5), span("c", "a", 7)],
        [5, 7],
    ),
    "two instruments": ([span("a", None, 5), span("b", "a", None, TOOL), span("c", "b", 5)], [5]),
    "a call inside a call": ([span("a", None, 5), span("b", "a", 9)], [5, 9]),
    "a wrapper with no counts": ([span("a"), span("b", "a", 5)], [5]),
    "a client with no counts": ([span("a", None, 5), span("b", "a")], [5]),
    "a call with no counts": (
        [span("a", None, None, TASK), span("b", "a"), span("c", "a", 5)],
        [0, 5],
    ),
    "a span sent twice": ([span("a", None, 5), span("a", None, 5)], [5]),
    "a span that is its own parent": ([span("a", "a", 5)], [5]),
}


@pytest.mark.parametrize("name", TREES)
def test_each_call_counts_once_in_any_order(tmp_path, name):
    spans, expected = TREES[name]
    for number, order in enumerate(itertools.permutations(spans)):
        result = load(journal := Journal(tmp_path / str(number)), write(tmp_path / "log", *order))
        assert (outputs(journal), result.unreadable, result.warnings) == (expected, [], [])


def test_a_task_that_used_more_than_its_calls_shows_that_some_are_missing(journal, tmp_path):
    result = load(journal, write(tmp_path / "log", span("a", None, 12, TASK), span("b", "a", 5)))
    assert (outputs(journal), [each.line for each in result.unreadable]) == ([5], [1])


def test_a_task_with_no_calls_in_its_file_counts_with_a_warning(journal, tmp_path):
    [warning] = load(journal, write(tmp_path / "log", span("a", None, 12, TASK))).warnings
    assert outputs(journal) == [12] and "count twice" in warning


def test_a_label_is_mapped_from_an_attribute(journal, tmp_path):
    path = write(tmp_path / "log", span("a", None, 5, **{"app.tenant": "acme"}))
    load(journal, path, label_columns={"tenant": "app.tenant"})
    assert calls_in(journal)[0].started.labels == {"tenant": "acme"}


def summed(journal):
    each = [economics(tally(s, journal.read(s), load_rates())) for s in journal.streams()]
    usd = sum((e.cost.usd or Decimal(0) for e in each), Decimal(0))
    return usd, sum(e.dispatches["total"] for e in each), outputs(journal)


@settings(max_examples=25)
@given(*[st.lists(any_dispatch(), min_size=1, max_size=4)] * 2)
def test_exported_spans_import_to_the_same_totals(tmp_path_factory, with_rates, without):
    folder = tmp_path_factory.mktemp("spans")
    ours, theirs, spans = Journal(folder / "ours"), Journal(folder / "theirs"), []
    for stream, calls in (
        ("runs/a", [[RateRecorded(rate=RATE)], *with_rates]),
        ("runs/b", without),
    ):
        with ours.writer(stream) as writer:
            writer.extend(itertools.chain(*calls))
        spans += exported(Corrections(stream=stream), priced(ours.read(stream), load_rates()))
    before, path = summed(ours), write(folder / "spans.jsonl", trace_request(spans))
    for journal in (theirs, theirs, ours):
        assert not load(journal, path).unreadable
        assert summed(journal) == before


def test_an_export_can_be_piped_into_an_import(journal, tmp_path):
    with journal.writer("runs/a") as writer:
        writer.extend(e for _ in range(3) for e in call(usage(), response_id="msg_" + "relay" * 5))
    spans, other = runtally("export", "--format", "otlp", journal=journal), Journal(tmp_path / "o")
    runtally("import", "-", journal=other, input=spans.stdout)
    ours, theirs = (runtally("economics", "--json", journal=j).json for j in (journal, other))
    assert all(ours[key] == theirs[key] for key in ("cost", "tokens", "dispatches"))


@pytest.mark.parametrize("name", ["codex-rollout.jsonl", "cursor.csv"])
def test_the_log_behind_an_imported_export_adds_nothing(journal, tmp_path, name):
    load(first := Journal(tmp_path / "first"), SAMPLES / name)
    path = write(tmp_path / "spans", runtally("export", "--format", "otlp", journal=first).stdout)
    load(journal, path)
    assert load(journal, SAMPLES / name).rows["added"] == load(journal, path).rows["added"] == 0
    assert summed(journal) == summed(first)


@pytest.mark.parametrize(
    ("given", "kinds"),
    [
        ({"openinference.span.kind": "LLM", "llm.model_name": "gpt-4o"}, ["unmeasured"]),
        ({"openinference.span.kind": "EMBEDDING"}, ["unmeasured"]),
        ({"ai.operationId": "ai.streamText.doStream"}, ["unmeasured"]),
        ({"gen_ai.system": "openai", "gen_ai.request.model": "gpt-4o"}, ["unmeasured"]),
        ({"openinference.span.kind": "CHAIN", "llm.model_name": "gpt-4o"}, []),
        ({"http.route": "/"}, []),
    ],
)
def test_a_call_with_no_counts_is_unmeasured_in_any_convention(journal, tmp_path, given, kinds):
    load(journal, write(tmp_path / "log", span("a", None, 5), span("b") | {"attributes": given}))
    assert [call.kind for call in calls_in(journal)] == ["measured", *kinds]


def test_a_sessions_total_gives_way_to_calls_that_first_came_as_spans(journal, tmp_path):
    load(first := Journal(tmp_path / "first"), log := SAMPLES / "codex-rollout.jsonl")
    path = write(tmp_path / "spans", runtally("export", "--format", "otlp", journal=first).stdout)
    started, ended = sample("codex-exec.jsonl")
    started["thread_id"] = sample(log.name)[0]["payload"]["id"]
    for each in (path, log, write(tmp_path / "out", started, ended | {"timestamp": AT})):
        load(journal, each)
    assert outputs(journal) == [500, 1000]
