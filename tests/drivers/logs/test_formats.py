import copy
import csv
import json
import random
from datetime import date
from decimal import Decimal

import pytest
from msgspec.structs import replace

from fakes.logs import AT, SAMPLES, answer, calls_in, costs_in, load, outputs, sample, write
from runtally.drivers.imports import ImportOptions, import_log
from runtally.drivers.logs import READERS, Logged, Reader
from runtally.drivers.prices import load_rates
from runtally.drivers.usage import Reading
from runtally.journal import BadInput, Journal
from runtally.journal.events import DispatchCorrected, Usage
from runtally.projections.money import Cost

FLAGS = {"model": "gpt-5", "day": date(2026, 6, 10)}
# Model-labelled, from the vendors' prices.
COSTS = {
    "claude-folder": "0.0095",
    "claude-progress.jsonl": "0.007",
    "claude-stream-json.jsonl": "0.007",
    "codex-rollout.jsonl": "0.03675",
    "codex-exec.jsonl": "0.013",
    "gemini-cli-thoughts.jsonl": "0.0445",
    "gemini-cli-cached.jsonl": "0.0055",
    "gemini-cli-session.json": "0.0445",
    "opencode-tokens.jsonl": "0.32625",
    "openai-batch.jsonl": "0.0105",
    "anthropic-batch.jsonl": "0.01",
    "litellm-payload.jsonl": "0.035",
    "litellm-spend-logs.jsonl": "0.035",
    "pydantic-ai.jsonl": "0.024",
    "aisdk-cache.jsonl": "0.031",
    "helicone.jsonl": "0.035",
    "otel-otlp.jsonl": "0.035",
    "langfuse-observations.jsonl": "0.03225",
    "cursor.csv": "0.05",
}
JSONL = [name for name in COSTS if name.endswith(".jsonl")]


def complete(usd):
    return [Cost(Decimal(usd), "complete")]


@pytest.mark.parametrize("name", COSTS)
def test_each_format_gives_its_cost_once(journal, name):
    flags = FLAGS if name in ("codex-exec.jsonl", "anthropic-batch.jsonl") else {}
    first, again = (load(journal, SAMPLES / name, **flags) for _ in range(2))
    assert costs_in(journal) == complete(COSTS[name])
    assert len(first.formats) == 1 and not (first.warnings or first.unreadable)
    assert again.rows["added"] == again.rows["merged"] == again.rows["corrected"] == 0


@pytest.mark.parametrize("name", JSONL)
@pytest.mark.parametrize("wrap", [list, lambda rows: {"data": rows, "meta": {"page": 1}}])
@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_or_a_page_holds_the_same_rows_as_the_lines(journal, tmp_path, name, wrap, indent):
    (path := tmp_path / "log.json").write_text(json.dumps(wrap(sample(name)), indent=indent))
    load(journal, path, **FLAGS)
    assert load(journal, SAMPLES / name, **FLAGS).rows["added"] == 0
    assert costs_in(journal)[0] == complete(COSTS[name])[0]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("name", JSONL)
def test_no_value_in_any_field_crashes_a_reader(journal, tmp_path, name):
    chance, odd, rows = (
        random.Random(name),
        [None, "x", -1, 1e400, [], [1], {}, {"a": []}, True],
        [],
    )
    for row in sample(name):
        for number in range(len(list(places(row)))):
            for value in chance.sample(odd, 4):
                holder, key = list(places(changed := copy.deepcopy(row)))[number]
                holder[key] = value
                rows.append(changed)
    path = write(tmp_path / "log.jsonl", *sample(name), *rows)
    assert load(journal, path, **FLAGS).rows["unreadable"]


def test_opening_counts_are_a_floor_until_the_log_has_the_last_ones(journal, tmp_path):
    rows = [answer(1, 2, stop=None), answer(1, 2, stop=None, uuid="b"), answer(1, 9, stop=None)]
    result = load(journal, write(path := tmp_path / "log.jsonl", *rows))
    assert (result.rows["added"], result.rows["merged"], outputs(journal)) == (1, 2, [9])
    assert costs_in(journal)[0].basis == "lower_bound"
    load(journal, write(path, *rows, answer(1, 77)))
    assert (outputs(journal), costs_in(journal)[0].basis) == ([77], "complete")


