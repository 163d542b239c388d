import re

import numpy as np
import pytest

from zoo import UserError
from zoo.assays.scatter.readers.reading import open_trace

ROWS = "".join(f"{at / 1e5:.5f},{np.sin(at):.3f},{np.cos(at):.3f}\n" for at in range(1, 400))


def test_a_dash_for_no_unit_is_no_name(tmp_path):
    (path := tmp_path / "a.csv").write_text("time,FS,LAS\ns,-,-\n" + ROWS)
    with open_trace(path) as trace:
        assert trace.names == ["FS", "LAS"]


@pytest.mark.parametrize("first", ["0.0,about 0.01,1.0", "about 0,0.01,1.0"])
def test_a_bad_cell_in_the_first_row_is_not_taken_for_a_header(first, tmp_path):
    (path := tmp_path / "a.csv").write_text(f"time,FS,LAS\n{first}\n{ROWS}")
    with pytest.raises(UserError, match=r"about 0.* is not a number"), open_trace(path):
        pass


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "encoding"),
    [
        ("{:.5f},{:.4f},{:+.4f}\n", "ascii"),
        ("{:.18e};{:.18e};{:.3E};note\r\n", "ascii"),
        ("  {:.5f}  {:.6g} {:.6g}\n", "utf-16"),
        ('{:.5f},"{:.4f}",{:.30f}\r', "ascii"),
    ],
)
def test_a_long_trace_is_read_to_the_digit(line, encoding, tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.assays.scatter.readers.text.PIECE_CHARACTERS", 500)
    random = np.random.default_rng(0)
    signals = random.normal(size=(3000, 2)) * 10.0 ** random.integers(-6, 6, (3000, 2))
    lines = [line.format(at / 1e5, *pair) for at, pair in enumerate(signals)]
    expected = [list(map(float, re.findall(r"[-+\d][-+.\deE]*", own)[1:])) for own in lines]
    text = "".join([*lines[:2000], line[-1], *lines[2000:]]).rstrip()
    (path := tmp_path / "a.csv").write_bytes(
        (text.replace(".", ",") if ";" in line else text).encode(encoding)
    )
    with open_trace(path) as trace:
        assert np.allclose(np.hstack(list(trace.read([0, 1]))).T, expected, rtol=1e-15, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize("cell", ["1.2.3x", "+", "1e", "1 V", "12abc"])
def test_a_bad_cell_far_down_is_named(cell, tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.assays.scatter.readers.text.PIECE_CHARACTERS", 500)
    (path := tmp_path / "a.csv").write_text(f"time,FS,LAS\n{ROWS}0.004,0.5,{cell}\n")
    with pytest.raises(UserError, match="is not a number"), open_trace(path) as trace:
        list(trace.read([0, 1]))
