"""Two 12-bit pixels in three bytes."""

import numpy as np

from zoo.compiled import compiled


@compiled()
def unpack_12(data: np.ndarray, low_half_first: bool) -> np.ndarray:
    """The outer bytes are the first pixel's low and the second's high one. They share the middle byte."""
    pixels = np.empty(len(data) // 3 * 2, np.uint16)
    first_shift, second_shift = (0, 4) if low_half_first else (4, 0)
    for pair in range(len(data) // 3):
        middle = data[3 * pair + 1]
        pixels[2 * pair] = data[3 * pair] | (middle >> first_shift & 15) << 8
        pixels[2 * pair + 1] = data[3 * pair + 2] << 4 | middle >> second_shift & 15
    return pixels
