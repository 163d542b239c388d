"""The local background of a fluorescence image: what would show at a place if no cell were there."""

from dataclasses import dataclass

import cv2
import numpy as np

_TILES = 8  # along each side
_TILE_QUANTILE = 0.2
# In diameters of a nucleus:
_BLOCK, _SMOOTHING, _WIDEST_CELL = 0.4, 1.5, 6
_LEAST_BLOCK_PX = 4


@dataclass(frozen=True)
class Background:
    """The background of a (Z, Y, X) stack, in blocks."""

    blocks: np.ndarray
    shape: tuple[int, ...]

    def at(self, index: np.ndarray) -> np.ndarray:
        """The background of pixels, by their place in the flattened stack."""
        _, height, width = self.shape
        _, rows, columns = self.blocks.shape
        line = index // width
        row = (np.arange(len(self.blocks) * height) * rows // height)[line]
        return self.blocks.take(row * columns + (np.arange(width) * columns // width)[index - line * width])


def estimate_background(stack: np.ndarray, is_nucleus: np.ndarray, diameter_px: float) -> Background:
    """The level of the gaps between cells, plane by plane.

    A quadratic surface is laid under the whole plane, and so passes beneath a confluent patch. Where
    nuclei are sparse, a morphological opening adds what is too wide to be a cell.

    Args:
        stack: (Z, Y, X) float32, with NaN where there is no image.
        is_nucleus: A mask of the same shape.
        diameter_px: That of a typical nucleus.
    """
    block = max(_LEAST_BLOCK_PX, round(_BLOCK * diameter_px))
    size = [max(1, side // block) for side in stack.shape[:0:-1]]
    planes = [
        _estimate_plane(
            cv2.resize(plane, size, interpolation=cv2.INTER_AREA),
            cv2.resize(mask.view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_LINEAR) > 0,
            diameter_px / block,
            _estimate_noise(plane, block) / block,
        )
        for plane, mask in zip(stack, is_nucleus, strict=True)
    ]
    return Background(np.stack(planes), stack.shape)


def _estimate_plane(blocks: np.ndarray, is_nucleus: np.ndarray, diameter: float, noise: float) -> np.ndarray:
    is_usable = np.isfinite(blocks) & ~is_nucleus
    if not is_usable.any():
        return np.full_like(blocks, np.nan)
    surface = _fit_lower_surface(np.where(is_usable, blocks, np.inf))
    excess = np.where(is_usable, blocks - surface, np.inf).astype(np.float32)
    cell = _square(_WIDEST_CELL * diameter)
    is_crowded = cv2.blur(cv2.dilate(is_nucleus.astype(np.float32), _square(diameter)), cell.shape) > 0.5
    floor = np.where(is_crowded, 0, cv2.morphologyEx(excess, cv2.MORPH_OPEN, cell))
    with np.errstate(invalid="ignore"):
        height = np.where(is_usable, excess - floor, np.inf)
        # The floor runs along the noise's minima. The mean of the blocks near it has no such bias.
        is_clear = height <= max(6 * noise, height.min())
    total, weight = (
        cv2.GaussianBlur(image, (0, 0), max(1.0, _SMOOTHING * diameter))
        for image in (np.where(is_clear, excess, 0), is_clear.astype(np.float32))
    )
    return surface + total / np.maximum(weight, 1e-3)


def _fit_lower_surface(blocks: np.ndarray) -> np.ndarray:
    """A quadratic through the darkest block of each tile, by iteratively reweighted least squares."""
    rows, columns = (-(-side // _TILES) for side in blocks.shape)
    padded = np.full((_TILES * rows, _TILES * columns), np.inf)
    padded[: blocks.shape[0], : blocks.shape[1]] = blocks
    tiles = padded.reshape(_TILES, rows, _TILES, columns).swapaxes(1, 2).reshape(_TILES**2, -1)
    (shown,) = np.nonzero(np.isfinite(tiles.min(axis=1)))
    darkest = tiles[shown].argmin(axis=1)
    row, column = shown // _TILES * rows + darkest // columns, shown % _TILES * columns + darkest % columns
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in blocks.shape), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y][: 6 if len(shown) >= 24 else 1])
    design, lowest = terms[:, row, column], padded[row, column].min()
    values = padded[row, column] - lowest
    # First a plane by quantile regression. Then only the blocks close to it bend it, or it would arch up
    # into a colony whose gaps all lie at the frame's edge.
    errors = values
    for count, power in [(3, 1)] * 8 + [(6, 2)] * 12:
        least = max(np.sort(np.abs(errors))[len(errors) // 4], 1e-4 * values.max()) or 1
        weights = np.abs(_TILE_QUANTILE - (errors < 0)) / np.maximum(np.abs(errors) / least, 1) ** power
        weighted = design[:count] * weights
        fit = np.linalg.lstsq(weighted @ design[:count].T, weighted @ values)[0]
        errors = values - fit @ design[:count]
    return lowest + np.tensordot(fit, terms, 1)


def _estimate_noise(plane: np.ndarray, stride: int) -> float:
    """A pixel's standard deviation, from the median step between neighbours."""
    steps = np.abs(plane[::stride, 1::stride] - plane[::stride, :-1:stride])
    steps = steps[np.isfinite(steps)]
    return 1.05 * float(np.median(steps)) if len(steps) else 0.0


def _square(side: float) -> np.ndarray:
    return np.ones((2 * round(side / 2) + 1,) * 2, np.uint8)
