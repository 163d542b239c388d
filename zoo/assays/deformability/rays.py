"""Sub-pixel contours by ray casting: each cell as a star-convex polygon about its centroid."""

import numpy as np

from zoo.compiled import compiled

RAYS = 64
STEP_PX = 0.5
PROFILE_PX = 3
BIAS_SD_PX = 0.1
NEIGHBOURS = 3
OPEN_CONTRAST = 0.1  # of the outline's median contrast; the faintest arc of a real cell has 0.2 or more
PLANE, Y, X, TOP, LEFT, BOTTOM, RIGHT, TOUCHES, CONTRAST, IS_OPEN, EDGE_WIDTH = range(11)
_ALONG = np.cos(4 * np.pi * np.arange(RAYS) / RAYS, dtype=np.float32)


def cast_rays(labels: np.ndarray, inside: np.ndarray, pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each label in these (N, Y, X) planes, a row of the columns above, and one of radii.

    ``inside`` is 0 on the outlines. Rays turn from the picture's right towards its bottom.
    """
    cells = np.zeros((labels.max(), EDGE_WIDTH + 1))
    radii = np.zeros((len(cells), RAYS), np.float32)
    profiles = np.zeros((len(cells), RAYS // 2, 2 * PROFILE_PX + 1), np.float32)
    _measure_regions(labels, cells, np.zeros(len(cells)))
    _fill_radii(labels, inside, pictures, cells, radii, profiles)
    usual = profiles.mean(axis=1, keepdims=True)
    cells[:, CONTRAST] = np.ptp(usual[:, 0], axis=1)
    cells[:, EDGE_WIDTH] = cells[:, CONTRAST] / np.abs(np.diff(usual[:, 0])).max(axis=1).clip(min=1e-30)
    cells[:, IS_OPEN] = _find_open_outlines(profiles) & (cells[:, TOUCHES] == 0)
    stretch = _estimate_bias(profiles - usual, np.gradient(usual[:, 0], axis=1)) * (cells[:, TOUCHES] == 0)
    return cells, radii * (1 + (stretch / radii.mean(axis=1))[:, None].astype(np.float32) * _ALONG)


def _find_open_outlines(profiles: np.ndarray) -> np.ndarray:
    """Those with an arc through blank channel, as where the network closes a crescent's mouth."""
    contrast = np.abs(profiles).max(axis=2)
    arcs = np.max([np.roll(contrast, shift, axis=1) for shift in range(NEIGHBOURS)], axis=0)
    return arcs.min(axis=1) < OPEN_CONTRAST * np.median(contrast, axis=1)


def _estimate_bias(deviations: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """How much further out the image's edge lies along the flow than the contour, in pixels.

    A network is biased towards the shapes that it was trained on. A true contour has the same intensity
    profile all the way round, so the bias is the second harmonic of that profile's least-squares shifts.
    """
    norms = np.square(slope).sum(axis=1, keepdims=True).clip(min=1e-30)
    shifts = -np.einsum("nrk,nk->nr", deviations, slope) / norms
    wave = _ALONG[::2]
    stretch = shifts @ wave / (wave @ wave)
    # Noise and texture shift profiles too, and neighbours alike, so the estimate is shrunk by its variance.
    scatter = NEIGHBOURS * (shifts - stretch[:, None] * wave).var(axis=1) / (wave @ wave)
    return (stretch * BIAS_SD_PX**2 / (BIAS_SD_PX**2 + scatter)).clip(-3 * BIAS_SD_PX, 3 * BIAS_SD_PX)


@compiled()
def _fill_radii(
    labels: np.ndarray,
    inside: np.ndarray,
    pictures: np.ndarray,
    cells: np.ndarray,
    radii: np.ndarray,
    profiles: np.ndarray,
) -> None:
    """Fills the radii, and the intensity profile across the contour along every second ray."""
    for at, cell in enumerate(cells):
        plane, y, x = int(cell[PLANE]), cell[Y], cell[X]
        own, edges, picture = labels[plane], inside[plane], pictures[plane]
        high, wide = max(y - cell[TOP], cell[BOTTOM] - y) + 1, max(x - cell[LEFT], cell[RIGHT] - x) + 1
        for ray in range(RAYS):
            down, right = np.sin(2 * np.pi * ray / RAYS), np.cos(2 * np.pi * ray / RAYS)
            # From outside inwards, so that a hole in the mask is passed over.
            reach = min(high / max(abs(down), 1e-6), wide / max(abs(right), 1e-6))
            outer = inner = -1.0
            while reach > 0 and inner <= 0:
                reach -= STEP_PX
                outer, inner = inner, _sample_label(edges, own, at + 1, y + reach * down, x + reach * right)
            radii[at, ray] = max(reach + STEP_PX * inner / (inner - outer), 0.1) if inner > 0 else 0.1
            for step in range(0 if ray % 2 else profiles.shape[2]):
                reach = radii[at, ray] + step - PROFILE_PX
                profiles[at, ray // 2, step] = _sample_image(picture, y + reach * down, x + reach * right)


@compiled()
def _measure_regions(labels: np.ndarray, cells: np.ndarray, areas: np.ndarray) -> None:
    planes, height, width = labels.shape
    for plane in range(planes):
        for y in range(height):
            for x in range(width):
                at = labels[plane, y, x] - 1
                if at < 0 or (areas[at] and cells[at, PLANE] != plane):
                    continue
                cell = cells[at]
                if not areas[at]:
                    cell[PLANE], cell[TOP], cell[LEFT] = plane, y, x
                areas[at] += 1
                cell[Y] += (y - cell[Y]) / areas[at]
                cell[X] += (x - cell[X]) / areas[at]
                cell[LEFT], cell[RIGHT], cell[BOTTOM] = min(cell[LEFT], x), max(cell[RIGHT], x), y
                below = labels[plane, min(y + 2, height - 1), x]
                beside = labels[plane, y, min(x + 2, width - 1)]
                for other in (below - 1, beside - 1):
                    if other >= 0 and other != at:
                        cell[TOUCHES] = cells[other, TOUCHES] = 1


@compiled(inline="always")
def _sample_label(inside: np.ndarray, labels: np.ndarray, label: int, y: float, x: float) -> float:
    """``inside``, interpolated bilinearly. Other cells and whatever is beyond the plane count as outside."""
    top, left, total = int(np.floor(y)), int(np.floor(x)), 0.0
    for row in (top, top + 1):
        for column in (left, left + 1):
            value = -1.0
            if 0 <= row < inside.shape[0] and 0 <= column < inside.shape[1]:
                value = inside[row, column] if labels[row, column] == label else -abs(inside[row, column])
            total += value * (1 - abs(y - row)) * (1 - abs(x - column))
    return total


@compiled(inline="always")
def _sample_image(picture: np.ndarray, y: float, x: float) -> float:
    y, x = min(max(y, 0), picture.shape[0] - 1.001), min(max(x, 0), picture.shape[1] - 1.001)
    top, left = int(y), int(x)
    upper = picture[top, left] + (x - left) * (picture[top, left + 1] - picture[top, left])
    lower = picture[top + 1, left] + (x - left) * (picture[top + 1, left + 1] - picture[top + 1, left])
    return upper + (y - top) * (lower - upper)
