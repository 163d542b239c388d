"""The profile, held to cp_measure, which computes CellProfiler's features."""

import re

import cp_measure
import numpy as np
import pytest
from cp_measure import bulk
from cp_measure.core.measurecolocalization import get_correlation_overlap
from polars.testing import assert_frame_equal
from scipy import ndimage
from skimage.segmentation import relabel_sequential, watershed

from scripts.benchmarks.fluorescence import draw_texture, list_objects
from zoo.processing.measurements import regions
from zoo.processing.measurements.profile import measure_profile


def draw_blobs(seed, shape, dtype=np.uint16):
    """Concave objects that touch each other and the edges, some with holes or in pieces, and two channels."""
    rng = np.random.default_rng(seed)
    height = np.log(draw_texture(rng, shape, 4, 1))
    seeds = np.zeros(shape, int)
    seeds.flat[rng.choice(seeds.size, 40)] = np.arange(1, 41)
    labels = watershed(-height, seeds, mask=height > -0.3, compactness=0.05) * (rng.random(shape) > 0.002)
    labels[labels == labels.max()] = labels[labels > 0].min()
    labels = relabel_sequential(labels * (np.bincount(labels.ravel())[labels] > 40))[0]
    channels = [draw_texture(rng, shape, sigma, 0.7) for sigma in (1, 2)]
    return labels, (np.iinfo(dtype).max * np.clip(np.array(channels) / 6 - 0.03, 0, 1)).astype(dtype)


def profile(labels, channels, **options):
    labels = labels.reshape(-1, *labels.shape[-2:])
    return measure_profile(labels, channels.reshape(-1, *labels.shape), list_objects(labels), **options)


def measure_as_cellprofiler(labels, first, second):
    """By our names. Those of a single channel are the first's."""
    cp_measure.set_accelerator(None)  # its other backend compiles for minutes
    core, pairs = bulk.get_core_measurements(), bulk.get_correlation_measurements()
    shape = core["sizeshape"](labels, None) | (core["feret"](labels, None) if labels.ndim == 2 else {})
    found = {f"AreaShape_{name}": values for name, values in shape.items()}
    found |= {f"{name}_c1": values for name, values in core["intensity"](labels, first).items()}
    found |= {f"Texture_{n.replace('_', '_c1_', 1)}": v for n, v in core["texture"](labels, first).items()}
    radial = core["radial_distribution"](labels, first)
    found |= {re.sub(r"(\dof4)", r"c1_\1", name): values for name, values in radial.items()}
    both = (first.astype(float), second.astype(float), labels)
    forwards, backwards = pairs["manders_fold"](*both).values()
    found |= {"Correlation_Manders_c1_c2": forwards, "Correlation_Manders_c2_c1": backwards}
    found["Correlation_Correlation_c1_c2"] = next(iter(pairs["pearson"](*both).values()))
    found["Correlation_Overlap_c1_c2"] = next(iter(get_correlation_overlap(*both).values()))
    return found | bulk.get_multimask_measurements()["neighbors"](labels, labels, "Adjacent")


@pytest.mark.parametrize(
    ("seed", "shape", "dtype"),
    [(0, (120, 150), np.uint16), (1, (150, 120), np.uint8), (2, (12, 40, 44), np.uint16)],
)
def test_every_feature_that_cellprofiler_has_agrees(seed, shape, dtype):
    labels, channels = draw_blobs(seed, shape, dtype)
    ours, theirs = profile(labels, channels, z_step_px=1), measure_as_cellprofiler(labels, *channels)
    only_ours = r"^id$|(?<!c1)_c2(?!_c1)" + ("|Radi" if len(shape) == 3 else "")
    compared = [name for name in ours.columns if not re.search(only_ours, name)]
    assert len(compared) > 100
    for name in compared:
        # cp_measure gives an empty shell a zero, and drops all directions of a texture that lacks one.
        is_known = np.isfinite(ours[name].to_numpy() + theirs[name])
        assert is_known.mean() > 0.5, name
        np.testing.assert_allclose(
            ours[name].filter(is_known), theirs[name][is_known], 1e-6, 1e-6, err_msg=name
        )


def test_windows_change_nothing(monkeypatch):
    labels, channels = draw_blobs(3, (300, 280))
    whole = profile(labels, channels)
    monkeypatch.setattr(regions, "_WINDOW_VOXELS", 1)
    monkeypatch.setattr(regions, "_LEAST_WINDOW_PX", 90)
    assert_frame_equal(profile(labels, channels), whole, abs_tol=1e-6)


def test_a_ball_is_round_however_far_apart_the_planes_are():
    z, y, x = np.ogrid[-24:25:3, -24:25, -24:25]
    distance = np.sqrt(z**2 + y**2 + x**2)
    labels, rim = (distance < 20).astype(int), (distance > 16).astype(np.uint8)
    (ball,) = profile(labels, rim, z_step_px=3).to_dicts()
    for name in ("MajorAxisLength", "MinorAxisLength", "EquivalentDiameter"):
        assert ball[f"AreaShape_{name}"] == pytest.approx(40, rel=0.03)
    assert ball["RadialDistribution_FracAtD_c1_4of4"] > 0.95
    (unknown,) = profile(labels, rim).to_dicts()
    assert (unknown["AreaShape_MajorAxisLength"], unknown["AreaShape_Volume"]) == (None, labels.sum())


def test_a_cameras_bit_depth_sets_the_textures_levels():
    labels, channels = draw_blobs(4, (60, 60), np.uint8)
    deep = np.rint(channels * (4095 / 255)).astype(np.uint16)
    textures = [
        table.select("^Texture.*$")
        for table in (profile(labels, channels), profile(labels, deep, bit_depth=12))
    ]
    assert_frame_equal(*textures)


def test_specks_and_empty_images_have_every_column_and_no_invented_value():
    labels, channels = ndimage.label(np.eye(9)[:, [0, 8, 4]])[0], np.zeros((2, 9, 3), np.uint8)
    specks, nothing = profile(labels, channels), profile(0 * labels, channels)
    assert (specks.height, nothing.height, nothing.schema) == (3, 0, specks.schema)
    for name in ("Texture_Contrast_c1_3_00_256", "Correlation_Correlation_c1_c2", "AreaShape_FormFactor"):
        assert specks[name].to_list() == [None] * 3
