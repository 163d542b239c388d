"""Two 12-bit pixels in three bytes."""

import numpy as np

from zoo.compiled import compiled


@compiled()
def unpack_12(data: np.ndarray, low_half_first: bool, is_reversed: bool) -> np.ndarray:
    """The outer bytes are the first pixel's low and the second's high one. They share the middle byte.

    Args:
        data: The bytes.
        low_half_first: The middle byte's low half is the first pixel's.
        is_reversed: The outer bytes are swapped, as by Chronos firmware up to 0.3.0.
    """
    pixels = np.empty(len(data) // 3 * 2, np.uint16)
    first_shift, second_shift = (0, 4) if low_half_first else (4, 0)
    for pair in range(len(data) // 3):
        low, middle, high = data[3 * pair], data[3 * pair + 1], data[3 * pair + 2]
        if is_reversed:
            low, high = high, low
        pixels[2 * pair] = low | (middle >> first_shift & 15) << 8
        pixels[2 * pair + 1] = high << 4 | middle >> second_shift & 15
    return pixels
