"""Synthetic training data for the channel's networks, by domain randomisation of cells, walls and noise."""

from dataclasses import dataclass

import cv2
import numpy as np

from zoo.assays.deformability.simulator.appearance import Appearance, blur, draw_cell, draw_dirt, draw_walls
from zoo.processing.random_fields import Rng, log_uniform, smooth_noise

ANGLES = np.linspace(0, 2 * np.pi, 96, endpoint=False)
MOST_OVERLAP = 0.3


@dataclass(frozen=True)
class Scene:
    frame: np.ndarray
    background: np.ndarray
    """As imperfect as a measured one."""
    covered: np.ndarray
    """The share of each pixel that is cell."""
    labels: np.ndarray


def random_scene(rng: Rng, shape: tuple[int, int], cells: int, radius_px: float) -> Scene:
    """Up to ``cells`` cells of about this radius. Most of them touch the one before."""
    appearance, kind = Appearance.random(rng, radius_px), rng.random()
    light: np.ndarray = np.ones(shape, np.float32)
    nearest = np.full(shape, 99, np.float32)
    labels, last = np.zeros(shape, np.int32), None
    for _ in range(cells):
        is_alike = rng.random() < 0.7
        size = np.clip(radius_px * rng.lognormal(0, 0.1 if is_alike else 0.4), 2.5, 0.42 * shape[0])
        outline = _random_outline(rng, kind if is_alike else rng.random()) * size
        outline = _place_cell(outline, last, shape, rng)
        own_appearance = appearance.perturb(rng) if is_alike else Appearance.random(rng, size)
        sprite = draw_cell(outline, own_appearance, random_grain(rng))
        there, here = sprite.windows(shape)
        distance = sprite.distance[here]
        inside, taken = distance < 0, np.bincount(labels.ravel())
        shared = np.bincount(labels[there][inside], minlength=len(taken))[1:]
        if not inside.any() or (shared > MOST_OVERLAP * np.minimum(inside.sum(), taken[1:])).any():
            continue
        light[there] *= sprite.light[here]
        labels[there][inside & (distance < nearest[there])] = len(taken)
        nearest[there], last = np.minimum(nearest[there], distance), outline
    if rng.random() < 0.15:  # motion during the exposure
        light = cv2.blur(light, (2 * int(rng.integers(1, int(2 + radius_px / 8))) + 1, 1))
    contrast = max(float(np.abs(light - 1).max()), 0.1)
    chip = _random_chip(rng, shape, labels > 0)
    frame = chip * light * (1 + rng.normal(0, 0.004))
    if rng.random() < 0.1:  # specks in the flow
        frame *= 1 + contrast * (draw_dirt(shape, int(rng.integers(1, 4)), rng, 0.35) - 1)
    background = chip if rng.random() < 0.75 else _shift_randomly(chip, rng)
    frame += contrast * log_uniform(rng, 0.004, 0.2) * _random_noise(rng, shape)
    if rng.random() < 0.3:
        strength = contrast * log_uniform(rng, 0.02, 0.25)
        frame += strength * smooth_noise(rng, shape, rng.uniform(0.4, 1.5) * shape[0])
    return Scene(frame, background, (0.5 - nearest).clip(0, 1), labels)


def random_grain(rng: Rng) -> np.ndarray:
    """Granules, and perhaps a nucleus."""
    shape = (48, 48)
    granules = smooth_noise(rng, shape, log_uniform(rng, 1.2, 5))
    grain = granules + rng.uniform(0, 0.7) * smooth_noise(rng, shape, 12)
    if rng.random() < 0.4:
        centre, axes = rng.integers(19, 29, 2).tolist(), rng.integers(5, 13, 2).tolist()
        nucleus = cv2.ellipse(np.zeros(shape, np.float32), centre, axes, 0, 0, 360, rng.normal(-1, 2), -1)
        grain += blur(nucleus, rng.uniform(0.5, 2.5))
    return grain


