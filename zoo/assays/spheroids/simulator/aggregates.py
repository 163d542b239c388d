"""Simulated spheroids that are built of cells: loose, budding or compact, in transmitted light or stained."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from zoo.assays.spheroids.simulator.appearance import (
    ANGLES,
    draw_harmonics,
    mottle,
    sigmoid,
    to_polar,
    to_unit_vector,
)
from zoo.assays.spheroids.simulator.scenes import Placement
from zoo.assays.spheroids.simulator.textures import (
    blur_fast,
    cut_texture,
    draw_packed_cells,
    emboss,
    scatter_cells,
)
from zoo.processing.random_fields import log_uniform

_SUBPIXEL_BITS = 3


class Aggregate:
    """One spheroid's shape. ``is_loose`` gives it a ragged, translucent rim around a dark core."""

    def __init__(self, rng: Generator, body: Placement, shape: tuple[int, int], is_loose: bool) -> None:
        self.rng, self.radius, self.is_loose = rng, body.radius, is_loose
        self.cell_px = body.radius * log_uniform(rng, 0.02, 0.08 if is_loose else 0.16)
        self.inside = self._draw_outline(body, shape)
        self.cover = blur_fast(self.inside.astype(np.float32), 0.6)
        self.depth_px = (cv2.distanceTransform(self.inside, cv2.DIST_L2, 5) - 0.5).clip(0, 4 * body.radius)
        self.depth = (blur_fast(self.depth_px, 0.06 * body.radius) / body.radius).clip(0, 1)

    def _draw_outline(self, body: Placement, shape: tuple[int, int]) -> np.ndarray:
        rng, canvas = self.rng, np.zeros(shape, np.uint8)
        elongation = log_uniform(rng, 0.01, 0.25) if rng.random() < 0.95 else rng.uniform(0.25, 0.6)
        reach = np.exp(
            elongation * np.cos(2 * (ANGLES - rng.uniform(0, np.pi)))
            + log_uniform(rng, 0.02 if self.is_loose else 0.005, 0.1) * draw_harmonics(rng, 3, 12, 1.2)
            + self.is_loose * log_uniform(rng, 0.003, 0.035) * draw_harmonics(rng, 10, 50, 0.7)
        )
        reach *= body.radius / np.sqrt(np.mean(reach**2))
        rays, middle = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), np.array([body.x, body.y])
        outline = (middle + rays * reach[:, None]) * 2**_SUBPIXEL_BITS
        cv2.fillPoly(canvas, [outline[::2].astype(np.int32)], 1, cv2.LINE_8, _SUBPIXEL_BITS)
        buds = rng.integers(1, 16) * (rng.random() < (0.45 if self.is_loose else 0.12))
        cells = rng.integers(5, 90) * (rng.random() < (0.8 if self.is_loose else 0.4))
        sizes = np.append(
            body.radius * rng.uniform(0.06, rng.uniform(0.12, 0.33), buds),
            self.cell_px * rng.uniform(0.6, 1.3, cells),
        )
        at = rng.integers(len(ANGLES), size=len(sizes))
        jut = sizes * rng.uniform(-0.8, 0.7 if self.is_loose else 0.1, len(sizes))
        discs = np.column_stack([middle + rays[at] * (reach[at] + jut)[:, None], sizes])
        for x, y, size in (discs * 2**_SUBPIXEL_BITS).astype(int).tolist():
            cv2.circle(canvas, (x, y), size, 1, -1, cv2.LINE_8, _SUBPIXEL_BITS)
        return canvas

    def _draw_texture(self, tissues: Sequence[np.ndarray]) -> np.ndarray:
        rng, shape = self.rng, self.inside.shape
        if tissues and rng.random() < 0.35:
            zoom = float(np.clip(self.cell_px / 2, 0.7, 3))
            return cut_texture(rng, tissues[int(rng.integers(len(tissues)))], shape, zoom)
        return draw_packed_cells(rng, shape, self.cell_px)

    def _draw_density(self) -> np.ndarray:
        rng, shape = self.rng, self.inside.shape
        patches = mottle(rng, shape, self.radius * rng.uniform(0.15, 0.7))
        ball = np.sqrt(self.depth * (2 - self.depth))
        if self.is_loose:
            rim = rng.uniform(0.12, 0.6)
            uneven = self.depth + rim * rng.uniform(0.05, 0.35) * mottle(rng, shape, self.radius)
            core = sigmoid((uneven + 0.03 * patches - rim) / (rim * log_uniform(rng, 0.06, 1.2)))
            mantle = log_uniform(rng, 0.15, 1.3) * (rng.uniform(0.3, 1) + ball) / 1.5
            return mantle * (1 + rng.uniform(0.05, 0.25) * patches) + log_uniform(rng, 0.6, 4) * core
        strength = log_uniform(rng, 0.05, 0.8) if rng.random() < 0.3 else log_uniform(rng, 0.7, 6)
        density = strength * (rng.uniform(0, 0.5) + ball ** rng.uniform(0.5, 2))
        if rng.random() < 0.3:  # a necrotic core
            core = sigmoid(
                (self.depth + 0.03 * patches - rng.uniform(0.2, 0.7)) / log_uniform(rng, 0.03, 0.3)
            )
            density += log_uniform(rng, 0.2, 2) * core
        return density * (1 + log_uniform(rng, 0.02, 0.2) * patches)

    def transmit(self, behind: np.ndarray, lamp: np.ndarray, tissues: Sequence[np.ndarray]) -> np.ndarray:
        """The picture ``behind`` with this spheroid in it. ``lamp`` is that picture without its debris."""
        rng, shape = self.rng, self.inside.shape
        density, texture = self._draw_density(), self._draw_texture(tissues)
        is_clear = float(density.max()) < 0.8
        grain = log_uniform(rng, 0.08 if is_clear or self.is_loose else 0.03, 0.45)
        width = max(0.8, self.radius * log_uniform(rng, 0.012, 0.05 if self.is_loose else 0.09))
        broken = 1 + rng.uniform(0.1, 0.6) * mottle(rng, shape, 3 * self.cell_px + 2)
        line = log_uniform(rng, 0.3 if is_clear else 0.05, 0.6 if self.is_loose else 1.2)
        edge = np.exp(-((self.depth_px / width).clip(max=6) ** 2)) * broken
        is_phase = rng.random() < 0.4
        density += grain * texture + (0.3 if is_phase and not is_clear else 1) * line * edge
        transmitted = np.exp(-density.clip(-0.7))
        veil = rng.uniform(0, 0.3) * (rng.random() < 0.5) * float(lamp.mean())
        inside = (lamp + rng.uniform(0, 0.6) * (behind - lamp)) * transmitted + veil * (1 - transmitted)
        if is_phase:  # the thin rim scatters light, even where the well is in shadow
            rim = np.exp(-self.depth_px / (width * rng.uniform(0.7, 2.5))) * (broken - 0.4 * texture).clip(0)
            inside += log_uniform(rng, 0.1, 0.8) * rim * (0.7 * lamp + 0.3 * float(lamp.mean()))
        picture = behind + self.cover * (inside - behind)
        if is_phase or rng.random() < 0.25:
            fringe = blur_fast(self.cover, width * rng.uniform(0.7, 3)) * (1 - self.cover)
            picture += log_uniform(rng, 0.1, 1.2) * fringe * (0.7 * behind + 0.3 * float(lamp.mean()))
        if is_phase:  # by custom, the outline runs through the bright fringe
            self.cover = (2 * blur_fast(self.cover, 0.4 + 0.02 * self.radius)).clip(self.cover, 1) ** 1.5
        if rng.random() < 0.2:
            relief = emboss(blur_fast(np.sqrt(self.depth_px * self.radius), 1), rng.uniform(0, 2 * np.pi))
            picture *= np.exp(rng.uniform(0.1, 0.4) * np.tanh(relief / 2))
        return picture

    def fluoresce(self, tissues: Sequence[np.ndarray]) -> np.ndarray:
        """Its fluorescence. Stain and light seldom reach the core."""
        rng, shape = self.rng, self.inside.shape
        depth = self.depth_px / self.radius
        core = log_uniform(rng, 0.01, 0.4)
        kind = rng.random()
        if kind < 0.45:
            glow = core + np.exp(-depth / log_uniform(rng, 0.06, 0.6))
        elif kind < 0.7:
            uneven = depth + 0.05 * mottle(rng, shape, self.radius / 2)
            glow = core + sigmoid((rng.uniform(0.15, 0.7) - uneven) / log_uniform(rng, 0.04, 0.3))
        else:
            glow = rng.uniform(0.2, 1) + rng.uniform(0, 1) * np.sqrt(self.depth)
        cells = np.exp(-log_uniform(rng, 0.05, 0.6) * self._draw_texture(tissues).clip(-2, 3))
        glow = self.cover * glow * cells * np.exp(rng.uniform(0, 0.4) * mottle(rng, shape, self.radius))
        return glow + log_uniform(rng, 0.01, 0.4) * blur_fast(glow, self.radius * rng.uniform(0.05, 0.3))


