import numpy as np
import pytest

from zoo.processing.borders import content_window


@pytest.mark.parametrize("seed", range(20))
def test_any_blank_border_is_found(seed):
    rng = np.random.default_rng(seed)
    image = rng.normal(100, 3, (*rng.integers(1, 4, seed % 3), 30, 40)).round()
    widths = [(0, 0)] * (image.ndim - 2) + rng.integers(0, 9, (2, 2)).tolist()
    padded = np.pad(image, widths, constant_values=rng.choice([0, 255, np.nan]))
    if seed % 2:
        padded = np.pad(padded, widths, constant_values=7)
    assert np.array_equal(padded[..., *content_window(padded)], image)


def test_a_clipped_background_is_no_border():
    y, x = np.mgrid[:50, :60]
    for image in (np.hypot(y - 20, x - 30) < 12, (abs(y - 20) < 5) & (abs(x - 30) < 5), y < 0):
        assert content_window(image.astype(np.uint8)) == (slice(0, 50), slice(0, 60))