def _random_outline(rng: Rng, kind: float) -> np.ndarray:
    """Of about unit radius: an ellipse, a squeezed cell, a bullet, or a red cell's teardrop."""
    x, y = np.cos(ANGLES), np.sin(ANGLES)
    if kind < 0.5:
        stretch, y = np.exp(rng.uniform(-0.35, 0.8)), y * (1 + rng.normal(0, 0.06) * x)
    elif kind < 0.55:
        return _random_squeezed_outline(rng)
    elif kind < 0.72:
        stretch, blunt = np.exp(rng.uniform(-0.1, 0.7)), rng.uniform(0.05, 0.4)
        x, y = x - blunt * 0.6 * y**2, y * (1 - blunt * x)
    else:
        stretch, tail = rng.uniform(2, 5), rng.uniform(0.1, 0.75)
        x, y = 0.75 * x, 0.75 * y
        y = y * ((1 - np.cos(ANGLES)) / 2 + 0.01) ** tail * (1 + tail) + rng.normal(0, 0.15) * x.clip(0) ** 2
    orders = np.arange(2, 9)
    lumps = rng.normal(0, log_uniform(rng, 0.003, 0.09) / orders) @ np.cos(
        orders[:, None] * ANGLES + rng.uniform(0, 2 * np.pi, (len(orders), 1))
    )
    outline = (x * stretch**0.5 + 1j * y / stretch**0.5) * (1 + lumps)
    return outline * rng.choice([-1, 1]) * np.exp(1j * rng.normal(0, 0.5 if rng.random() < 0.15 else 0.04))


def _random_squeezed_outline(rng: Rng) -> np.ndarray:
    """A tongue in a constriction, and what is still outside."""
    width, length, head = rng.uniform(0.25, 0.5), rng.uniform(1.2, 3.5), rng.uniform(0.3, 0.9)
    x = (np.cos(ANGLES) + 1) * (length + head) / 2 - head
    tongue = width * np.sqrt(1 - ((x - length + width) / width).clip(0, 1) ** 2) * (x > 0)
    y = np.maximum(np.sqrt((max(head, width) ** 2 * (1 - (x / head) ** 2)).clip(0)), tongue)
    return (x - x.mean() + 1j * y * np.sign(np.sin(ANGLES))) * rng.choice([-1, 1])


def _place_cell(outline: np.ndarray, last: np.ndarray | None, shape: tuple[int, int], rng: Rng) -> np.ndarray:
    if last is None or rng.random() < 0.3:
        return outline + rng.uniform(0.05, 0.95) * shape[1] + 1j * rng.normal(0.5, 0.13) * shape[0]
    way = rng.choice([-1, 1]) * np.exp(1j * rng.normal(0, 0.8))
    reach = [
        np.abs(one - one.mean())[np.abs(np.angle((one - one.mean()) / side)).argmin()]
        for one, side in ((last, way), (outline, -way))
    ]
    return outline - outline.mean() + last.mean() + way * sum(reach) * rng.uniform(0.7, 1.15)


def _random_chip(rng: Rng, shape: tuple[int, int], cells: np.ndarray) -> np.ndarray:
    """Walls keep clear of the cells."""
    chip, unit = np.ones(shape, np.float32), rng.uniform(0.4, 1)
    if rng.random() < 0.7:
        y, x = np.ogrid[: shape[0], : shape[1]]
        rows = np.flatnonzero(cells.any(axis=1)) if cells.any() else shape[0] / 2 + np.array([-8, 8])
        top, bottom = rows[0] - rng.uniform(0, 16), rows[-1] + rng.uniform(0, 16)
        bend = rng.normal(0, 0.01) * (x - shape[1] / 2)
        widening = (rng.random() < 0.5) * (rng.choice([-1, 1]) * (x - rng.uniform(0, shape[1]))).clip(0)
        slope = log_uniform(rng, 0.3, 6)
        outside = np.maximum(top - y - bend, y + bend - bottom) - slope * widening
        chip = draw_walls(outside / np.where(widening > 0, np.hypot(1, slope), 1), rng, unit)
    if rng.random() < 0.4:
        chip *= draw_dirt(shape, int(rng.integers(1, 4)), rng, 0.5 * unit)
    return chip * (1 + rng.uniform(0, 0.02) * smooth_noise(rng, shape, 60))


def _shift_randomly(chip: np.ndarray, rng: Rng) -> np.ndarray:
    move = np.column_stack([np.eye(2), rng.normal(0, 0.15, 2)])
    return cv2.warpAffine(chip, move, chip.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


def _random_noise(rng: Rng, shape: tuple[int, int]) -> np.ndarray:
    noise = rng.standard_normal(shape, np.float32)
    if rng.random() < 0.2:
        noise = 1.5 * blur(noise, rng.uniform(0.5, 0.9))
    if rng.random() < 0.2:  # the sensor's rows and columns
        noise += 0.4 * rng.standard_normal((shape[0], 1) if rng.random() < 0.5 else shape[1], np.float32)
    return noise
