"""An assay's result is the same wherever in 16 bits a camera puts its values."""

import numpy as np
import pytest
import tifffile

import zoo
from tests.channel import PIXEL_UM, Ellipse, film

pytestmark = pytest.mark.slow

Y, X = np.indices((160, 160))
NOISE = np.random.default_rng(0).normal(0, 15, Y.shape)


def disc(radius):
    return (1 - np.tanh(np.hypot(Y - 80, X - 80) - radius)) / 2


def hologram():
    phase = 2 * np.sqrt(np.clip(1 - np.hypot(Y - 80, X - 80) ** 2 / 30**2, 0, 1))
    return 2000 + 1500 * np.cos(1.5 * X + 1.3 * Y + phase) + NOISE


ASSAYS = {
    "nuclei": (lambda: 200 + 3000 * disc(12) + NOISE, {}, "nuclei"),
    "spheroids": (lambda: 3000 - 2000 * disc(35) + NOISE, {"pattern": "{well}"}, "sizes"),
    "holography": (hologram, {"wavelength_nm": 532}, "views"),
    "deformability": (lambda: film([Ellipse(2)], 24), {}, "tracks"),
}


@pytest.mark.parametrize("assay", ASSAYS)
def test_twelve_bits_at_either_end(assay, tmp_path):
    draw, settings, table = ASSAYS[assay]
    pixels = draw().astype(np.uint16)
    (folder := tmp_path / "Zellé 1, [a]").mkdir()
    tifffile.imwrite(folder / "low.tif", pixels)
    tifffile.imwrite(folder / "high.TIF", pixels << 4, byteorder=">")
    result = zoo.analyze(assay, folder, tmp_path / "out", pixel_size_um=PIXEL_UM, workers=1, **settings)
    low, high = (rows["area_um2"].to_list() for rows in result.tables[table].partition_by("file"))
    assert min(low) > 0
    assert high == pytest.approx(low, rel=1e-3)
