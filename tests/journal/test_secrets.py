"""No declared secret reaches the journal folder, and ids and amounts are left alone."""

import pickle
import re
import tempfile
from datetime import UTC, datetime, time
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import inspect

from runtally.journal import BadInput, Journal
from runtally.journal._line import EVENT_TYPES
from runtally.journal._scrub import MAX_TEXT_CHARS, Scrubber
from runtally.journal.events import DispatchEnded, DispatchStarted, NoteAdded
from runtally.projections.providers import PROVIDERS

NOW = datetime(2026, 1, 1, tzinfo=UTC)
PLAIN = {
    inspect.TimeType: time(12),
    inspect.BoolType: True,
    inspect.IntType: 1,
    inspect.FloatType: 1.0,
    inspect.DecimalType: Decimal(1),
    inspect.DateTimeType: NOW,
    inspect.DateType: NOW.date(),
    inspect.NoneType: None,
}


def filled(kind, text, name, choice):
    """A value of this type with `text` in every text field at any depth, and `name` in every id."""

    def fill(inner):
        return filled(inner, text, name, choice)

    match kind:
        case inspect.Metadata(type=inner):
            return filled(inner, name if "name" in (kind.extra or {}) else text, name, choice)
        case inspect.StrType(pattern=pattern):
            return fitting(pattern) if pattern else text
        case inspect.AnyType():
            return [text, {text: {text}}]
        case inspect.StructType():
            return kind.cls(**{field.name: fill(field.type) for field in kind.fields})
        case inspect.UnionType(types=types):
            types = [one for one in types if not isinstance(one, inspect.NoneType)]
            return fill(types[choice % len(types)])
        case inspect.CollectionType():
            return (fill(kind.item_type),)
        case inspect.TupleType():
            return tuple(map(fill, kind.item_types))
        case inspect.DictType():
            return {fill(kind.key_type): fill(kind.value_type)}
        case inspect.LiteralType():
            return kind.values[0]
    return PLAIN[type(kind)]


def fitting(pattern):
    """A field with a pattern takes no free text."""
    return next(word for word in ("0" * 64 + ".png", "0" * 64, "a") if re.search(pattern, word))


KINDS = [inspect.type_info(kind) for kind in EVENT_TYPES]
# The sign keeps a secret from matching a key, a time or a hash by chance.
SECRETS = st.builds(
    "{}§{}".format, st.text('ab]/?#@:% "\\é…', max_size=12), st.text("abc-", min_size=3, max_size=9)
).map(str.strip)
AROUND = st.sampled_from(["", " ", "a", "https://h/", "://u:", "Bearer ", "sk-", "\ud800", "?"])


@settings(max_examples=100)
@given(SECRETS, AROUND, AROUND, st.integers(0, 4), st.booleans())
def test_no_declared_secret_is_in_any_file_whichever_field_held_it(secret, a, b, choice, learned):
    text = a + secret + b
    name = text if len(secret) >= 12 else "id"
    with tempfile.TemporaryDirectory() as folder:
        journal = Journal(folder, secrets=[] if learned else [secret])
        with journal.writer("runs/a") as writer:
            if learned:
                journal.add_secret(secret)
            stored = writer.extend(filled(kind, text, name, choice) for kind in KINDS)
        assert len(stored) == len(KINDS) > 30
        for file in Path(folder).rglob("*"):
            assert file.is_dir() or "§" not in file.read_text()


@settings(max_examples=400)
@given(
    st.lists(st.text("ad]:/@?*", min_size=4, max_size=5), max_size=3),
    st.lists(st.integers(0, 2) | st.text("ad]:/@?*", max_size=4) | st.just("://"), max_size=8),
)
def test_scrubbing_never_forms_a_secret(secrets, parts):
    text = "".join(p if isinstance(p, str) else "".join(secrets[p : p + 1]) for p in parts)
    scrubbed = Scrubber(secrets).text(text)
    assert not any(secret in scrubbed for secret in secrets)


@pytest.mark.parametrize(
    ("secrets", "text", "expected"),
    [
        (["abcdef", "defghi"], "<abcdefghi>", "<[redacted]>"),
        (["test"], "sk_" + "test_0123456789abcdef", "[redacted]"),
        (["hunter2", "d] and"], "hunter2 and", "[redacte*"),
        (["://host"], "x://user@host", "x*"),
        (
            ['p w/é"'],
            'p%20w%2F%C3%A9%22 p+w%2F%C3%A9%22 p w/\\u00e9\\"',
            " ".join(["[redacted]"] * 3),
        ),
        (["p@/ !é"], "p%40%2F%20!%C3%A9", "[redacted]"),  # encodeURIComponent
        (["p@/ !é"], "p@/%20!%C3%A9", "[redacted]"),  # encodeURI
        (["p@/ !é"], "p%40/%20%21%C3%A9", "[redacted]"),  # quote
        (["p* ~!"], "p*+%7E%21", "[redacted]"),  # URLSearchParams
        (['pw"é'], 'pw\\"é', "[redacted]"),  # JSON.stringify
        (["abc"], "abc is too short", "abc is too short"),
        ([], "https://me:pw@host:81/a@b?key=1#x then", "https://host:81/a@b then"),
        ([], "postgres://me:p/w#1@host/db", "postgres://host/db"),
        ([], "http://host:81/@me http://[::1]:81/@me", "http://host:81/@me http://[::1]:81/@me"),
        ([], "the bearer of the risk-assessment-checklist", None),
    ],
)
def test_what_is_left(secrets, text, expected):
    assert Scrubber(secrets).text(text) == (expected or text)


