import csv
import io
import random
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtally.drivers.files import open_input
from runtally.drivers.tables import BadRow, Spelling, open_table
from runtally.journal import BadInput


@contextmanager
def table_in(path, **spelling):
    with open_input(path) as file:
        yield open_table(file, lambda header: "cost_usd" in header, Spelling(**spelling))


def column(path, kind, name, **spelling):
    """The first row's cell."""
    with table_in(path, **spelling) as table:
        return getattr(next(iter(table)), kind)(name)


def read(path, **spelling):
    with table_in(path, **spelling) as table:
        return table and [
            (row.moment("day"), row.text("name"), row.count("tokens"), row.money("cost_usd"))
            for row in table
        ]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return save


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("$1,234.50", "1234.50"),
        ("1.234,50 $", "1234.50"),
        ("USD 1\u202f234,5", "1234.5"),
        ("1'234.50", "1234.50"),
        ("12,34,567.5", "1234567.5"),
        ("($0.25)", "-0.25"),
        ("-$0.25", "-0.25"),
        ("\u22120,25", "-0.25"),
        ("0.25-", "-0.25"),
        ("0,125", "0.125"),
        (".5", "0.5"),
        ("8E-07", "0.0000008"),
        ("0E-6176", "0"),
        ("$ -", "0"),
    ],
)
def test_money(saved, written, value):
    assert column(saved(f"name;cost_usd\nx;{written}\n"), "money", "cost_usd") == Decimal(value)


@pytest.mark.parametrize("written", ["NaN", "inf", "1e999", "1.2.3", "12 34", "5%", "#REF!", "1_0"])
def test_what_is_not_a_number_names_its_line(saved, written):
    with pytest.raises(BadRow, match="line 3: cost_usd is"):
        column(saved(f"name;cost_usd\n\nx;{written}\n"), "money", "cost_usd")


@pytest.mark.parametrize("written", ["€1,50", "1.50 EUR", "£2", "CA$3.00"])
def test_another_currency_is_refused(saved, written):
    with pytest.raises(BadInput, match="converts no currency"):
        column(saved(f"name;cost_usd\nx;{written}\n"), "money", "cost_usd")


@pytest.mark.parametrize(
    ("written", "moment"),
    [
        ("2026-06-21T23:30:00-02:00", utc(2026, 6, 22, 1, 30)),
        ("2026-06-21 23:30:00 UTC", utc(2026, 6, 21, 23, 30)),
        ("2026/6/21", utc(2026, 6, 21)),
        ("20260621", utc(2026, 6, 21)),
        ("6/21/26 12:05 AM", utc(2026, 6, 21, 0, 5)),
        ("21/06/2026 5:05 pm", utc(2026, 6, 21, 17, 5)),
        ("03.04.2026", utc(2026, 4, 3)),
        ("04/04/2026", utc(2026, 4, 4)),
        ("3-Apr-26", utc(2026, 4, 3)),
        ("Friday, April 3rd, 2026", utc(2026, 4, 3)),
        ("1776124800", utc(2026, 4, 14)),
        ("1776124800000", utc(2026, 4, 14)),
        ("1,776,124,800", utc(2026, 4, 14)),
        ("46194.5", utc(2026, 6, 21, 12)),
    ],
)
def test_dates(saved, written, moment):
    assert column(saved(f"name;day;cost_usd\nx;{written};1\n"), "moment", "day") == moment


@pytest.mark.parametrize("written", ["2026-02-30", "13/13/2026", "1.77612E+09", "June 2026", "7"])
def test_what_is_not_a_date(saved, written):
    with pytest.raises(BadRow, match="not a date"):
        read(saved(f"name;day;cost_usd\nx;{written};1\n"))


@pytest.mark.parametrize(("later", "month"), [("13/04/2026", 4), ("04/13/2026", 3)])
def test_a_later_row_settles_the_order_of_a_date(saved, later, month):
    assert read(saved(f"day,cost_usd\n03/04/2026,1\n{later},1\n"))[0][0].month == month


@pytest.mark.parametrize("others", ["", "13/04/2026,1\n04/13/2026,1\n"])
def test_an_unsettled_date_names_the_flag(saved, others):
    path = saved(f"day,cost_usd\n03/04/2026,1\n{others}")
    with pytest.raises(BadInput, match="--date-order dmy for 3 April 2026 or --date-order mdy"):
        read(path)
    assert column(path, "moment", "day", date_order="mdy") == utc(2026, 3, 4)


def test_a_flag_that_the_file_contradicts_is_an_error(saved):
    with pytest.raises(BadRow, match="not a date written as dmy"):
        read(saved("day,cost_usd\n04/13/2026,1\n"), date_order="dmy")


