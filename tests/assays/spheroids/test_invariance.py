"""The answer does not hang on what carries no meaning."""

import cv2
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import zoo
from tests.spheroids import well
from zoo.assays.spheroids import report
from zoo.assays.spheroids.simulator import SpheroidSimulation, simulate_plate

pytestmark = pytest.mark.slow

ANSWERS = ("wells", "forecast", "effects", "treatments", "dose_response")
RENAMED = {"well": "Well ID", "hours": "Time (h)", "area_um2": "Area (µm²)", "operator": "aardvark"}
RENAMED |= {"treatment": "Compound", "dose_uM": "Concentration (µM)"}


@pytest.fixture(autouse=True)
def without_figures(monkeypatch):
    monkeypatch.setattr(report, "sections", lambda *given: [])


def scramble(table, rng):
    return table[rng.permutation(len(table)), rng.permutation(table.columns).tolist()].rename(
        RENAMED, strict=False
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_names_and_order_of_files_columns_and_rows_change_nothing(tmp_path, seed):
    rng, plate = np.random.default_rng(seed), simulate_plate(SpheroidSimulation(seed=seed, step_hours=24))
    is_dissolved = pl.col("well").is_in(["D5", "D6"]) & (pl.col("hours") > 100)
    sizes = plate["truth"].select("well", "hours", pl.col("area_um2") * ~is_dissolved, operator=pl.lit("Ann"))
    sizes.write_csv(tmp_path / "sizes.csv")
    plate["plate_map"].write_csv(tmp_path / "map.csv")
    parts = [tmp_path / f"{name}.csv" for name in rng.permutation(["control", "Day 3", "z"])]
    for path, part in zip(parts, scramble(sizes, rng).iter_slices(len(sizes) // 3), strict=True):
        scramble(part, rng).write_csv(path)
    scramble(plate["plate_map"], rng).write_csv(tmp_path / "other.csv")

    plain, scrambled = (
        zoo.analyze(
            "spheroids",
            files,
            tmp_path / f"{name}_out",
            plate_map=tmp_path / f"{name}.csv",
            treated_at_hours=48,
            workers=1,
        ).tables
        for files, name in ((tmp_path / "sizes.csv", "map"), (parts, "other"))
    )
    assert plain["dose_response"]["ic50"][0] == pytest.approx(3, rel=0.4)
    for name in ANSWERS:
        assert_frame_equal(plain[name], scrambled[name])


@pytest.mark.parametrize("seed", range(2))
def test_a_pictures_name_offset_gain_border_and_mirroring_change_no_size(tmp_path, seed):
    rng = np.random.default_rng(seed)
    radius = rng.uniform(40, 70)
    picture = well([(*rng.normal((200, 150), 10), radius)], seed).astype(np.uint16)
    views = [
        picture,
        picture,
        picture + 700,
        picture * 37,
        picture[:, ::-1],
        picture[::-1],
        np.pad(picture, 12),
    ]
    for number, view in enumerate(views, 1):
        cv2.imwrite(str(tmp_path / f"{rng.integers(1000)}_A{number}_1_00d00h00m.png"), view)
    areas = zoo.analyze("spheroids", tmp_path, tmp_path / "out", workers=1).tables["sizes"]["area_px"]
    assert areas[1] == areas[0] == pytest.approx(np.pi * radius**2, rel=0.04)
    assert areas.to_list() == pytest.approx([areas[0]] * len(views), rel=0.02)
