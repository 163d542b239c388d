"""Augmentation with what is no object: overlays, dirt, compression and empty fields."""

import string
from functools import cache
from typing import Any

import cv2
import numpy as np

from zoo.processing.instances.intensity import Levels, resize
from zoo.processing.random_fields import blur, camera_noise, log_uniform, smooth_noise

_CHARACTERS = list(string.ascii_letters + 4 * string.digits + 8 * " " + ":.-000umum")


def add_artefacts(
    image: np.ndarray, labels: np.ndarray, diameter_px: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A normalised crop with a few artefacts, and the labels of what can still be seen."""
    if rng.random() < 0.35:
        image = image + _draw_specks(labels, diameter_px, rng)
    if rng.random() < 0.15:
        image = image + _draw_dust(image.shape, diameter_px, rng)
    if rng.random() < 0.12:
        image = image + log_uniform(rng, 0.2, 4) * _draw_fibre(image.shape, diameter_px, rng)
    if rng.random() < 0.2:
        hot = rng.random(image.shape, np.float32) < log_uniform(rng, 2e-4, 1e-2)
        image = image + log_uniform(rng, 0.3, 3) * hot.astype(np.float32)
    if rng.random() < 0.4:
        cover = _draw_overlay(image.shape, rng)
        image = image + cover * (log_uniform(rng, 0.9, rng.choice([3, 30])) - image)
    if rng.random() < 0.1:
        is_blank = _draw_corner(image.shape, rng)
        image = np.where(is_blank, np.float32(rng.choice([-0.25, -0.25, -0.1, 1.5])), image)
        labels = labels * ~is_blank
    if rng.random() < 0.25:
        grey_levels = log_uniform(rng, 50, 230) / max(0.3, min(2.0, float(image.max())))
        image = (_compress_as_jpeg(10 + grey_levels * image, rng) - 10) / grey_levels
    return image, labels


def draw_empty_field(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Noise, shading and mottling, normalised as a whole image of them would be, at any zoom."""
    zoom = 2 ** rng.uniform(-1.2, 1.2)
    raw_shape = (round(shape[0] / zoom), round(shape[1] / zoom))
    image = camera_noise(rng, raw_shape)
    if rng.random() < 0.25:
        image = rng.poisson(2 ** rng.uniform(-7, 2), raw_shape).astype(np.float32)
        image = blur(image, rng.uniform(0.5, 2)) if rng.random() < 0.4 else image
    if rng.random() < 0.4:  # patchy autofluorescence
        grain = log_uniform(rng, 2, 16)
        patches = blur(smooth_noise(rng, raw_shape, grain / 2), grain / 2)
        image = image + log_uniform(rng, 0.3, 10) * image.std() * patches / patches.std()
    if rng.random() < 0.4:
        image = image + 2 ** rng.uniform(-1, 6) * smooth_noise(rng, raw_shape, rng.uniform(60, 200))
    elif rng.random() < 0.3:  # vignetting
        y, x = (np.linspace(-1, 1, side, dtype=np.float32) + rng.normal(0, 0.2) for side in raw_shape)
        light = np.exp(-(y[:, None] ** 2 + x**2) * log_uniform(rng, 0.2, 3))
        image = image + 2 ** rng.uniform(1, 6) * light.astype(np.float32)
    if rng.random() < 0.3:
        image = _compress_as_jpeg(30 + log_uniform(rng, 0.4, 4) * image, rng)
    return resize(Levels.of(image).normalise(image), shape) * np.float32(2 ** rng.uniform(-1.5, 0.7))


def _compress_as_jpeg(grey: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))]
    _, encoded = cv2.imencode(".jpg", grey.round().clip(0, 255).astype(np.uint8), quality)
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE), np.float32)


def _draw_specks(labels: np.ndarray, diameter_px: float, rng: np.random.Generator) -> np.ndarray:
    """Crumbs of debris, far smaller than an object and often brighter."""
    specks = np.zeros(labels.shape, np.float32)
    brightness = log_uniform(rng, 0.3, 8)
    for _ in range(round(log_uniform(rng, 1, 25))):
        corners = rng.uniform(0, labels.shape[::-1]) + rng.normal(0, 0.05 * diameter_px, (4, 2))
        cv2.fillPoly(specks, [corners.astype(np.int32)], brightness * rng.uniform(0.4, 1.5))
    return blur(specks, rng.uniform(0.4, 1.1))


def _draw_dust(shape: tuple[int, ...], diameter_px: float, rng: np.random.Generator) -> np.ndarray:
    """A glaring grain with its halo."""
    y, x = (np.arange(side) - rng.uniform(0, side) for side in shape)
    squared = (y[:, None] ** 2 + x**2 * log_uniform(rng, 0.6, 1.6)).astype(np.float32)
    squared /= (diameter_px * log_uniform(rng, 0.1, 0.6)) ** 2
    return log_uniform(rng, 12, 400) * np.exp(-squared.clip(max=30))


def _draw_fibre(shape: tuple[int, ...], diameter_px: float, rng: np.random.Generator) -> np.ndarray:
    headings = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.15, 24).cumsum()
    steps = log_uniform(rng, 0.2, 0.5) * diameter_px * np.column_stack([np.cos(headings), np.sin(headings)])
    points = rng.uniform(0, shape[::-1]) + steps.cumsum(axis=0) - steps.sum(axis=0) / 2
    fibre = np.zeros(shape, np.float32)
    width_px = max(1, round(diameter_px * log_uniform(rng, 0.04, 0.35)))
    cv2.polylines(fibre, [points.astype(np.int32)], False, 1.0, width_px)
    return blur(fibre, log_uniform(rng, 0.5, 2.5))


def _draw_overlay(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """How much of each pixel a caption and a scale bar cover, in any orientation."""
    from PIL import Image, ImageDraw

    side = round(max(shape) * rng.uniform(1, 2))
    canvas = Image.new("L", (side, side))
    pen, size = ImageDraw.Draw(canvas), round(log_uniform(rng, 9, 48))
    x, y = rng.uniform(-0.1, 0.8, 2) * side
    if rng.random() < 0.8:
        caption = "".join(rng.choice(_CHARACTERS, rng.integers(3, 12)))
        pen.text((x, y), caption, 255, _load_font(size), stroke_width=int(size > 20 and rng.random() < 0.3))
    if rng.random() < 0.6:
        top = y + 1.3 * size
        pen.rectangle((x, top, x + size * rng.uniform(2.5, 6), top + size * rng.uniform(0.1, 0.6)), 255)
    cover = np.rot90(np.asarray(canvas, np.float32) / 255, int(rng.integers(4)))
    return resize(np.ascontiguousarray(cover[:, :: rng.choice([-1, 1])]), shape)


@cache
def _load_font(size: int) -> Any:
    from PIL import ImageFont

    return ImageFont.load_default(size)


def _draw_corner(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """A mask of all that lies beyond a straight edge."""
    angle = rng.uniform(0, 2 * np.pi)
    y, x = (np.linspace(-1, 1, side) for side in shape)
    return y[:, None] * np.sin(angle) + x * np.cos(angle) > rng.uniform(0.2, 1)
