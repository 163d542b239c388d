"""All that a simulated picture holds besides spheroids. Each function gives an optical density."""

import cv2
import numpy as np
from numpy.random import Generator

from zoo.assays.spheroids.simulator.appearance import (
    WellStyle,
    draw_harmonics,
    look_up,
    mottle,
    sigmoid,
    to_polar,
    to_unit_vector,
)
from zoo.processing.random_fields import log_uniform

Shape = tuple[int, int]
Point = tuple[float, float]
_SUBPIXEL_BITS = 3


def draw_well(style: WellStyle, rng: Generator, shape: Shape, centre: Point, radius: float) -> np.ndarray:
    """Uneven light, the marks that the mould left on a round bottom, and the well's rim."""
    side = max(shape)
    distance, _ = to_polar(shape, *(centre + rng.normal(0, 0.08 * side, 2)))
    density = style.shading * mottle(rng, shape, side * rng.uniform(0.25, 1.5))
    density += style.vignette * (distance / (0.7 * side)).clip(max=1.5) ** rng.uniform(1.5, 4)
    if style.tool_marks:
        rings = rng.standard_normal(4 * side).astype(np.float32)
        marks = rings.take((distance / rng.uniform(1, 3)).astype(np.intp), mode="wrap")
        marks = marks * mottle(rng, shape, side / 8) + mottle(rng, shape, side / 30) / 2
        density += style.tool_marks * marks
    if style.rim:
        density += style.rim * _draw_rim(rng, shape, centre, radius)
    return density


def _draw_rim(rng: Generator, shape: Shape, centre: Point, radius: float) -> np.ndarray:
    side = max(shape)
    nearest = radius + side * rng.uniform(0.01, 0.45)
    offset, heading = side * log_uniform(rng, 0.02, 2), rng.uniform(0, 2 * np.pi)
    distance, angle = to_polar(shape, *(centre + offset * to_unit_vector(heading)))
    beyond = (distance - nearest - offset) / side
    softness = log_uniform(rng, 0.004, 0.2)
    shadow = sigmoid(beyond / softness)
    if rng.random() < 0.6:
        shadow *= sigmoid((log_uniform(rng, 0.015, 0.3) - beyond) / log_uniform(rng, 0.004, 0.05))
    if rng.random() < 0.4:
        shadow += np.sin(beyond * rng.uniform(60, 200)) * np.exp(-(((beyond - 0.12) / 0.05) ** 2)) / 2
    return shadow * (1 + rng.uniform(0, 0.6) * look_up(draw_harmonics(rng, 1, 4), angle)).clip(0)


def draw_surroundings(
    style: WellStyle, rng: Generator, shape: Shape, centre: Point, radius: float
) -> np.ndarray:
    """What clings to a spheroid without being part of it: dead cells, outgrowth, and a drop of gel."""
    density = np.zeros(shape, np.float32)

    def draw_blob(reach: float, wobble: float) -> tuple[np.ndarray, np.ndarray]:
        distance, angle = to_polar(shape, *(centre + rng.normal(0, 0.25 * (reach - 1) * radius, 2)))
        return distance / (
            radius * reach * np.exp(wobble * look_up(draw_harmonics(rng, 2, 14), angle))
        ), angle

    if style.halo:
        extent, _ = draw_blob(style.halo_reach, log_uniform(rng, 0.01, 0.08))
        grains = mottle(rng, shape, radius * rng.uniform(0.02, 0.07))
        ragged = extent + rng.uniform(0.01, 0.06) * grains
        depth = (1 - ragged**2).clip(0) ** rng.uniform(0.7, 1.6)
        graininess = log_uniform(rng, 0.04, 0.2) * sigmoid((1 - ragged) / 0.1) * (1 - 0.6 * depth)
        density += style.halo * depth + graininess * grains
    if style.outgrowth:
        extent, angle = draw_blob(rng.uniform(1.2, 2), rng.uniform(0.1, 0.25))
        strands = 0.06 * look_up(draw_harmonics(rng, 20, 90, 0), angle) + 0.1 * mottle(
            rng, shape, radius / 10
        )
        clumps = (1 + 0.5 * mottle(rng, shape, radius / 2) + 2 * strands).clip(0)
        density += style.outgrowth * sigmoid((0.85 - extent + strands) / 0.3) * clumps
    if style.gel:
        extent, _ = draw_blob(rng.uniform(1.15, 2.6), rng.uniform(0.05, 0.18))
        line = np.exp(-(((extent - 1) * radius / rng.uniform(0.4, 1.2)) ** 2).clip(max=30))
        fill = rng.uniform(-1, 0.3) + 0.3 * mottle(rng, shape, radius / rng.uniform(3, 15))
        density += style.gel * (
            line * (0.7 + mottle(rng, shape, radius)) + sigmoid((1 - extent) * radius) * fill
        )
    return density


