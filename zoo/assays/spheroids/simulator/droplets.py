"""Simulated transmitted-light pictures of many organoids in gel, with ground-truth instance masks."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from zoo.assays.spheroids.simulator import clutter
from zoo.assays.spheroids.simulator.appearance import (
    ANGLES,
    WellStyle,
    draw_harmonics,
    look_up,
    mottle,
    sigmoid,
    to_polar,
    to_unit_vector,
)
from zoo.assays.spheroids.simulator.camera import simulate_camera
from zoo.assays.spheroids.simulator.textures import (
    blur_fast,
    draw_packed_cells,
    emboss,
    scatter_cells,
)
from zoo.processing.random_fields import log_uniform

CYSTIC, THICK_WALLED, DENSE, BUDDING = range(4)
PHASE_CONTRAST_SHARE = 0.3
_MOST_ORGANOIDS = 110


@dataclass(frozen=True)
class Culture:
    """What the organoids of one picture share."""

    radius_px: float
    kinds: np.ndarray
    """The chance of each."""
    contrast: float
    wall_px: float
    irregularity: float
    defocus_px: float
    glow: float
    """The bright fringe of phase contrast."""
    relief: float
    heading: float

    @classmethod
    def random(cls, rng: Generator) -> "Culture":
        radius = log_uniform(rng, 8, 26)
        return cls(
            radius_px=radius,
            kinds=rng.dirichlet([9, 2.5, 0.6, 0.15] if rng.random() < 0.6 else [0.6, 0.7, 0.8, 0.4]),
            contrast=log_uniform(rng, 0.55, 1.5),
            wall_px=log_uniform(rng, 0.9, 2.4) * (radius / 13) ** 0.5,
            irregularity=log_uniform(rng, 0.008, 0.06),
            defocus_px=radius * log_uniform(rng, 0.07, 0.35),
            glow=log_uniform(rng, 0.3, 1.3) if rng.random() < 0.25 else rng.uniform(0, 0.25),
            relief=log_uniform(rng, 0.1, 0.7) * (rng.random() < 0.45),
            heading=rng.uniform(0, 2 * np.pi),
        )


def draw_droplet(rng: Generator, side_px: int = 384) -> tuple[np.ndarray, np.ndarray]:
    """A picture from 0 to 1 of organoids, and their labels.

    Where organoids overlap, the smaller is on top. Specks, single cells, bubbles and organoids that are far
    out of focus have no label.

    Args:
        rng: The source of all that varies.
        side_px: The picture's height and width.
    """
    shape, culture = (side_px, side_px), Culture.random(rng)
    density, labels = draw_debris(rng, culture, shape), np.zeros(shape, np.int32)
    for number, (y, x, radius) in enumerate(_place_organoids(rng, culture, side_px), 1):
        defocus = 0.4 + abs(rng.normal(0, culture.defocus_px)) * (0.3 if rng.random() < 0.35 else 1)
        reach = int(2 * radius + 2.5 * defocus + 3)
        window = np.s_[max(int(y) - reach, 0) : int(y) + reach, max(int(x) - reach, 0) : int(x) + reach]
        middle = (y - window[0].start, x - window[1].start)
        own, inside = draw_organoid(rng, culture, density[window].shape, middle, radius)
        density[window] += blur_fast(own, defocus)
        sharp_enough = min(0.045 * culture.radius_px + 0.1 * radius, 0.24 * culture.radius_px) + 0.3
        if defocus < sharp_enough and radius > max(0.33 * culture.radius_px, 3.5):
            labels[window][inside] = number
    if rng.random() < PHASE_CONTRAST_SHARE:
        density = _show_in_phase_contrast(rng, culture, density)
    picture = draw_light(rng, shape) * np.exp(-density.clip(-1.2))
    for draw_obstacle, chance in ((_draw_well_wall, 0.25), (_draw_large_bubble, 0.2)):
        if rng.random() < chance:
            shade, hidden = draw_obstacle(rng, shape)
            picture = np.exp(-shade) * (picture + hidden * (np.median(picture[::8, ::8]) - picture))
            labels[hidden > 0.5] = 0
    picture = (picture + rng.uniform(0, 0.2)) / np.quantile(picture[::8, ::8], 0.995)
    picture = blur_fast(picture, log_uniform(rng, 0.3, 0.9)) * rng.uniform(0.45, 0.95)
    areas = np.bincount(labels.ravel())
    labels[areas[labels] < 20] = 0
    return simulate_camera(rng, picture), labels


def _place_organoids(rng: Generator, culture: Culture, side_px: int) -> list[list[float]]:
    """Rows of y, x and radius, the largest first. Some lie against another."""
    count = log_uniform(rng, 0.06, 1.1) * side_px**2 / (np.pi * culture.radius_px**2) / 1.3
    count = min(round(count) + 1, _MOST_ORGANOIDS) * (rng.random() > 0.02)
    radii = culture.radius_px * np.exp(rng.normal(-0.2, rng.uniform(0.25, 0.6), count))
    radii = -np.sort(-radii.clip(2.5, 3.3 * culture.radius_px))
    places, sociable = rng.uniform(0, side_px, (count, 2)), rng.uniform(0, 0.4)
    least_gap = rng.uniform(0, 0.5) if culture.kinds[CYSTIC] > 0.5 else rng.uniform(0.6, 0.95)
    for index in range(1, count):
        if rng.random() < sociable:
            other, heading = rng.integers(index), rng.uniform(0, 2 * np.pi)
            apart = (radii[index] + radii[other]) * rng.uniform(0.7, 1.05)
            places[index] = places[other] + apart * to_unit_vector(heading)
        for _ in range(4):
            gaps = np.hypot(*(places[:index] - places[index]).T) / (radii[:index] + radii[index])
            if gaps.min() > least_gap:
                break
            places[index] = rng.uniform(0, side_px, 2)
    return np.column_stack([places.clip(0, side_px - 1), radii]).tolist()


def _draw_depth(
    rng: Generator, culture: Culture, shape: tuple[int, ...], middle: clutter.Point, radius: float, buds: int
) -> np.ndarray:
    """The signed distance to the outline, positive inside."""
    outline = np.exp(
        min(abs(rng.normal(0, 0.04 + 1.6 * culture.irregularity)), 0.35)
        * np.cos(2 * ANGLES + rng.uniform(0, 7))
        + culture.irregularity * log_uniform(rng, 0.4, 1.7) * draw_harmonics(rng, 3, 10, 1.6)
    )
    distance, angle = to_polar(shape, *middle)
    body = radius * (0.78 if buds else 1)
    depth = body - distance / look_up(outline, angle)
    for heading in rng.uniform(0, 2 * np.pi, buds):
        size, way = body * rng.uniform(0.25, 0.55), to_unit_vector(heading)
        for out in np.linspace(0.75, rng.uniform(0.8, 1.5), 3):
            depth = np.maximum(depth, size - to_polar(shape, *(middle + out * body * way))[0])
    return depth


def draw_organoid(
    rng: Generator, culture: Culture, shape: tuple[int, ...], middle: clutter.Point, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Its optical density, and its mask."""
    kind = rng.choice(4, p=culture.kinds)
    buds = int(rng.integers(2, 8) if kind == BUDDING else rng.random() < 0.05)
    depth = _draw_depth(rng, culture, shape, middle, radius, buds)
    cover, share = sigmoid(depth), (depth / radius).clip(0, 1)
    ball = np.sqrt(share * (2 - share))
    wall_px = culture.wall_px * log_uniform(rng, 0.65, 1.5) * (radius / culture.radius_px) ** 0.4
    width = min(wall_px, radius / 3)
    patches = mottle(rng, shape, radius * rng.uniform(0.3, 0.9))
    cells = draw_packed_cells(rng, shape, culture.radius_px * log_uniform(rng, 0.07, 0.22))
    line = np.exp(-(((depth - 0.8 * width) / width).clip(-6, 6) ** 2)) * (
        1 + rng.uniform(0.05, 0.3) * patches
    )
    if kind == CYSTIC:
        shade = rng.uniform(0, 0.45) * np.exp(-share / rng.uniform(0.1, 0.4)) + rng.uniform(-0.1, 0.12)
        fill = shade + log_uniform(rng, 0.008, 0.07) * (cells + patches)
        density = log_uniform(rng, 0.4, 1.5) * line + cover * fill
    elif kind == DENSE:
        grain = log_uniform(rng, 0.04, 0.3) * (cells + 0.5 * patches)
        density = log_uniform(rng, 0.15, 0.8) * line + cover * (log_uniform(rng, 0.08, 2) * ball + grain)
    else:
        inner = depth - radius * rng.uniform(0.2, 0.5) * (1 + 0.15 * patches)
        lumen, wall = sigmoid(inner / 1.5), log_uniform(rng, 0.05, 0.6)
        contents = log_uniform(rng, 0.2, 1.8) * (1 + 0.2 * cells) if rng.random() < 0.2 + 0.15 * buds else 0
        density = log_uniform(rng, 0.3, 1.1) * line + rng.uniform(0, 0.5) * lumen * (1 - lumen) * 4
        density += (cover - lumen) * (wall + log_uniform(rng, 0.02, 0.18) * cells)
        density += lumen * (contents + wall * rng.uniform(-0.2, 0.6) + 0.04 * cells)
    if rng.random() < 0.25:  # shed cells in the lumen
        clump = sigmoid(2 * (patches + 2 * share - rng.uniform(1.2, 2.2))) * sigmoid(depth - 2 * width)
        density += log_uniform(rng, 0.1, 0.8) * clump * (1 + 0.35 * cells)
    fringe = np.exp(-(((depth + width) / (1.5 * width)).clip(-6, 6) ** 2))
    density -= culture.glow * (
        0.4 * fringe + (culture.glow > 0.3) * 0.5 * cover * np.exp(-4 * share) * (1 - line)
    )
    density += culture.relief * np.tanh(emboss(blur_fast(ball * radius, 0.8), culture.heading) / 1.5)
    return (culture.contrast * density).astype(np.float32), depth > 0


