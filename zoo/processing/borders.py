"""Finds the blank border that padding, registration or an export leaves around an image."""

import numpy as np

Window = tuple[slice, slice]

_MOST_BORDERS = 3  # such as a white frame around black padding


def content_window(image: np.ndarray) -> Window:
    """The rows and columns of a (..., Y, X) image that lie inside any constant or NaN border.

    A border ends abruptly, along most of its length. So a background that is clipped to zero is none.
    """
    top, left = 0, 0
    for _ in range(_MOST_BORDERS):
        rows, columns = _find_inner_window(image)
        inner = image[..., rows, columns]
        if inner.shape == image.shape:
            break
        image, top, left = inner, top + rows.start, left + columns.start
    return slice(top, top + image.shape[-2]), slice(left, left + image.shape[-1])


def _find_inner_window(image: np.ndarray) -> Window:
    height, width = image.shape[-2:]
    whole = slice(0, height), slice(0, width)
    if not image.size:
        return whole
    depths = [_count_blank_lines(side) for side in _sides(image)]
    above, below, before, after = depths
    inner = image[..., above : height - below, before : width - after]
    if not any(depths) or not inner.size or _equals(inner, inner.flat[0]).all():
        return whole
    above, below, before, after = (
        depth if _equals(inside[0], side.flat[0]).mean() < 0.5 else 0
        for depth, side, inside in zip(depths, _sides(image), _sides(inner), strict=True)
    )
    return slice(above, height - below), slice(before, width - after)


def _sides(image: np.ndarray) -> list[np.ndarray]:
    """Views whose first axis runs inwards from the top, bottom, left and right."""
    rows, columns = np.moveaxis(image, -2, 0), np.moveaxis(image, -1, 0)
    return [rows, rows[::-1], columns, columns[::-1]]


def _count_blank_lines(lines: np.ndarray) -> int:
    blank = lines.flat[0]
    return next((depth for depth, line in enumerate(lines) if not _equals(line, blank).all()), len(lines))


def _equals(values: np.ndarray, blank: float) -> np.ndarray:
    return np.isnan(values) if np.isnan(blank) else values == blank
