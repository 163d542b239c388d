"""The measurements of each channel, through the whole assay."""

import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tifffile
from polars.testing import assert_frame_equal

import zoo
from scripts.benchmarks.fluorescence import draw_nuclei, draw_spots, photograph

pytestmark = pytest.mark.slow
AMOUNTS = "^(ring_)?(net|integrated)_intensity_c.$"


@pytest.fixture
def analyze(tmp_path, monkeypatch):
    monkeypatch.setattr("zoo.workflows.batches.resume.QUICK_INPUTS", 100)

    def run(inputs, output="out", **settings):
        return zoo.analyze(
            "nuclei", inputs, tmp_path / output, **{"segmenter": "threshold", "channel": 1} | settings
        )

    return run


def save(path, channels):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, np.array(channels), imagej=True, metadata={"axes": "CYX"})
    return path


def test_channels_are_measured_alike_with_a_border_and_from_corrected_outlines(analyze, tmp_path):
    rng = np.random.default_rng(0)
    labels, depth = draw_nuclei(rng, side=3, pitch=5)
    spots = draw_spots(rng, labels, depth, 3, 1.2)[0]
    light = [900 * (labels > 0), np.where(labels, 600, 200 * (depth < 4)), 500 * spots]
    channels = [photograph(rng, 20 + one) for one in light]
    path = save(tmp_path / "a.tif", np.pad(channels, [(0, 0), (60, 5), (0, 50)]))
    result = analyze(path, profile=True)
    nuclei = result.tables["nuclei"]
    assert nuclei["integrated_intensity_c1"].to_numpy() == pytest.approx(
        900 * nuclei["area_px"].to_numpy(), rel=0.02
    )
    assert nuclei["nuclear_ratio_c2"].to_list() == pytest.approx([3] * 9, rel=0.03)
    assert nuclei.select("nuclear_ratio_c1", "^foci_c.$").rows() == [(None, 0, 0, 3)] * 9
    assert nuclei["AreaShape_Area"].to_list() == nuclei["area_px"].to_list()
    again = analyze(path, "again", profile=True, corrected=result.folder / "labels")
    assert_frame_equal(again.tables["nuclei"], nuclei)


def test_a_plates_shading_is_corrected_alike_when_a_run_is_resumed(analyze, tmp_path):
    rng, wells = np.random.default_rng(1), [f"A{column:02}" for column in range(1, 14)]
    y, x = np.mgrid[-1:1:160j, -1:1:160j]
    for name in [*wells, "other"]:
        labels = draw_nuclei(rng, radius=5, side=8)[0]
        light = 20 + 1000 * (labels > 0) * rng.lognormal(0, 0.05, 65)[labels]
        shaded = light * np.exp(-0.25 * (x**2 + y**2))
        save(tmp_path / "in" / f"{name}.tif", [photograph(rng, one, offset=500) for one in (light, shaded)])
    rows = [f"{well}.tif,first,{well}" for well in wells]
    (sheet := tmp_path / "sheet.csv").write_text(
        "\n".join(["file,plate,well", *rows, "other.tif,second,A01"])
    )

    few = analyze(sorted((tmp_path / "in").iterdir())[:3], samples=sheet)
    assert any("not corrected on the plate first" in note for note in few.notes)
    resumed = analyze(tmp_path / "in", samples=sheet)
    assert any("corrected for uneven illumination in channel 2" in note for note in resumed.notes)
    raw = analyze(tmp_path / "in", samples=sheet, correct_illumination=False).tables["nuclei"]
    nuclei = resumed.tables["nuclei"]
    for table, (low, high) in ((nuclei, (0, 0.02)), (raw, (0.08, 1))):
        ratio = table.filter(plate="first").select(pl.col("net_intensity_c2") / pl.col("net_intensity_c1"))
        assert low < ratio.std().item() / ratio.mean().item() < high
    assert_frame_equal(*(table.filter(plate="second").select(AMOUNTS) for table in (nuclei, raw)))
    assert_frame_equal(*(table.select("mean_intensity_c2", "net_intensity_c1") for table in (nuclei, raw)))


@pytest.mark.skipif("CYTOZOO_DATA" not in os.environ, reason="needs the public data")
def test_real_damage_foci_are_found_and_chromatin_has_none(analyze, tmp_path):
    folder = Path(os.environ["CYTOZOO_DATA"], "plates", "speckles")
    channels = [tifffile.imread(folder / f"1-162hr{name}2.tif") for name in ("hoe", "h2ax")]
    nuclei = analyze(save(tmp_path / "a.tif", channels), segmenter="unet.nuclei").tables["nuclei"]
    whole = nuclei.filter(~pl.col("touches_border"))
    assert whole["foci_c1"].mean() < 0.5
    assert whole["foci_c2"].is_between(12, 60).all()
