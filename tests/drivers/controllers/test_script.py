import pytest

from runtally.drivers.controllers import read_script
from runtally.journal import BadInput
from runtally.journal.events import Click, Key


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_script_is_read_as_editors_save_it(tmp_path, encoding):
    lines = '{"kind":"click","target":"Café"}\n\n {"kind":"key","key":"a"} \n'
    (tmp_path / "script").write_text(lines, encoding, newline="\r\n")
    assert read_script(tmp_path / "script") == (Click(target="Café"), Key(key="a"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("click the door", "line 2 is not one JSON object"),
        ('{"kind":"jump"}', 'line 2: an action is an object whose "kind" is one of'),
        ('{"kind":"click","x":3}', "line 2: a click needs"),
        ('{"kind":"click","taget":"Go"}', 'not "taget"'),
        ('{"kind":"wait","ms":60000}', "<= 10000"),
        ('{"kind":"key"}', "missing required field `key`"),
    ],
)
def test_a_malformed_script_names_its_line(tmp_path, line, message):
    (tmp_path / "script").write_text(f'{{"kind":"wait","ms":1}}\n{line}')
    with pytest.raises(BadInput, match=message):
        read_script(tmp_path / "script")