def test_a_decimal_mark_is_settled_by_the_file_or_by_the_flag(saved):
    assert read(saved("name;cost_usd\na;1.234\nb;0,5\n"))[0][3] == 1234
    assert read(saved("name;cost_usd\na;1.234\nb;0.5\n"))[0][3] == Decimal("1.234")
    assert read(saved("name,cost_usd\na,1.234\n"))[0][3] == Decimal("1.234")
    assert read(saved("name;tokens;cost_usd\na;1.234;1\n"))[0][2] == 1234
    for text in ("name;cost_usd\na;1,234\n", 'name,cost_usd\na,"1,234"\n'):
        with pytest.raises(BadInput, match="--decimal"):
            read(saved(text))
        assert read(saved(text), decimal="comma")[0][3] == Decimal("1.234")


def test_only_rows_of_totals_are_passed_over(saved):
    text = "name,day,cost_usd\ntotal,2026-06-21,1\nGrand Total,,1\n,,\nname,day,cost_usd\n,,2\n"
    with table_in(saved(text)) as table:
        assert [row.line for row in table] == [2, 6]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("name,cost_usd\nx,1,50\n", "3 cells"),
        ("name,cost_usd,day\nx,1", "stops in the middle"),
        ("name,cost_usd\nx\n", "ends before"),
        ("name,cost_usd,Cost USD\nx,1,2\n", "two columns"),
        ('name,cost_usd\n"x,1\ny,2\n', "line 2: a quote"),
    ],
)
def test_a_broken_row_is_never_half_read(saved, text, said):
    with pytest.raises(BadInput, match=said):
        read(saved(text))


def test_one_accent_at_the_end_shows_windows_1252(saved):
    assert read(saved("name,cost_usd\n" + "x,1\n" * 2000 + "café,1\n", "cp1252"))[-1][1] == "café"


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["June"], ["Day", "Cost (USD)"], [utc(2026, 4, 3).date(), 1.1 + 0.134]):
        sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert read(path) == [(utc(2026, 4, 3), None, None, Decimal("1.234"))]
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(BadInput, match="2 sheets"):
        read(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(BadInput, match="not a readable"):
        read(path)


def test_spaces_at_a_lines_end_are_dropped_only_outside_quotes(saved):
    assert read(saved('cost_usd,name\n1,"a \nb"  \n'))[0][1] == "a \nb"


def test_no_header(saved):
    assert read(saved("")) is None


RECORDS = st.lists(
    st.tuples(
        st.dates(utc(2020, 1, 1).date(), utc(2030, 1, 1).date()),
        st.text('abé ;,"\t\n', max_size=6).map(lambda text: f"k{text}k"),
        st.integers(0, 10**9),
        st.decimals(-(10**6), 10**6, places=3),
    ),
    max_size=5,
)


@settings(max_examples=150)
@given(
    RECORDS,
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%b %d, %Y"]),
    st.sampled_from([{}, str.maketrans(",.", ".,")]),
    st.permutations(range(4)),
)
def test_however_it_is_saved_it_reads_the_same(
    tmp_path, records, delimiter, encoding, ending, dates, marks, order
):
    # The last record is the one that shows how the file writes dates and numbers.
    records = [*records, (utc(2026, 6, 21).date(), "last", 0, Decimal("0.5"))]
    cells = [["DAY", " Name", "Tokens", "Cost (USD)"], []]
    for day, name, tokens, usd in records:
        figures = (text.translate(marks) for text in (f"{tokens:,}", f"${usd:,}"))
        cells.append([day.strftime(dates), name, *figures])
    cells.append(["Total", "", "", "9"])
    text = io.StringIO(f'Costs for "June{ending}', newline="")
    text.seek(0, io.SEEK_END)
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=csv.QUOTE_ALL)
    writer.writerows([row[place] for place in order if row] for row in cells)
    (path := tmp_path / "saved.csv").write_bytes(text.getvalue().encode(encoding))
    assert [(day.date(), *rest) for day, *rest in read(path)] == records


def test_mangled_files_are_read_or_refused_and_never_crash(tmp_path):
    clean = b'day,name,tokens,cost_usd\n2026-06-21 10:00,"a, b",1000,1.50\n3/14/26,c,4761.0,$2e-3\n'
    dice, refused = random.Random(1), 0
    for _ in range(1500):
        data = bytearray(clean)
        for _ in range(dice.randint(1, 4)):
            at = dice.randrange(len(data))
            data[at : at + dice.randint(0, 2)] = bytes([dice.choice(b'\0\xff\n",.;-:/eE09 $(T+')])
        (path := tmp_path / "mangled.csv").write_bytes(data)
        try:
            read(path)
        except BadInput as error:
            assert "mangled.csv" in str(error)
            refused += 1
    assert 0 < refused < 1500
