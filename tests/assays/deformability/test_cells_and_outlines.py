import numpy as np
import polars as pl
import pytest
import torch
from scipy.special import ellipe

import zoo
from zoo.assays.deformability.channel import find_walls
from zoo.assays.deformability.features import measure_tracks
from zoo.assays.deformability.simulator.tracks import simulate_tracks
from zoo.assays.deformability.tracking import find_flow_direction, link_tracks
from zoo.models.cnn_gru import Drawing
from zoo.processing.contours import RADII, draw_masks, measure

pytestmark = pytest.mark.slow

PUBLISHED = {  # mean and sd of the peaks in R1 and R3, and of the slopes in R2 and R3
    "hl60": [(1.363, 0.163), (1.265, 0.137), (-5.64e-3, 2.25e-3), (5.45e-3, 3.28e-3)],
    "hl60d": [(1.482, 0.172), (1.347, 0.138), (-7.35e-3, 2.65e-3), (7.26e-3, 2.98e-3)],
    "hl60n": [(1.371, 0.243), (1.306, 0.222), (-4.95e-3, 3.37e-3), (4.77e-3, 3.21e-3)],
}
FEATURES = ("ar_r1", "ar_r3", "r2_slope", "r3_slope")


def ellipses(along, across, rays):
    angles = np.linspace(0, 2 * np.pi, rays, endpoint=False)
    return 1 / np.hypot(np.cos(angles) / along[:, None], np.sin(angles) / across[:, None])


def test_any_ellipse_is_measured_and_drawn_as_geometry_says():
    along, across = np.random.default_rng(0).uniform(4, 9, (2, 50))
    shape, area = measure(ellipses(along, across, 64)), np.pi * along * across
    assert shape["area_um2"] == pytest.approx(area, rel=1e-3)
    assert shape["aspect_ratio"] == pytest.approx(along / across, rel=1e-3)
    assert shape["perimeter_um"] == pytest.approx(4 * along * ellipe(1 - (across / along) ** 2), rel=2e-3)
    radii = ellipses(along, across, 32)
    drawn = draw_masks(radii, 50, 25.0)
    assert drawn.sum(axis=(1, 2)) / 4 == pytest.approx(area, rel=0.015)
    both = Drawing(32, 50, 25.0)(torch.tensor(radii, dtype=torch.float32)).numpy()
    assert np.abs(both - drawn[:, None]).max() < 0.25


@pytest.mark.parametrize("label", PUBLISHED)
def test_simulated_cells_match_the_real_statistics(label):
    cells = measure_tracks(simulate_tracks(400, 0, [label]), [50, 50, 50])
    for name, (mean, sd) in zip(FEATURES, PUBLISHED[label], strict=True):
        assert cells[name].mean() == pytest.approx(mean, abs=0.4 * sd)
        assert cells[name].std() == pytest.approx(sd, rel=0.35)


def test_features_of_the_papers_tracks_are_the_papers(real_data):
    tracks = pl.read_csv(real_data / "deformability/hl60_tracks.csv").filter(label="hl60")
    cells = measure_tracks(
        tracks.with_columns(area_um2=1.0, perimeter_um=1.0, deformability=0.0), [50, 50, 50]
    )
    for name, (mean, sd) in zip(FEATURES, PUBLISHED["hl60"], strict=True):
        assert cells[name].mean() == pytest.approx(mean, abs=0.1 * sd)


@pytest.mark.parametrize("seed", range(6))
def test_any_flow_is_tracked_through_missed_frames(seed):
    rng, rows = np.random.default_rng(seed), []
    speed = rng.uniform(2, 14)
    for cell, start in enumerate(np.cumsum(rng.uniform(35, 90, 30)) / speed):
        x, y, radius, own = 0.0, rng.normal(0, 2), rng.normal(6.5, 0.6), rng.normal(1, 0.02)
        for frame in range(int(start), 10**4):
            if (x := x + speed * own * (1 + 0.35 * np.sin(x / 16))) > 220:
                break
            if rng.random() > 0.05:
                rows.append(
                    (
                        frame,
                        x + rng.normal(0, 0.1),
                        y + rng.normal(0, 0.1),
                        radius * rng.normal(1, 0.01),
                        cell,
                    )
                )
    frame, x, y, radius, truth = np.array(sorted(rows)).T.copy()
    frame = frame.astype(int)
    assert (find_flow_direction(frame, x, y, radius), find_flow_direction(frame, -x, y, radius)) == (1, -1)
    ids = link_tracks(frame, x, y, radius)
    assert len(set(zip(ids, truth, strict=True))) == len(set(ids)) == 30


def test_explain_finds_the_frames_and_the_side_of_a_planted_bulge(tmp_path):
    tracks = simulate_tracks(120, 0, ["hl60"]).with_columns(label=pl.col("cell_id") % 2)
    is_bulging = (pl.col("label") == 1) & pl.col("x_um").is_between(95, 135)
    tracks.with_columns(pl.col(RADII[6:11]) + 2.0 * is_bulging).write_csv(path := tmp_path / "outlines.csv")
    quick = {"data.path": path, "trainer.max_epochs": 10, "data.batch_size": 12, "data.points": 10}
    trained = zoo.train("cnn_gru", quick, tmp_path / "model")
    assert trained.metrics["balanced_accuracy"] > 0.9
    top = zoo.explain(trained.checkpoint, {"data.path": path, "samples": 8}, tmp_path / "why").summary.head(3)
    assert top["x_um"].is_between(95, 135).all()
    assert top["degrees_from_flow"].is_between(60, 120).all()


@pytest.mark.parametrize("model", ["gru", "cnn_gru", "morphology_cnn"])
def test_shipped_classifiers_beat_chance_on_new_simulated_runs(model, tmp_path):
    scores = zoo.evaluate(f"{model}.hl60_sim", {"data.simulated_cells": 400}, tmp_path).metrics
    assert scores["trained_on"] == 0
    assert scores["intervals"]["balanced_accuracy"][0] > 0.5


@pytest.mark.parametrize("seed", range(12))
def test_the_entrance_is_found_between_any_walls(seed):
    rng = np.random.default_rng(seed)
    start_um, axis_um, tilt = rng.uniform(5, 70), rng.uniform(18, 22), rng.uniform(-0.01, 0.01)
    y_um, x_um = (np.indices((80, 460)) + 0.5) / 2
    along = x_um - start_um
    in_cavity, in_reservoir = np.abs(along - 75) < 25, np.abs(along - 75) > 75
    widening = [in_cavity * 12, in_cavity * 6 * np.sin(np.pi * along / 50) ** 2][
        seed % 2
    ] + in_reservoir * 30 * (seed % 3 > 0)
    outside = np.abs(y_um - axis_um - tilt * x_um) - 11 - widening
    walls = np.exp(-((outside / 0.8) ** 2)) if seed % 4 < 2 else outside > 0
    found = find_walls((1 - 0.4 * walls + rng.normal(0, 0.003, walls.shape)).astype("f4"), 0.5, [50, 50, 50])
    assert found.start_um == pytest.approx(start_um, abs=1)
    assert found.axis_um + found.tilt * 110 == pytest.approx(axis_um + tilt * 110, abs=0.5)
