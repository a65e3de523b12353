"""The catalogue's answers are kept, and are the same as when it is loaded."""

import json
import subprocess
import sys
from datetime import date, time
from types import SimpleNamespace

import genai_prices
import msgspec
import pytest
from genai_prices.data import providers

from runtally.drivers.prices import _catalogue, _models, list_rate
from runtally.drivers.prices._listed import Model, NewShape, copied, units_from
from runtally.drivers.system import code_stamps
from runtally.projections.costs import RateKey

PRICE = """
import sys
from datetime import date
from runtally.drivers.prices import list_rate
from runtally.projections.costs import RateKey
day = date(2026, 6, int(sys.argv[1]))
for model in ("claude-haiku-4-5", "claude-unheard-of"):
    print(list_rate(RateKey("anthropic", model, "standard", None, day)))
print("genai_prices" in sys.modules)
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    return tmp_path / "runtally"


def price(day=1):
    """The answers of a new process, and whether it loaded the catalogue."""
    lines = subprocess.check_output([sys.executable, "-c", PRICE, str(day)], text=True).splitlines()
    return lines[:-1], lines[-1] == "True"


def test_only_the_first_process_loads_the_catalogue(home):
    answers, loaded = price()
    assert loaded and "output=Decimal('5')" in answers[0] and "does not list" in answers[1]
    assert price() == (answers, False)
    assert not price(day=2)[1]


@pytest.mark.parametrize("spoil", [lambda f: f.write_bytes(b"[{"), lambda f: f.chmod(0o666)])
def test_a_file_that_is_cut_or_open_to_others_is_replaced(home, spoil):
    answers, _ = price()
    for file in home.glob("price-cache/*/*"):
        spoil(file)
    assert [price(), price()] == [(answers, True), (answers, False)]


def test_an_update_and_its_removal_take_effect(home):
    installed, _ = price()
    model = {"id": "claude-haiku-4-5", "match": {"equals": "claude-haiku-4-5"}}
    model["prices"] = {"input_mtok": 7, "output_mtok": 77}
    data = [{"id": "anthropic", "name": "A", "api_pattern": "a", "models": [model]}]
    saved = {"genai_prices": genai_prices.__version__, "fetched": "2026-07-01", "data": data}
    (home / "prices.json").write_text(json.dumps(saved))
    assert "output=Decimal('77')" in price()[0][0]
    (home / "prices.json").unlink()
    assert price() == (installed, False)


def test_an_upgrade_starts_afresh(tmp_path, monkeypatch):
    (code := tmp_path / "some_prices").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    stamps = []
    for text in ("old = 1", "newer = 2"):
        (code / "__init__.py").write_text(text)
        stamps.append(code_stamps.__wrapped__(("some_prices",)))
    assert stamps[0] != stamps[1]


def test_every_listed_model_is_priced_alike_from_its_copy():
    days = date(2024, 1, 1), date(2026, 6, 1), date(2026, 12, 19), date(2026, 12, 21)
    moments = [(day, None) for day in days] + [(days[-1], time(hour)) for hour in range(0, 24, 2)]
    for provider in providers:
        terms = _catalogue.providers.terms_of(provider.id)
        for listed in provider.models:
            kept = msgspec.json.encode(copied(listed), enc_hook=vars)
            copy = msgspec.json.decode(kept, type=Model, dec_hook=units_from)
            varies = isinstance(listed.prices, list) or listed.price_variants
            for day, half_hour in moments if varies else moments[:1]:
                for tier in ("standard", "batch", "priority"):
                    key = RateKey(provider.id, listed.id, tier, None, day, half_hour)
                    ours, theirs = (
                        _catalogue._Listing(key, terms, m, True) for m in (copy, listed)
                    )
                    assert repr(ours.prices()) == repr(theirs.prices())
                    assert ours.caveats == theirs.caveats


def test_a_new_kind_of_constraint_is_left_to_the_catalogue(home, monkeypatch):
    listed, _ = _models._search("anthropic", "claude-haiku-4-5")
    weekdays = SimpleNamespace(days=5, active=lambda when: True)
    offer = SimpleNamespace(prices=listed.prices, constraint=weekdays)
    monkeypatch.setattr(listed, "prices", [offer])
    _models._find.cache_clear()
    with pytest.raises(NewShape):
        copied(listed)
    rate = list_rate(RateKey("anthropic", "claude-haiku-4-5", "standard", None, date(2026, 6, 1)))
    _models._find.cache_clear()
    assert rate.prices[0].output == 5
