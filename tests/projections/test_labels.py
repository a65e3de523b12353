import pytest

from runtally.journal import Journal
from runtally.journal.events import DispatchStarted
from runtally.projections.labels import checked_labels, parse_labels


def test_pairs_become_labels():
    pairs = [" team = search ", "customer=Zoë, a=b", "team=search"]
    assert parse_labels(pairs) == {"customer": "Zoë, a=b", "team": "search"}


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (["team"], "Write NAME=VALUE"),
        (["=search"], "cannot name a label"),
        (["my team=search"], "cannot name a label"),
        (["t" * 64 + "=search"], "cannot name a label"),
        (["team="], "needs a value"),
        (["team=a\nb"], "needs a value"),
        (["team=" + "s" * 257], "over 256 characters"),
        (["team=a", "team=b"], "two values"),
        ([f"l{n}=x" for n in range(17)], "the limit is 16"),
    ],
)
def test_a_malformed_label_is_refused(pairs, message):
    with pytest.raises(ValueError, match=message):
        parse_labels(pairs)


@pytest.mark.parametrize("labels", [{"team": 7}, {7: "search"}, ["team=search"]])
def test_labels_from_python_are_text(labels):
    with pytest.raises(ValueError, match=r"[Ll]abel"):
        checked_labels(labels)


def test_a_key_given_as_a_label_is_not_stored(tmp_path):
    labels = {"key": "sk-" + "a" * 30, "team": "search"}
    with Journal(tmp_path).writer("runs/a") as writer:
        stored = writer.append(DispatchStarted(dispatch_id="d", engine="openai", labels=labels))
    assert stored.labels == {"key": "[redacted]", "team": "search"}