def test_a_forked_session_and_a_notice_add_no_call(journal, tmp_path):
    notice = answer(3, 0)
    notice["message"]["model"] = "<synthetic>"
    write(tmp_path / "logs/a.jsonl", answer(1), notice)
    write(tmp_path / "logs/b.jsonl", answer(1, session="s2"), answer(2, 5, session="s2"))
    load(journal, tmp_path / "logs")
    assert outputs(journal) == [5, 100]


def test_a_cut_line_in_an_agents_log_is_unreadable_though_it_shows_no_usage(journal, tmp_path):
    path = write(tmp_path / "log.jsonl", answer(1), '{"type": "user", "mess', answer(2))
    assert [each.line for each in load(journal, path).unreadable] == [2]


def test_codexs_running_totals_alone_give_each_call(journal, tmp_path):
    for row in (rows := sample("codex-rollout.jsonl"))[2:]:
        del row["payload"]["info"]["last_token_usage"]
    load(journal, write(tmp_path / "log.jsonl", *rows))
    assert outputs(journal) == [500, 1000]


def test_a_bad_running_total_is_unreadable_and_not_another_call(journal, tmp_path):
    rows = sample("codex-rollout.jsonl")
    rows[3]["payload"]["info"]["total_token_usage"]["input_tokens"] = None
    assert load(journal, write(tmp_path / "log.jsonl", *rows)).rows["unreadable"] == 1
    assert outputs(journal) == [500, 1000]


def test_a_codex_fork_does_not_count_its_parents_calls_again(journal, tmp_path):
    meta, context, copied, _, own = sample("codex-rollout.jsonl")
    meta["payload"] |= {"id": "fork", "forked_from_id": "parent"}
    copied["timestamp"] = meta["timestamp"]
    load(journal, write(tmp_path / "log.jsonl", meta, context, copied, own))
    assert outputs(journal) == [1000]


def test_teams_keys_and_tags_become_labels_and_the_users_own_come_first(journal, tmp_path):
    row = sample("litellm-payload.jsonl")[0]
    row["request_tags"] += ["Cost centre:R&D\n1", *(f"t{n}:x" for n in range(30))]
    load(journal, write(tmp_path / "log.jsonl", row), labels={"team": "mine"})
    labels = calls_in(journal)[0].started.labels
    assert labels.items() >= {"team": "mine", "key": "k1", "Cost_centre": "R&D 1"}.items()
    assert (labels["customer"], len(labels)) == ("a", 16)


@pytest.mark.parametrize(
    ("logged", "flags", "basis", "warning"),
    [
        (0.05, {}, "lower_bound", "higher cost"),
        (0.02, {}, "complete", "lower cost"),
        (0.05, {"ignored": ("cost",)}, "complete", ""),
    ],
)
def test_a_rows_own_cost_checks_ours(journal, tmp_path, logged, flags, basis, warning):
    path = write(tmp_path / "log.jsonl", sample("helicone.jsonl")[0] | {"cost": logged})
    said = " ".join(load(journal, path, **flags).warnings)
    assert warning in said if warning else not said
    assert costs_in(journal) == [Cost(Decimal("0.035"), basis)]


def test_a_total_that_the_counts_do_not_reach_makes_a_floor(journal, tmp_path):
    [row] = sample("opencode-tokens.jsonl")
    row["tokens"]["total"] += 5
    load(journal, write(tmp_path / "log.jsonl", row))
    assert costs_in(journal)[0].basis == "lower_bound"


def test_a_refusal_names_the_format_and_what_is_missing(journal, tmp_path):
    with pytest.raises(BadInput, match=r"Codex's output, but has no timestamp.*--day"):
        load(journal, SAMPLES / "codex-exec.jsonl")
    [row] = sample("helicone.jsonl")
    del row["completion_tokens"]
    with pytest.raises(BadInput, match=r"Helicone's requests, but .* no completion_tokens"):
        load(journal, write(tmp_path / "log.jsonl", row))
    text = (SAMPLES / "cursor.csv").read_text().replace("Cache Read", "Reads")
    with pytest.raises(BadInput, match="Cursor's usage export, but has no column 'Cache Read'"):
        load(journal, write(tmp_path / "log.csv", text))
    assert not journal.root.exists()