def draw_debris(rng: Generator, culture: Culture, shape: tuple[int, int]) -> np.ndarray:
    """Single cells and specks at three depths, the shadows of what lies deeper still, fibres and bubbles."""
    density = np.zeros(shape, np.float32)
    amount = log_uniform(rng, 0.003, 0.03)
    crowding = amount * np.exp(rng.uniform(0, 1) * mottle(rng, shape, 3 * culture.radius_px))
    for largest, defocus in ((0.25, 0.04), (0.42, 0.12), (0.7, 0.24)):
        cell_px = culture.radius_px * largest * rng.uniform(0.55, 1)
        cells = scatter_cells(rng, crowding * (0.4 + 2.4 * largest), cell_px)
        cells += 2 * culture.relief * emboss(cells, culture.heading)
        density += blur_fast(cells, culture.radius_px * defocus * rng.uniform(0.8, 1.4))
    style = WellStyle(debris=0, scratches=int(rng.random() < 0.2), bubbles=int(rng.random() < 0.08))
    return density + blur_fast(
        clutter.draw_debris(style, rng, shape, (-99, -99), 1), log_uniform(rng, 0.5, 2)
    )


def draw_light(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    """Uneven light, the gel's grain, and the drop's edge, beyond which it darkens."""
    side = max(shape)
    shade = log_uniform(rng, 0.01, 0.2) * mottle(rng, shape, side * rng.uniform(0.3, 1.2))
    shade += log_uniform(rng, 0.002, 0.035) * mottle(rng, shape, log_uniform(rng, 2, 30))
    if rng.random() < 0.5:
        radius, heading = side * log_uniform(rng, 0.5, 2.5), rng.uniform(0, 2 * np.pi)
        offset = max(radius - side * rng.uniform(0.15, 0.7), 0)
        distance, angle = to_polar(shape, *(side / 2 + offset * to_unit_vector(heading)))
        beyond = distance - radius * (1 + 0.006 * look_up(draw_harmonics(rng, 3, 30), angle))
        beyond, width = blur_fast(beyond, 3), log_uniform(rng, 1, 8)
        shade += log_uniform(rng, 0.15, 1.8) * sigmoid((beyond / side - 0.1) / rng.uniform(0.2, 0.6))
        shade += rng.uniform(0, 0.5) * sigmoid(beyond / width)
        shade += rng.uniform(-0.35, 0.25) * np.exp(-((beyond / width + 1).clip(-6, 6) ** 2))
    return cv2.exp(-shade.astype(np.float32))


def _show_in_phase_contrast(rng: Generator, culture: Culture, density: np.ndarray) -> np.ndarray:
    """What was dark shines, mostly at its edges, and may be lit from one side."""
    surroundings = blur_fast(density, culture.radius_px * log_uniform(rng, 0.15, 1))
    grain = emboss(blur_fast(density, 0.8), culture.heading) * rng.uniform(0, 1.5)
    return -log_uniform(rng, 0.7, 2) * (density - rng.uniform(0.2, 0.9) * surroundings + grain)


def _draw_well_wall(rng: Generator, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The shade of a well's bright and dark rings, and a mask of what lies beyond them."""
    side = max(shape)
    distance, angle = to_polar(shape, *(side * rng.normal(0.5, 0.1, 2)))
    beyond = distance / side - rng.uniform(0.42, 0.65)
    glint = rng.uniform(0, 1.1) * np.exp(0.4 * look_up(draw_harmonics(rng, 1, 25), angle))
    shade = rng.uniform(0.2, 2) * sigmoid((beyond - 0.015) * log_uniform(rng, 80, 400))
    shade *= 1 - rng.uniform(0, 1) * sigmoid((beyond - rng.uniform(0.05, 0.15)) * 150)
    shade -= glint * np.exp(-((beyond / log_uniform(rng, 0.005, 0.02)).clip(-6, 6) ** 2))
    return shade, sigmoid(beyond * side)


def _draw_large_bubble(rng: Generator, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The shade of a bubble, a black ring around a streaked centre, and a mask of what it hides."""
    radius = max(shape) * log_uniform(rng, 0.08, 0.33)
    reach = to_polar(shape, *rng.uniform(0, shape))[0] / radius
    hidden = sigmoid((1 - reach) * log_uniform(rng, 20, 120))
    centre = sigmoid((rng.uniform(0.45, 0.8) - reach) * log_uniform(rng, 12, 80))
    streaks = rng.uniform(0.05, 0.5) * mottle(rng, shape, radius * log_uniform(rng, 0.1, 0.8))
    halo = rng.uniform(0, 0.8) * sigmoid((1.2 - reach) * 8)
    ring = rng.uniform(2, 5) * hidden
    return (halo + ring) * (1 - centre) + centre * (rng.uniform(-0.4, 1.3) + streaks), hidden
