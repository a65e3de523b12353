import gzip
import hashlib
import os
import subprocess
import sys
import tracemalloc
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
import zstandard
from msgspec import Struct

from runtally.drivers.files import open_input, read_text, read_toml
from runtally.journal import BadInput


@pytest.mark.parametrize(
    "text", ["K=é", "# €x\n", "# “x”\n", "Coût;modèle\n", 'a = "ÀÉÎ"\n', "a\n"]
)
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_even_a_short_text_is_read_as_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "text").write_text(text, encoding, newline="\r\n")
    assert read_text(tmp_path / "text") == text


def test_a_bad_byte_is_named_by_its_line(tmp_path):
    (tmp_path / "text").write_bytes("café\n".encode() + b"\xff\n")
    with pytest.raises(BadInput, match="line 2: it has bytes that are not valid text"):
        read_text(tmp_path / "text")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstandard.compress])
def test_a_pipe_or_a_compressed_file_can_be_read_twice(pack):
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.write(pack(b"a\n") + pack(b"b\n"))
    with open(reading), open_input(Path(f"/dev/fd/{reading}")) as file:
        assert list(file.lines()) == list(file.lines()) == ["a\n", "b\n"]


def test_a_compressed_file_that_is_cut_short_says_so(tmp_path):
    (path := tmp_path / "log.gz").write_bytes(gzip.compress(b"a\n")[:-3])
    with pytest.raises(BadInput, match="cut short"), open_input(path):
        pass


def test_the_hash_and_the_lines_are_of_the_same_bytes_though_the_file_grows(tmp_path):
    (path := tmp_path / "log").write_text("a\n")
    with open_input(path) as file:
        path.write_text("a\nb\n")
        assert list(file.lines()) == ["a\n"]
        assert file.scan.sha256 == hashlib.sha256(b"a\n").hexdigest()


def test_a_large_file_is_read_in_flat_memory(tmp_path):
    (path := tmp_path / "log").write_text(("x" * 999 + "\n") * 30_000 + "é\n", "cp1252")
    tracemalloc.start()
    with open_input(path) as file:
        assert sum("é" in line for line in file.lines()) == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 << 20


class Price(Struct, forbid_unknown_fields=True):
    usd: Decimal


def test_money_in_toml_keeps_more_digits_than_a_float_has(tmp_path):
    (tmp_path / "a.toml").write_text("usd = 0.10000000000000000001")
    assert read_toml(tmp_path / "a.toml", Price).usd == Decimal("0.10000000000000000001")


COUNT_OPENS = """
import sys
from datetime import date
from pathlib import Path
from runtally.drivers.imports import ImportOptions, import_log
from runtally.drivers.statements import Selection, read_statements
from runtally.journal import Journal

path = Path(sys.argv[1])
sys.addaudithook(lambda event, args: event == "open" and str(args[0]) == str(path) and print(event))
if path.stem == "log":
    import_log(Journal(path.with_name("journal")), path, ImportOptions())
else:
    read_statements([path], Selection(date.min, date.max, {}))
"""
# An ambiguous date and a total with no label each make the reader look over the file again.
INPUTS = {
    "log.csv": "ts,model,input,output\n03/04/2026,é,1,1\n13/04/2026,é,1,1\n,,2,2",
    "log.xlsx": "ts,model,input,output\n03/04/2026,é,1,1\n13/04/2026,é,1,1\n,,2,2",
    "log.jsonl": '{"ts":"03/04/2026","input":1,"output":1}\n{"ts":"13/04/2026"}',
    "bill.csv": "usage_date_utc,cost_usd\n03/04/2026,1\n13/04/2026,1\n,2",
    "bill.json": '[{"starting_at":"2026-06-21","results":[{"amount":"1"}]}]',
}


@pytest.mark.parametrize("name", INPUTS)
def test_a_log_or_a_statement_is_opened_once(tmp_path, name):
    path = tmp_path / name
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for line in INPUTS[name].splitlines():
            book.active.append(line.split(","))
        book.save(path)
    else:
        path.write_text(INPUTS[name])
    assert subprocess.check_output([sys.executable, "-c", COUNT_OPENS, path], text=True) == "open\n"