def test_a_table_saved_again_by_a_spreadsheet_adds_nothing(journal, tmp_path):
    load(journal, SAMPLES / "cursor.csv")
    text = (SAMPLES / "cursor.csv").read_text().replace(",", ";").replace('"0.05"', "0,05")
    text = text.replace("2026-06-10T10:00:00.000Z", "10.06.2026 10:00").replace("50000", "50.000")
    assert load(journal, write(tmp_path / "saved.csv", text.strip())).rows["known"] == 2


def test_litellms_spend_logs_as_a_table_read_as_the_json_does(journal, tmp_path):
    rows = sample("litellm-spend-logs.jsonl")
    with (path := tmp_path / "spend.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writerow({name: name.replace("_", " ").title() for name in rows[0]})
        for row in rows:
            table.writerow(
                {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()}
            )
    load(journal, path)
    assert costs_in(journal) == complete("0.035")


def test_a_mapped_time_keeps_the_reader_and_mapped_counts_replace_it(journal, tmp_path):
    path, rates = SAMPLES / "litellm-payload.jsonl", load_rates()
    timed = ImportOptions({"time": "endTime"})
    assert import_log(journal, path, timed, dry_run=rates).rows["added"] == 1
    counted = ImportOptions({"time": "endTime", "output": "completion_tokens"})
    warning = import_log(journal, path, counted, dry_run=rates).warnings[0]
    assert "looks like LiteLLM's log" in warning


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("litellm-payload.jsonl", {"time": "startTime"}),
        ("cursor.csv", {"input": "Input (w/o Cache Write)"}),
    ],
)
def test_rows_that_the_generic_reader_took_stay_known(journal, tmp_path, name, names):
    rows = (SAMPLES / name).read_text().splitlines()[: 1 + name.endswith(".csv")]
    path = write(tmp_path / name, *rows)
    readers = READERS[:]
    READERS.clear()
    try:
        added = load(journal, path, names=names).rows["added"]
    finally:
        READERS[:] = readers
    assert load(journal, path).rows["known"] == added > 0


def test_a_format_is_added_by_one_registration(journal, tmp_path):
    class Tally(Reader):
        name = "Tally's log"

        @staticmethod
        def claims(row):
            return "tally" in row

        def read(self, row):
            usage = Usage(input=row["tally"], cache_read=0, cache_write=0, output=7)
            yield Logged(row["when"], Reading(usage=(usage,), model="gpt-4o"))

    READERS.append(Tally)
    try:
        result = load(journal, write(tmp_path / "log.jsonl", {"tally": 3, "when": AT}))
    finally:
        READERS.remove(Tally)
    assert (result.formats, outputs(journal)) == (["Tally's log"], [7])


LITELLMS = {
    "metadata": {
        "user_api_key_alias": "k1",
        "usage_object": {
            "prompt_tokens": 10000,
            "completion_tokens": 1000,
            "prompt_tokens_details": {"cached_tokens": 8000},
        },
    },
    "request_tags": ["customer:a"],
}


@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("litellm-spend-logs.jsonl", LITELLMS),
        ("langfuse-observations.jsonl", {"metadata": {"team": "a"}, "tags": ["b"]}),
        ("helicone.jsonl", {"request_properties": {"team": "a"}}),
    ],
)
def test_fields_that_are_stored_as_json_text_read_the_same(tmp_path, name, more):
    row, read = sample(name)[0] | more, []
    stored = {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()}
    for number, each in enumerate((row, stored)):
        load(journal := Journal(tmp_path / str(number)), write(tmp_path / "log.jsonl", each))
        read += ((call.started.labels, call.ended.usage) for call in calls_in(journal))
    assert read[0] == read[1]


def test_litellms_metadata_that_was_cut_may_hide_the_cache_and_is_unreadable(journal, tmp_path):
    row = sample("litellm-spend-logs.jsonl")[0]
    path = write(tmp_path / "log.jsonl", row, row | {"metadata": '{"usage_object": {"pro'})
    assert "its metadata" in load(journal, path).unreadable[0].reason


