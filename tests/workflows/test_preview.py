from pathlib import Path

import numpy as np
import pytest
import tifffile

import zoo
from tests.previews import view_row
from zoo.io.annotations.edits import Edit, write_edits
from zoo.io.annotations.pairs import find_outlined
from zoo.workflows.batches.preview import Previews
from zoo.workflows.batches.training_folder import save_training

pytestmark = pytest.mark.slow

SETTINGS = {"segmenter": "threshold"}
SHAPE = (4, 30, 60)


@pytest.fixture(autouse=True)
def stack(tmp_path, monkeypatch):
    """Two time points, each with squares of 64 and 100 pixels in the first three planes."""
    monkeypatch.chdir(tmp_path)
    movie = np.zeros((2, *SHAPE), np.uint8)
    movie[:, :3, 4:12, 4:12] = movie[:, :3, 4:14, 24:34] = 200
    tifffile.imwrite("a.tif", movie, imagej=True, metadata={"axes": "TZYX"})


def square(action, plane, left, top, side):
    corners = [(left, top), (left + side, top), (left + side, top + side), (left, top + side)]
    return Edit("a.tif", 1, plane, SHAPE, action, corners)


def test_it_shows_what_the_batch_finds():
    settings = SETTINGS | {"gates.big": "area_px in 80.."}
    tables, previews = (
        zoo.analyze("nuclei", "a.tif", "out", **settings).tables,
        Previews("nuclei", ["a.tif"], settings),
    )
    for row in tables["nuclei"].iter_rows(named=True):
        view, number = view_row(previews, row, tables)
        assert view.place["time"] == row["time"]
        assert view.labels[round(row["z_plane"]), round(row["y_px"]), round(row["x_px"])] == number
        assert view.objects.filter(id=number)["reason"].item() == row["reason"]
    assert set(tables["nuclei"]["reason"]) == {None, "gate: big"}


def test_corrections_reach_the_tables_and_a_training_folder():
    previews = Previews("nuclei", ["a.tif"], SETTINGS)
    edits = [
        Edit("a.tif", 1, 0, SHAPE, "delete", [(8, 8)]),  # in all its planes
        square("redraw", 1, 24, 4, 12),
        square("add", 3, 25, 5, 8),  # continues the nucleus below it
        square("add", 3, 45, 15, 5),
    ]
    write_edits(Path("edits.json"), edits)
    nuclei = zoo.analyze("nuclei", "a.tif", "out", edits="edits.json", **SETTINGS).tables["nuclei"]
    assert nuclei.sort("time", "x_px").select("time", "area_px", "planes").rows() == [
        (1, 64, 3),
        (1, 100, 3),
        (2, 144, 4),
        (2, 25, 1),
    ]
    assert len(save_training(previews, edits, Path("training"), "out")) == 3
    images, notes = find_outlined("training")
    assert not notes
    assert [np.count_nonzero(image.labels(SHAPE[1:])) for image in images] == [100, 144, 64 + 25]


def test_a_cell_is_found_far_into_a_recording(monkeypatch):
    monkeypatch.setattr("zoo.assays.deformability.viewer.BLOCK_FRAMES", 80)
    monkeypatch.setattr("zoo.assays.deformability.viewer.MARGIN_FRAMES", 50)
    simulation = {"classes": ["hl60"], "runs": 1, "frames": 300, "cells_per_frame": 1.5, "pixel_size_um": 0.4}
    zoo.simulate("deformability", "film", **simulation)
    tables = zoo.analyze("deformability", "film/recordings", "out").tables
    previews, cells = Previews("deformability", ["film/recordings"], {}), tables["cells"].filter("kept")
    assert cells["first_frame"].max() > 160
    for row in cells.iter_rows(named=True):
        view, number = view_row(previews, row, tables)
        assert view.objects.filter(id=number)["radius_um"].item() == pytest.approx(row["radius_um"], rel=0.02)
        assert np.count_nonzero(view.labels == number) * 0.4**2 == pytest.approx(row["area_um2"], rel=0.15)
