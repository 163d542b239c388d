"""Simulated cells: packed into tissue, or lying loose."""

import cv2
import numpy as np
from numpy.random import Generator

from zoo.assays.spheroids.simulator.appearance import mottle, sigmoid, to_polar
from zoo.processing.random_fields import blur, log_uniform


def blur_fast(plane: np.ndarray, sigma_px: float) -> np.ndarray:
    """A Gaussian blur. A wide one is worked out on a smaller copy."""
    if sigma_px < 4:
        return blur(plane, max(sigma_px, 0.1))
    shrunk = [max(2, round(side * 2 / sigma_px)) for side in plane.shape[::-1]]
    small = blur(cv2.resize(plane, shrunk, interpolation=cv2.INTER_AREA), 2)
    return cv2.resize(small, plane.shape[::-1], interpolation=cv2.INTER_CUBIC)


def emboss(plane: np.ndarray, heading: float) -> np.ndarray:
    """The directional derivative: the relief that oblique light gives."""
    down, across = (cv2.Sobel(plane, cv2.CV_32F, *order) / 8 for order in ((0, 1), (1, 0)))
    return float(np.sin(heading)) * down + float(np.cos(heading)) * across


def draw_packed_cells(rng: Generator, shape: tuple[int, ...], cell_px: float) -> np.ndarray:
    """A Voronoi tessellation of cells of this radius, with dark walls; standardised."""
    if cell_px < 1.3:
        return max(cell_px / 1.3, 0.3) * mottle(rng, shape, 1.5 * cell_px)
    is_gap = rng.random(shape, np.float32) > 1 / (np.pi * cell_px**2)
    is_gap.flat[0] = False
    distance, cells = cv2.distanceTransformWithLabels(is_gap.view(np.uint8), cv2.DIST_L2, 3)
    walls = cv2.morphologyEx(cells.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)) > 0
    domes = (distance / cell_px).clip(max=1.5) ** 2
    of_walls, of_domes, of_shades, of_relief, of_grain = rng.random(5).tolist()
    texture = 2 * of_walls * walls.astype(np.float32) + of_domes * domes
    texture += 0.7 * of_shades * rng.standard_normal(cells.max() + 1, np.float32)[cells]
    texture += of_relief * cell_px * emboss(domes, rng.uniform(0, 2 * np.pi))
    texture = blur_fast(texture + 0.6 * of_grain * mottle(rng, shape, cell_px / 2), 0.6)
    return (texture - texture.mean()) / (texture.std() + 1e-6)


def scatter_cells(rng: Generator, crowding: np.ndarray, cell_px: float) -> np.ndarray:
    """The optical density of loose cells, of which ``crowding`` layers lie on each pixel."""
    density = np.zeros(crowding.shape, np.float32)
    middle, heading, relief = rng.uniform(-0.7, 0.9), rng.uniform(0, 2 * np.pi), rng.uniform(-0.5, 1)
    for radius in (max(0.6, cell_px * rng.uniform(0.4, 0.8)), max(0.8, cell_px)):
        reach = int(radius + 2)
        distance, _ = to_polar((2 * reach + 1,) * 2, reach, reach)
        disc = sigmoid(radius - distance)
        cell = disc * (1 + (middle - 1) * sigmoid(0.62 * radius - distance) * (radius > 1.2))
        cell += max(relief, 0) * emboss(disc, heading)
        draws = rng.random(crowding.shape, np.float32)
        chance = crowding / (2 * np.pi * radius**2)
        seeds = (draws < chance) * (0.5 + draws / (chance + 1e-9))
        density += cv2.filter2D(seeds.astype(np.float32), -1, cell.astype(np.float32))
    return log_uniform(rng, 0.2, 0.8) * np.tanh(density / 2) * 2


def cut_texture(rng: Generator, tissue: np.ndarray, shape: tuple[int, ...], zoom: float) -> np.ndarray:
    """A patch of real tissue, turned, enlarged, and mirrored until it fills the plane."""
    matrix = cv2.getRotationMatrix2D(rng.uniform(0, len(tissue), 2).tolist(), rng.uniform(0, 360), zoom)
    return cv2.warpAffine(tissue, matrix, shape[::-1], borderMode=cv2.BORDER_REFLECT)