@pytest.mark.parametrize("model", ["gpt-5", "claude-haiku-4-5"])
@pytest.mark.parametrize(
    ("total", "expected"), [(None, (20, 80, 50)), (150, (20, 80, 50)), (260, (100, 80, 80))]
)
def test_langfuse_keeps_openinferences_names_for_parts(journal, tmp_path, model, total, expected):
    parts = {"prompt_details.cache_read": 80, "completion_details.reasoning": 30}
    counts = {"input": 100, "output": 50, "total": total, **parts}
    [row] = sample("langfuse-observations.jsonl")
    row |= {"usageDetails": counts, "model": model, "totalCost": None}
    load(journal, write(tmp_path / "log.jsonl", row))
    [line] = calls_in(journal)[0].ended.usage
    assert (line.input, line.cache_read, line.output) == expected and not line.caveats


@pytest.mark.parametrize(
    "lines",
    [
        ("date,model,usage,byok_usage_inference,prompt_tokens", "2026-06-21,a/b,0.35,0,9"),
        ("Date,Slug,Usage,BYOK Usage,Prompt Tokens", "2026-06-21,a/b,0.35,0,9"),
        ({"data": [{"date": "2026-06-21", "usage": 0.35, "byok_usage_inference": 0}]},),
        ("UsageDate,CostUSD,Currency", "2026-06-21,10,USD"),
    ],
)
def test_a_bill_is_sent_to_reconcile(journal, tmp_path, lines):
    with pytest.raises(BadInput, match="runtally reconcile"):
        load(journal, write(tmp_path / "bill", *lines))


def imported_by_release_0_1(tmp_path, path, names):
    """It had only the generic reader, and did not mark its sources as checked."""
    readers, now, then = READERS[:], Journal(tmp_path / "now"), Journal(tmp_path / "then")
    READERS.clear()
    try:
        load(now, path, names=names, engine="openai")
    finally:
        READERS[:] = readers
    [stream] = now.streams()
    with then.writer(stream) as writer:
        events = (e for e in now.read(stream) if e.type != "stream.opened")
        writer.extend(replace(e, checked=False) if e.type == "source.opened" else e for e in events)
    return then


LAST_USAGE = {"usage": "payload.info.last_token_usage"}


def test_a_codex_rollout_that_release_0_1_imported_stays_known(tmp_path):
    journal = imported_by_release_0_1(tmp_path, path := SAMPLES / "codex-rollout.jsonl", LAST_USAGE)
    result = load(journal, path)
    assert (result.rows["added"], result.rows["known"]) == (0, 2)
    assert "Release 0.1" in result.warnings[0]


def test_calls_that_release_0_1_knew_by_other_rows_are_likely_doubles(tmp_path):
    meta, context, count, _, later = sample("codex-rollout.jsonl")
    record = {"usage": count["payload"]["info"]["last_token_usage"], "response_id": "resp_1"}
    rows = meta, context, count | {"type": "token_usage_record", "payload": record}, count
    journal = imported_by_release_0_1(tmp_path, write(tmp_path / "log.jsonl", *rows), LAST_USAGE)
    later["payload"]["info"]["last_token_usage"] |= {"output_tokens": 500, "total_tokens": 20500}
    result = load(journal, write(tmp_path / "log.jsonl", *rows, later))
    assert (result.rows["added"], result.likely_duplicates) == (2, 1)


def test_a_call_that_release_0_1_corrected_is_a_likely_double_too(tmp_path):
    path, names = SAMPLES / "codex-rollout.jsonl", LAST_USAGE | {"id": "payload.type"}
    journal = imported_by_release_0_1(tmp_path, path, names)
    [stream], [*_, held] = journal.streams(), calls_in(journal)
    with journal.writer(stream) as writer:
        before, after = held.ended, replace(held.ended, stop_reason="stop")
        said = {"author": "import", "reason": "a fuller row"}
        writer.append(DispatchCorrected(started=held.started, before=before, after=after, **said))
    assert load(journal, path).likely_duplicates == 2
