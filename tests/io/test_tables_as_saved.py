import csv

import numpy as np
import polars as pl
import pytest

from zoo.errors import UserError
from zoo.io.tables.reading import read_table, read_written, write_table


@pytest.fixture
def read(tmp_path):
    def reading(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "table.csv")

    return reading


@pytest.mark.parametrize(
    "text",
    [
        "label,area_um2\n01,1234.5\n02,0.25\n",
        "Label;Area µm2\r\n01;1.234,5\r\n02;0,25\r\n",
        "My title\n\nlabel\tarea_um2\n01\t1 234,5\n\t\n02\t2,5E-1\n",
        'label,area_um2,\n01,"1,234.5",\n 02 , .25,\n,,\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_spellings_of_one_table(text, encoding, read):
    table = read(text, encoding)
    assert table.text("label").to_list() == ["01", "02"]
    assert table.numbers("area_um2").to_list() == [1234.5, 0.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tb\nx\t1,234\n", "line 2.*decimals or thousands"),
        ("a,b\nx,1\ny,big\n", "line 3.*'big' is not a number"),
    ],
)
def test_what_cannot_be_read_names_its_line(text, message, read):
    with pytest.raises(UserError, match=message):
        read(text).numbers("b")


@pytest.mark.parametrize("seed", range(5))
def test_any_text_survives_writing_and_reading(seed, tmp_path):
    rng = np.random.default_rng(seed)
    texts = ["".join(rng.choice(list("=+-@'\",;é1a"), rng.integers(1, 5))) for _ in range(60)]
    table = pl.DataFrame({"=label": texts, "kind": pl.Series(["=1+1"] * 60, dtype=pl.Categorical)})
    write_table(path := tmp_path / "table.csv", table)
    assert not any(
        cell.startswith(("=", "@")) for row in csv.reader(path.open(encoding="utf-8")) for cell in row
    )
    assert read_table(path).cells.equals(table.cast(pl.String))
    assert read_written(path).equals(table.cast(pl.String))


@pytest.mark.parametrize(
    "text",
    [
        "label,Area (µm²)\nwt,10.5\nko,20\n",
        "label,area\n,[µm²]\nwt,10.5\nko,20\n",
        "label,area_um2\n-,µm²\nwt,10.5\nko,20\n",
        "label,area_um2\nwt,10.5\nko,20\nTotal,30.5\nMean,15.25\n",
        "label,area_um2\nwt,10.5\nko,20\n\nMeasured by Ann\n# end\n",
        "label,area_um2\nwt,10.5\nko,20,out of focus\n",
        "label,area_um2,\nwt,10.5,out of focus\nko,20,\n",
        "Operator:,Ann\nlabel,area_um2,x\nwt,10.5,1\nko,20,2\n",
        'label,area_um2,typed\nwt,10.5,"1,5"\nko,20,"2,5"\n',
    ],
)
def test_what_stands_around_a_table_is_no_part_of_it(text, read):
    table = read(text)
    assert table.text("label").to_list() == ["wt", "ko"]
    assert table.numbers("area_um2").to_list() == [10.5, 20]


def test_a_class_named_like_a_summary_stays(read):
    assert len(read("label,x\ntotal,1\nsorted,2\ntotal,3\n")) == 3


def test_labels_have_one_spelling(read):
    table = read(
        "label,run\nControl,1.0\ncontrol,1\ncontrol.,2\ncontrol,2\nAa,2\naa,2\ncafé,2\ncafe\u0301,2\n"
    )
    assert table.labels("label").to_list() == [*["control"] * 4, "Aa", "aa", "café", "café"]
    assert set(table.labels("run")) == {"1", "2"}


@pytest.mark.parametrize("mark", ".,")
def test_thousands_are_never_taken_for_decimals_in_silence(mark, read):
    table = read(f"file\tcount\na\t1{mark}250\nb\t98\n")
    assert table.counts("count").to_list() == [1250, 98]
    with pytest.raises(UserError, match=r"line 2.*decimals or thousands"):
        table.numbers("count")
