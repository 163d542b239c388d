"""Simulated bright-field pictures of spheroids, with ground-truth masks."""

from collections.abc import Sequence
from typing import NamedTuple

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
)
from zoo.processing.random_fields import blur, log_uniform


class Placement(NamedTuple):
    y: float
    x: float
    radius: float
    """Of the circle with the same area."""


class WellScene(NamedTuple):
    picture: np.ndarray
    """From 0 to 1."""
    extent: np.ndarray
    """0 in the middle of the nearest spheroid, and 1 on its outline."""


def render_well(
    style: WellStyle, bodies: Sequence[Placement], shape: tuple[int, int], seed: int
) -> WellScene:
    """One seed gives the same well and the same outlines, whatever the bodies' sizes."""
    of_well, of_halo, of_litter, of_camera, *of_bodies = np.random.default_rng(seed).spawn(4 + len(bodies))
    y, x, radius = bodies[0] if bodies else Placement(shape[0] / 2, shape[1] / 2, 0.06 * max(shape))
    light = np.exp(-clutter.draw_well(style, of_well, shape, (y, x), radius))
    light /= light[:: shape[0] // 16 + 1, :: shape[1] // 16 + 1].max()
    around = (
        clutter.draw_surroundings(style, of_halo, shape, (y, x), radius) if bodies else np.zeros_like(light)
    )
    picture = light * np.exp(-around)
    nearest = np.full(shape, np.inf, np.float32)
    for body, rng in zip(bodies, of_bodies, strict=True):
        extent = _draw_radial_extent(style, body, shape, rng)
        # A spheroid pushes aside some of what lies around it.
        behind = light * np.exp(-rng.uniform(0.2, 1) * around)
        inside = _render_tissue(style, body, extent, behind, rng)
        outside = np.exp(-((extent - 1).clip(0, 2) / (2 * style.edge_width + 0.03)))
        cover = sigmoid((1 - extent) / (style.softness + 0.7 / body.radius))
        picture += cover * (inside - picture) + (1 - cover) * style.glow * outside * picture
        nearest = np.minimum(nearest, extent)
    hidden = 1 - of_litter.uniform(0.4, 1) * (nearest < 1).astype(np.float32)
    picture *= np.exp(-hidden * clutter.draw_debris(style, of_litter, shape, (y, x), radius))
    return WellScene(_expose_image(style, picture, nearest < 1, of_camera), nearest)


def random_scene(rng: Generator, side_px: int, close_up: bool) -> tuple[np.ndarray, np.ndarray]:
    """A picture from a random microscope, and the share of each pixel that a spheroid covers."""
    shape = (side_px, side_px)
    if close_up:
        if rng.random() < 0.25:  # a small spheroid, enlarged
            side_px = round(side_px * rng.uniform(0.4, 0.9))
        size = log_uniform(rng, 0.13, 0.35) if rng.random() < 0.9 else rng.uniform(0.35, 0.7)
        middle = rng.normal(0.5, 0.04, 2)
    else:
        middle = rng.normal(0.5, 0.12, 2) if rng.random() < 0.75 else rng.uniform(0.03, 0.97, 2)
        size = log_uniform(rng, 0.028, 0.48)
    bodies = [Placement(*(side_px * np.append(middle, size)).tolist())]
    for _ in range(rng.choice(5, p=[0.76, 0.14, 0.05, 0.03, 0.02])):
        other = Placement(
            *(side_px * np.append(rng.random(2), max(size * rng.uniform(0.4, 1.1), 0.028))).tolist()
        )
        if all(np.hypot(other.y - y, other.x - x) > 1.15 * (other.radius + own) for y, x, own in bodies):
            bodies.append(other)
    bodies = bodies if rng.random() > 0.1 else []
    picture, extent = render_well(WellStyle.random(rng), bodies, (side_px, side_px), int(rng.integers(2**62)))
    picture, extent = (cv2.resize(plane, shape) for plane in (picture, extent.clip(max=9)))
    return picture, cv2.GaussianBlur((extent < 1).astype(np.float32), (3, 3), 0.5)


def _draw_radial_extent(
    style: WellStyle, body: Placement, shape: tuple[int, int], rng: Generator
) -> np.ndarray:
    outline = np.exp(
        style.elongation * np.cos(2 * (ANGLES - rng.uniform(0, np.pi)))
        + style.lobes * draw_harmonics(rng, 3, 9, 1.3)
        + style.bumps * 1.6 * np.abs(draw_harmonics(rng, 6, 24, 0.5))
    )
    distance, angle = to_polar(shape, body.y, body.x)
    return distance / look_up(outline * body.radius / np.sqrt(np.mean(outline**2)), angle)


def _render_tissue(
    style: WellStyle, body: Placement, extent: np.ndarray, behind: np.ndarray, rng: Generator
) -> np.ndarray:
    shape, radius = extent.shape, body.radius
    at_edge, core_size = rng.uniform(0.08, 0.5), rng.uniform(0.25, 0.85)
    has_walls, has_clear_side, mantle = rng.random() < 0.5, rng.random() < 0.25, rng.uniform(-0.2, 0.5)
    patches = mottle(rng, shape, radius * rng.uniform(0.2, 0.7))
    thickness = at_edge + (1 - at_edge) * (1 - extent**2).clip(1e-4) ** (style.dome / 2)
    if has_clear_side:
        thickness *= 1 - 0.8 * sigmoid(mottle(rng, shape, radius)) * extent.clip(max=1) ** 2
    cells = mottle(rng, shape, radius * style.cell_size)
    if has_walls:
        cells = 1.2 - 1.7 * np.abs(cells)
    depth = (1 - extent).clip(0) / max(style.edge_width, 0.8 / radius)
    density = (
        style.density * thickness
        + style.core * sigmoid((core_size - extent + style.patches / 2 * patches) / style.core_edge)
        + style.edge_line * (np.exp(-(depth.clip(max=5) ** 2)) * (1 + 0.3 * patches))
        - style.edge_line * mantle * np.exp(-((depth.clip(max=8) - 2.5) ** 2) / 2)
        + style.cells * cells * min(1, radius * style.cell_size)
        + style.patches * patches
    )
    transmitted = np.exp(-density)
    return behind * transmitted + style.veil * (1 - transmitted).clip(0) * float(behind.mean())


def _expose_image(style: WellStyle, picture: np.ndarray, inside: np.ndarray, rng: Generator) -> np.ndarray:
    picture = blur(picture.astype(np.float32), style.blur_px)
    # The background may be burnt out, but no one exposes so long that the spheroid is.
    brightest = np.quantile(picture[inside], 0.97) if inside.any() else 0.5
    exposure = min(style.exposure, 0.95 / max(float(brightest), 0.5))
    picture = exposure * (1 - picture if style.inverted else picture)
    picture = (picture + style.noise * rng.standard_normal(picture.shape, np.float32)).clip(0, 1)
    if style.scale_bar:
        clutter.print_scale_bar(picture, rng)
    return picture
