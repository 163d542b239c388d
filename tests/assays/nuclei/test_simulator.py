import numpy as np
import pytest

import zoo
from zoo.errors import UserError
from zoo.io.images import open_stacks, read_labels

SMALL = {"stacks": 1, "nuclei": 40, "frame_shape": [160, 200], "masks": True}


def test_the_truth_counts_the_nuclei_that_a_plane_cuts(tmp_path):
    (row,) = zoo.simulate("nuclei", tmp_path, z_step_um=13, **SMALL).tables["truth"].to_dicts()
    labels = read_labels(tmp_path / "masks" / "stack_001.tif")
    assert row["count"] == len(np.unique(labels)) - 1 < row["placed"]
    with open_stacks(tmp_path / row["file"]) as (stack,):
        pixels = stack.read()[0]
        assert (stack.calibration.x_um, stack.calibration.z_um) == pytest.approx((0.38, 13))
    assert pixels[labels > 0].mean() > 3 * pixels[labels == 0].mean()


def test_the_seed_decides_the_files(tmp_path):
    def content(name, seed):
        zoo.simulate("nuclei", tmp_path / name, seed=seed, **SMALL)
        return (tmp_path / name / "stacks" / "stack_001.tif").read_bytes()

    assert content("a", 1) == content("b", 1) != content("c", 2)


def test_more_nuclei_than_fit_are_refused(tmp_path):
    with pytest.raises(UserError, match="nuclei fit"):
        zoo.simulate("nuclei", tmp_path, nuclei=100, planes=1, frame_shape=[40, 40])
