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
