"""The default settings, with the shipped network."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile

import zoo
from zoo.errors import UserError
from zoo.io.images import read_labels

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("z_step_um", [4.25, 12.75])
def test_simulated_clumps_are_counted_the_same_at_any_turn(tmp_path, z_step_um):
    sizes = {"stacks": 1, "nuclei": 150, "frame_shape": [340, 380], "z_step_um": z_step_um}
    (truth,) = zoo.simulate("nuclei", tmp_path / "simulated", seed=5, **sizes).tables["truth"]["count"]
    stack = tmp_path / "simulated" / "stacks" / "stack_001.tif"
    tifffile.imwrite(turned := tmp_path / "turned.tif", np.rot90(tifffile.imread(stack), axes=(1, 2)))
    counts = [
        zoo.analyze("nuclei", path, tmp_path / "out").summary["count"].item() for path in (stack, turned)
    ]
    assert counts[0] == counts[1] == pytest.approx(truth, rel=0.1)


def test_a_stack_of_noise_has_no_nuclei(tmp_path):
    noise = np.random.default_rng(0).poisson(100, (5, 400, 400)).astype(np.uint16)
    tifffile.imwrite(path := tmp_path / "noise.tif", noise)
    assert zoo.analyze("nuclei", path, tmp_path / "out").summary["count"].to_list() == [0]


def test_a_misspelt_segmenter_is_refused(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", np.zeros((8, 8), np.uint8))
    with pytest.raises(UserError, match=r"Did you mean unet\.nuclei"):
        zoo.analyze("nuclei", path, tmp_path / "out", segmenter="unet.nucli")


@pytest.mark.skipif("CYTOZOO_DATA" not in os.environ, reason="CYTOZOO_DATA is not set")
def test_a_real_embryo_is_counted_from_every_third_plane(tmp_path):
    folder, name = Path(os.environ["CYTOZOO_DATA"], "nuclei", "embryo_stacks"), "train_Emb06_t451.tif"
    tifffile.imwrite(path := tmp_path / name, tifffile.imread(folder / "images" / name)[::3])
    truth = len(np.unique(read_labels(folder / "masks" / name))) - 1
    assert zoo.analyze("nuclei", path, tmp_path / "out").summary["count"].item() == pytest.approx(
        truth, rel=0.15
    )
