import numpy as np
import polars as pl
import pytest

from zoo.errors import UserError
from zoo.io.tables import read_table, write_table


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
    write_table(tmp_path / "table.csv", pl.DataFrame({"label": texts, "n": range(60)}))
    assert read_table(tmp_path / "table.csv").text("label").to_list() == texts
