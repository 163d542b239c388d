"""``predict`` keeps what says whose each row is."""

import numpy as np
import polars as pl

import zoo
from tests.tiny import track_table


def test_a_tables_keys_stand_beside_its_predictions(tmp_path):
    rng = np.random.default_rng(0)
    keys = {"File": ["a.tif", "b.tif"] * 3, "Well": ["01", "02"] * 3, "id": range(6), "dose": [0.5, 1.5] * 3}
    clashing = {"sample": list("uvwxyz"), "cell": ["HeLa"] * 6, "prediction": ["old"] * 6}
    values = {name: rng.normal(size=6) for name in [*zoo.load("qpm_net.mcf7").encoder.features, "unused"]}
    pl.DataFrame(keys | clashing | values).write_csv(
        path := tmp_path / "t.csv", separator=";", decimal_comma=True
    )
    found = zoo.predict("qpm_net.mcf7", path, output=tmp_path / "out").tables["predictions"]
    assert found.columns[:9] == [
        *("file", "Well", "id", "dose", "table_sample", "cell", "table_prediction", "table", "sample")
    ]
    assert found.row(3)[:3] == ("b.tif", "02", 3)
    assert found["table"].unique().to_list() == [str(path)]
    assert not {*values, "cell_prediction"} & {*found.columns}


def test_a_track_keeps_what_all_its_frames_share(tmp_path):
    tracks = track_table(4).with_columns(
        pl.lit(1.0).alias(name) for name in ("perimeter_um", "area_um2", "deformability")
    )
    tracks.with_columns(well="B" + pl.col("cell_id").cast(pl.String)).write_csv(path := tmp_path / "t.csv")
    found = zoo.predict("gru.hl60_sim", path, output=tmp_path / "out").tables["predictions"]
    assert found["well"].to_list() == ["B0", "B1", "B2", "B3"]
    assert found["file"][0] == str(path)
    assert "frame" not in found
