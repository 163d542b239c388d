"""What a report's pictures say, and that they show nothing that cannot be."""

import polars as pl
import pytest
from matplotlib.figure import Figure

import zoo
from zoo.assays.spheroids.simulator.growth import simulate_curves
from zoo.report.page import Picture
from zoo.report.plates import heat_map
from zoo.report.quality import report_flagged


def test_flagged_images_of_one_file_are_told_apart():
    images = pl.DataFrame({"file": "a.tif", "series": 1, "time": [1, 2], "flags": "saturated"})
    (section,) = report_flagged(images, lambda row: b"")
    captions = [block.caption for block in section.blocks if isinstance(block, Picture)]
    assert captions == ["a.tif, time 1: saturated", "a.tif, time 2: saturated"]


def test_the_scale_of_empty_wells_starts_at_zero():
    wells = pl.DataFrame({"plate": "p", "well": ["A1", "A2"], "shade": 0, "treated": True, "flags": None})
    heat_map.__wrapped__(figure := Figure(), wells, "count")
    assert figure.axes[-1].get_ylim() == (0, 1)


@pytest.mark.slow
def test_no_growth_is_drawn_without_a_kept_scan(tmp_path):
    simulate_curves(2, 0).write_csv(tmp_path / "sizes.csv")
    zoo.analyze("spheroids", tmp_path / "sizes.csv", tmp_path / "out", gates={"none": "value in ..0"})
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "No scan of" in page
    assert "<img" not in page