def draw_debris(style: WellStyle, rng: Generator, shape: Shape, centre: Point, radius: float) -> np.ndarray:
    """Specks, single cells, scratches, fibres and air bubbles."""
    side = max(shape)
    dark, bright = np.zeros((2, *shape), np.uint8)
    largest = max(radius * log_uniform(rng, 0.04, 0.22), 0.008 * side)
    anywhere = rng.random((style.debris, 2)) * shape
    near = centre + rng.normal(0, 1.2 * radius, (style.debris, 2))
    places = np.where(rng.random((style.debris, 1)) < rng.random(), near, anywhere)
    are_cells = rng.random() < 0.35
    for place, size, shade in zip(places, rng.random(style.debris), rng.random(style.debris), strict=True):
        speck = largest * (0.25 + 0.75 * size**2)
        _draw_disc(dark, place, speck, 60 + 195 * shade)
        if are_cells:
            _draw_disc(bright, place, 0.6 * speck, 80 + 175 * shade)
    for _ in range(style.scratches):
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, log_uniform(rng, 0.002, 0.3), 16))
        steps = np.column_stack([np.cos(heading), np.sin(heading)]) * side * log_uniform(rng, 0.01, 0.1)
        path = np.cumsum(steps, axis=0) - steps[:8].sum(axis=0) + rng.random(2) * shape[::-1]
        thickness = max(1, round(side * log_uniform(rng, 0.002, 0.025)))
        canvas, points = dark if rng.random() < 0.8 else bright, (path * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(canvas, [points], False, rng.uniform(40, 255), thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
    density = (dark.astype(np.float32) - bright) * (log_uniform(rng, 0.25, 2) / 255)
    for _ in range(style.bubbles):
        place, size = rng.random(2) * shape, side * log_uniform(rng, 0.02, 0.15)
        if np.hypot(*(place - centre)) > radius + size:
            extent = to_polar(shape, *place)[0] / size
            disc = rng.uniform(1, 3) * sigmoid((1 - extent) * size)
            density += disc * sigmoid((extent - rng.uniform(0.6, 0.9)) * 8)
    if style.loose_cells:
        crowding = mottle(rng, shape, side / rng.uniform(4, 12)) - rng.uniform(0.6, 1.6)
        density += rng.uniform(0.3, 1) * sigmoid(crowding + mottle(rng, shape, side / rng.uniform(50, 110)))
    return density.clip(-0.5)


def print_scale_bar(picture: np.ndarray, rng: Generator) -> None:
    """A bar with its text, and sometimes on a box, as instruments burn them in."""
    height, width = picture.shape
    stamp = np.zeros(picture.shape, np.uint8)
    length, thickness = int(width * rng.uniform(0.1, 0.3)), max(1, int(height * rng.uniform(0.005, 0.03)))
    left, top = int(rng.choice([0.03 * width, 0.97 * width - length])), int(height * rng.uniform(0.9, 0.96))
    shade = float(rng.integers(2))
    if rng.random() < 0.3:
        picture[top - height // 12 : top + 2 * thickness, max(left - 2, 0) : left + length + 2] = 1 - shade
    stamp[top : top + thickness, left : left + length] = 255
    cv2.putText(stamp, "400 um", (left, top - thickness - 1), 0, height / 700, 255, 1, cv2.LINE_AA)
    picture += (shade - picture) * (stamp / np.float32(255))


def _draw_disc(canvas: np.ndarray, place: np.ndarray, radius: float, shade: float) -> None:
    y, x, size = (int(value * 2**_SUBPIXEL_BITS) for value in (*place, radius))
    cv2.circle(canvas, (x, y), size, shade, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
