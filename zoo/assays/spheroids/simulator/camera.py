"""What a camera and its software do to a simulated picture."""

import cv2
import numpy as np
from numpy.random import Generator

from zoo.assays.spheroids.simulator.clutter import print_scale_bar
from zoo.assays.spheroids.simulator.textures import blur_fast
from zoo.processing.random_fields import log_uniform

_LETTERS = list("ABCDEFGH0123456789 dhum:_x")


def simulate_camera(rng: Generator, picture: np.ndarray) -> np.ndarray:
    """A picture from 0 to 1 with gamma and noise, and now and then sharpened, lettered or compressed."""
    picture = picture.clip(0, 1).astype(np.float32) ** log_uniform(rng, 0.7, 1.4)
    noise = rng.standard_normal(picture.shape, np.float32)
    picture += log_uniform(rng, 0.001, 0.025) * (blur_fast(noise, 0.7) if rng.random() < 0.4 else noise)
    if rng.random() < 0.1:
        picture += rng.uniform(0.3, 1.2) * (picture - blur_fast(picture, rng.uniform(0.7, 2)))
    picture = picture.clip(0, 1)
    if rng.random() < 0.1:
        print_scale_bar(picture, rng)
    grey = (255 * picture).round().astype(np.uint8)
    if rng.random() < 0.08:
        _print_text(rng, grey)
    if rng.random() < 0.25:
        packed = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))])[1]
        grey = np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE))
    return grey / np.float32(255)


def _print_text(rng: Generator, grey: np.ndarray) -> None:
    height, width = grey.shape
    text = "".join(rng.choice(_LETTERS, rng.integers(2, 14)))
    place = int(width * rng.uniform(0, 0.6)), int(height * rng.choice([0.08, 0.14, 0.97]))
    size, shade = height / rng.uniform(300, 800), 255 * int(rng.integers(2))
    cv2.putText(grey, text, place, cv2.FONT_HERSHEY_SIMPLEX, size, shade, 1, cv2.LINE_AA)