def shed_cells(rng: Generator, inside: np.ndarray, radius: float) -> np.ndarray:
    """The optical density of dead cells around the spheroids of a mask: a cloud, or clumps that cling."""
    shape = inside.shape
    away = cv2.distanceTransform((inside == 0).view(np.uint8), cv2.DIST_L2, 3).clip(max=1e4) / radius
    cell_px = radius * log_uniform(rng, 0.018, 0.1)
    sides = mottle(rng, shape, radius * rng.uniform(0.6, 2))
    if rng.random() < 0.45:
        reach = log_uniform(rng, 0.25, 1.6) * np.exp(rng.uniform(0.1, 0.6) * sides)
        crowding = np.exp(-((away / reach).clip(max=6) ** rng.uniform(1, 3)))
    else:
        clumps = sides + rng.uniform(0.2, 0.7) * mottle(rng, shape, radius / 4) - rng.uniform(-1.1, 0.3)
        crowding = sigmoid((clumps - away / log_uniform(rng, 0.15, 0.9)) / rng.uniform(0.15, 0.7))
    crowding = crowding * np.exp(rng.uniform(0, 0.5) * mottle(rng, shape, 5 * cell_px + 2))
    layers = log_uniform(rng, 0.5, 4)
    haze = rng.uniform(0, 0.25) * layers * crowding * (rng.random() < 0.7)
    haze += rng.uniform(0.03, 0.25) * crowding.clip(max=1) * draw_packed_cells(rng, shape, cell_px)
    cells = scatter_cells(rng, layers * crowding + log_uniform(rng, 0.001, 0.04), cell_px)
    return blur_fast(cells, log_uniform(rng, 0.3, 1.3)) + haze


