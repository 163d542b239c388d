"""Input that would not fit in memory is refused before it is read."""

from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import psutil
import pytest

import zoo
from zoo.io.annotations.edits import Edit, PlaneMask, read_edits, write_edits
from zoo.io.tables.reading import read_table

pytestmark = pytest.mark.usefixtures("cli")


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr("zoo.io.limits.FITS_ANYWHERE_BYTES", 0)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1_000_000))


@pytest.mark.usefixtures("small_machine")
def test_fcs_files_that_fit_singly_but_not_together():
    for name in ("tubes/a/1.fcs", "tubes/b/2.fcs"):
        Path(name).parent.mkdir(parents=True)
        Path(name).write_bytes(bytes(150_000))
    with pytest.raises(zoo.UserError, match=r"1\.fcs, .*2\.fcs would take about .* Give fewer files"):
        zoo.analyze("scatter", "tubes", "out")
    with pytest.raises(zoo.UserError, match="header or its keywords are cut short"):
        zoo.analyze("scatter", "tubes/a", "out", workers=1)
    with pytest.raises(zoo.UserError, match="would take about"):
        zoo.evaluate("svm.scatter_sim", {"data.path": "tubes/a"})
    assert not Path("out").exists()


@pytest.mark.usefixtures("small_machine")
def test_a_small_parquet_file_of_very_many_cells():
    pl.select(size=pl.repeat(1.5, 100_000)).write_parquet("cells.parquet")
    assert Path("cells.parquet").stat().st_size < 10_000
    with pytest.raises(zoo.UserError, match=r"cells\.parquet would take about"):
        read_table("cells.parquet")


def test_a_parquet_file_with_any_byte_changed():
    """Polars' reader panics at some of these, and at one asks for an exabyte, which ends the process."""
    cells = pl.DataFrame({"id": range(50), "kind": ["x", "yy"] * 25})
    cells.write_parquet("cells.parquet", compression="uncompressed")
    whole = Path("cells.parquet").read_bytes()
    for place in range(0, len(whole), 3):
        Path("cells.parquet").write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        with suppress(zoo.UserError):
            assert len(read_table("cells.parquet")) == 50


@pytest.mark.parametrize(
    ("point", "runs"), [((1e300, 2), "0 5"), ((2, 2), "95 9999999"), ((2, 2), " ".join(["0 100"] * 9))]
)
def test_a_correction_beyond_its_image(point, runs):
    edit = Edit("a.tif", 0, 0, (1, 10, 10), "erase", [point], targets=[[PlaneMask(0, runs)]])
    write_edits(Path("edits.json"), [edit])
    with pytest.raises(zoo.UserError, match=r"edits\.json is damaged: its correction 1"):
        read_edits("edits.json")
