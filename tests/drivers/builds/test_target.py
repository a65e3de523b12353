import pytest

from runtally.drivers.builds import resolve_target
from runtally.journal import BadInput


@pytest.mark.parametrize(
    ("text", "name", "url"),
    [
        ("localhost:3000", "http://localhost:3000", "http://localhost:3000"),
        ("https://a:b@x.test/play?k=1", "https://x.test/play", "https://a:b@x.test/play?k=1"),
    ],
)
def test_urls(text, name, url):
    target = resolve_target(text)
    assert (target.name, target.url, target.files) == (name, url, None)


@pytest.mark.parametrize(
    "text",
    ["", "missing", "empty", "notes.txt", "bad.zip", "ftp://x/", "http://x:port", "http://["],
)
def test_bad_targets(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.txt").touch()
    (tmp_path / "bad.zip").write_text("not a zip")
    with pytest.raises(BadInput, match="; "):
        resolve_target(text)