def attach_lumps(rng: Generator, body: Placement, shape: tuple[int, int]) -> np.ndarray:
    """The optical density of ragged, mottled lumps of dead matter that lie against a spheroid."""
    density, radius = np.zeros(shape, np.float32), body.radius
    ragged = 0.2 * mottle(rng, shape, 0.6 * radius) + rng.uniform(0.03, 0.1) * mottle(rng, shape, radius / 9)
    for heading in rng.uniform(0, 2 * np.pi) + rng.normal(0, 1.2, rng.integers(1, 5)):
        size = radius * rng.uniform(0.35, 0.9)
        middle = np.array([body.y, body.x]) + (radius + size * rng.uniform(0.1, 0.9)) * to_unit_vector(
            heading
        )
        depth = 1 - to_polar(shape, *middle)[0] / size + ragged
        thickness = sigmoid(depth * size / 1.5) * (0.5 + np.sqrt(depth.clip(0, 1)))
        density = np.maximum(density, log_uniform(rng, 0.6, 2) * thickness)
    return density * np.exp(rng.uniform(0.12, 0.35) * mottle(rng, shape, radius * rng.uniform(0.08, 0.25)))


def strew_cells(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    """The optical density of cells that never formed a spheroid, or fell apart."""
    side = max(shape)
    cell_px = side * log_uniform(rng, 0.004, 0.02)
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    y, x = rng.normal(0.5, 0.1, 2) * shape
    heap = np.hypot(rows - y, columns - x).astype(np.float32) / (side * log_uniform(rng, 0.12, 0.7))
    crowding = sigmoid((1 - heap + 0.15 * mottle(rng, shape, side / 5)) / rng.uniform(0.15, 0.9))
    crowding *= sigmoid(rng.uniform(0.3, 1.5) * mottle(rng, shape, cell_px * rng.uniform(3, 8)) + 0.3)
    return scatter_cells(rng, log_uniform(rng, 0.2, 1.8) * crowding + 0.005, cell_px)