BODY = "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6"
PREFIXES = "sk- sk-ant- e2b_ ghp_ github_pat_ gt_cli_ gt_mcp_ hf_ AIza ya29. sk_live_ whsec_ xoxb-"


@pytest.mark.parametrize(
    "key",
    [
        *(prefix + BODY for prefix in PREFIXES.split()),
        "AKIA" + BODY.upper()[:16],
        f"eyJ{BODY}.{BODY}.{BODY}",
        f"Bearer {BODY}",
        f"Bearer {BODY[:8]}",
        f"xoxb-{BODY[:10]}",
        "Authorization: Basic dTpw",
        f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----",
    ],
)
@pytest.mark.parametrize("before", ["key=", "line\\n", "key%3D"])
def test_a_key_is_known_by_its_shape(key, before):
    assert Scrubber().text(key) == "[redacted]"
    assert Scrubber().text(f"{before}{key} end") == f"{before}[redacted] end"


def test_truncation_leaves_no_part_of_a_secret():
    scrubbed = Scrubber(["hunter2hunter2"]).text("x" * (MAX_TEXT_CHARS - 8) + "hunter2hunter2" * 9)
    assert len(scrubbed) == MAX_TEXT_CHARS and scrubbed.endswith("x[redact…")


@pytest.mark.parametrize(
    ("start", "piece"),
    [
        ("-----BEGIN ", "PRIVATE KEY"),
        ("-----BEGIN PRIVATE KEY-----", "-----END "),
        ("", "eyJaaaaaa."),
        ("", "%41eyJaaaaaa"),
        ("", "-eyJaaaaaa"),
        ("bearer", " "),
        ("", "bearer "),
        ("basic authorization:", " "),
        ("", "://a:"),
        ("", "://a:@"),
        ("://a:", "1"),
        ("", "aaaa"),
    ],
)
def test_hostile_text_is_scrubbed_to_its_end(start, piece):
    """At this size, a pattern that took quadratic time would run into the timeout."""
    text = start + piece * (1_000_000 // len(piece))
    assert len(Scrubber(["aaaa"]).text(text)) <= MAX_TEXT_CHARS


def test_ids_model_names_words_and_amounts_are_not_altered(tmp_path):
    journal = Journal(tmp_path, secrets=["haiku", "1234", "subscription", "d_12"])
    fields = {"dispatch_id": "d_1234", "model": "claude-haiku-4-5", "billing": "subscription"}
    fields |= {"engine": "sk-not-a-key-but-an-engine", "projected_usd": Decimal("0.1234")}
    with journal.writer("runs/a") as writer:
        stored = writer.append(DispatchStarted(**fields, attempt=1234, stage="a haiku"))
    assert {name: getattr(stored, name) for name in fields} == fields
    assert (stored.attempt, stored.stage) == (1234, "a [redacted]")


def test_provider_keys_are_known_without_being_declared(tmp_path):
    journal = Journal(tmp_path, secrets="one secret", environ={"OPENAI_API_KEY": " plain-value\n"})
    assert journal.scrub("plain-value, one secret") == "[redacted], [redacted]"


@pytest.mark.parametrize(
    "name",
    [*sorted({p.key_variable for p in PROVIDERS if p.key_variable}), "NEW_API_KEY", "X_AUTH_TOKEN"],
)
def test_every_key_variable_is_known_unless_it_holds_a_placeholder(tmp_path, name):
    assert Journal(tmp_path, environ={name: "abcd5678"}).scrub("<abcd5678>") == "<[redacted]>"
    assert Journal(tmp_path, environ={name: "none"}).scrub("none left") == "none left"


@pytest.mark.parametrize("token", ["t0k1", "t0k1234", "a-long-token-for-a-host"])
def test_a_hosts_token_is_known_even_if_it_is_short(tmp_path, token):
    assert Journal(tmp_path, environ={"RUNTALLY_HOST_TOKEN": token}).scrub(token) == "[redacted]"


def test_one_runs_secrets_do_not_reach_another_run(tmp_path):
    journal = Journal(tmp_path, secrets=["shared"])
    first, second = journal.for_one_run(), journal.for_one_run()
    first.add_secret("door")
    with first.writer("runs/a") as writer:
        writer.append(NoteAdded(text="shared door"))
    assert list(journal.read("runs/a"))[-1].text == "[redacted] [redacted]"
    assert journal.scrub("shared door") == second.scrub("shared door") == "[redacted] door"


def test_scrub_event_gives_the_text_that_would_be_stored(tmp_path):
    journal, note = Journal(tmp_path, secrets=["hunter2"]), NoteAdded(text="hunter2 at x://y?z")
    with journal.writer("runs/a") as writer:
        assert journal.scrub_event(note).text == writer.append(note).text == "[redacted] at x://y"


def test_a_secret_is_in_no_name_no_error_and_no_repr(tmp_path):
    secret = "correct-horse-battery"
    journal = Journal(tmp_path, secrets=[secret])
    with pytest.raises(BadInput, match="cannot hold a secret"):
        journal.writer(f"notes/{secret}")
    with journal.writer("runs/a") as writer:
        with pytest.raises(BadInput) as refusal:
            writer.append(NoteAdded(text="", source=secret))
        stored = writer.append(DispatchEnded(dispatch_id="d", outcome="cut", request_id=secret))
        assert secret not in repr([refusal.value, stored, vars(journal), vars(writer)])
    with pytest.raises((AttributeError, pickle.PicklingError)):
        pickle.dumps(journal)
