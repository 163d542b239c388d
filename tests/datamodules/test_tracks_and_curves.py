import numpy as np
import polars as pl
import pytest

from tests import tiny
from zoo.assays.deformability.simulator.tracks import simulate_tracks
from zoo.datamodules.curves import CurveData
from zoo.datamodules.tracks import TrackData
from zoo.errors import UserError


@pytest.fixture
def load(tmp_path):
    return lambda kind, table, **settings: kind(
        path=str(tiny.saved(table, tmp_path / "table.csv")), **settings
    )


def test_resampling_hides_speed_and_padding_shows_it(load):
    table = pl.concat(
        pl.DataFrame(
            {
                "cell_id": cell,
                "label": "ab"[cell],
                "x_um": (x := np.arange(-40.0, 180, step)),
                "aspect_ratio": 1 + x / 500,
            }
        )
        for cell, step in enumerate((5, 8))
    )
    assert np.allclose(*load(TrackData, table).encoded, atol=1e-6)
    assert not np.allclose(*load(TrackData, table, resample=False, points=50).encoded, atol=0.5)


def test_cell_ids_may_restart_in_each_run_and_rows_may_be_in_any_order(load):
    table = tiny.track_table()
    restarted = table.with_columns(pl.col("cell_id") // 8).sort("frame", descending=True, maintain_order=True)
    assert set(load(TrackData, restarted).samples.fingerprints()) == set(
        load(TrackData, table).samples.fingerprints()
    )
    with pytest.raises(UserError, match="holds several tracks"):
        _ = load(TrackData, restarted.drop("run")).samples


def test_a_missed_scan_is_bridged_without_the_later_ones(load):
    table = tiny.curve_table().with_columns(
        pl.when(pl.col("hours") == 24).then(0).otherwise("area_um2").alias("area_um2")
    )
    doubled = table.with_columns(pl.col("area_um2") * (1 + (pl.col("hours") > 24)))
    plain = load(CurveData, table)
    encoded, targets = plain.encoded, plain.targets
    other = load(CurveData, doubled)
    assert np.isfinite(encoded).all()
    assert np.array_equal(encoded, other.encoded)
    assert np.allclose(2 * targets, other.targets)


def test_simulated_cells_deform_as_the_real_ones_do():
    tracks = simulate_tracks(400, seed=0)
    peak = {
        name: pl.col("aspect_ratio").filter(pl.col("x_um").is_between(*zone)).max()
        for name, zone in (("r1", (0, 50)), ("r3", (100, 150)))
    }
    means = tracks.group_by("label", "cell_id").agg(**peak).group_by("label").mean().sort("label")
    assert np.allclose(means.select("r1", "r3"), [[1.363, 1.265], [1.482, 1.347]], atol=0.07)
