from datetime import date
from decimal import Decimal

import pytest

from fakes.streams import key_for
from runtally.drivers.prices._rate_file import load_rates
from runtally.journal import BadInput

CONTRACT = """\
[[rate]]
provider = "anthropic"
model = "claude-haiku-4-5"
from = 2026-06-01
until = 2026-06-30
input = 0.7
output = "4"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_contract_price_holds_between_its_dates(tmp_path, encoding):
    (tmp_path / "rates.toml").write_text(CONTRACT, encoding, newline="\r\n")
    rates = load_rates(tmp_path / "rates.toml")
    june, july = (
        rates.find(key_for("anthropic", "claude-haiku-4-5-20251001", day))
        for day in (date(2026, 6, 30), date(2026, 7, 1))
    )
    assert (june.prices[0].input, july.prices[0].input) == (Decimal("0.7"), 1)
    assert june.source == "rates.toml, from 2026-06-01 until 2026-06-30"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            CONTRACT.replace("output", "ouptut"),
            "rate.ouptut is not a setting; the nearest is output",
        ),
        (CONTRACT.replace("0.7", "-1"), "input must be a price of zero or more"),
        (CONTRACT.replace("0.7", "nan"), "input must be a price of zero or more"),
        (CONTRACT.replace("0.7", "0,7"), "not valid TOML"),
        (CONTRACT.replace("06-30", "05-30"), "ends before it starts"),
        (CONTRACT.replace("anthropic", "antropic"), "write the provider antropic as anthropic"),
        (CONTRACT.replace("anthropic", ""), r"at rate\[0\].provider"),
        (CONTRACT * 2, "cover the same day"),
    ],
)
def test_a_bad_rate_file_says_what_is_wrong(tmp_path, content, message):
    (tmp_path / "rates.toml").write_text(content)
    with pytest.raises(BadInput, match=message):
        load_rates(tmp_path / "rates.toml")


def test_a_rate_for_one_of_googles_engines_leaves_the_other_alone(tmp_path):
    def prices(*providers):
        rate = '[[rate]]\nprovider = "{1}"\nmodel = "gemini-2.5-flash"\ninput = {0}\noutput = 1\n'
        (path := tmp_path / "r.toml").write_text(
            "".join(rate.format(*p) for p in enumerate(providers, 1))
        )
        keys = (key_for(e, "gemini-2.5-flash", date(2026, 6, 1)) for e in ("gemini", "vertex"))
        return [str(load_rates(path).find(key).prices[0].input) for key in keys]

    assert [prices("google"), prices("vertex"), prices("gemini")] == [
        ["1", "1"],
        ["0.3", "1"],
        ["1", "0.3"],
    ]
    assert prices("google", "Vertex_AI") == ["1", "2"]
