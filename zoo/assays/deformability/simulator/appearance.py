"""How cells, walls and dirt appear in bright field, on any microscope. Lengths are in pixels."""

import cmath
from dataclasses import dataclass

import cv2
import numpy as np

from zoo.processing.random_fields import Rng, log_uniform

_TURN = np.linspace(0, 2 * np.pi, 1025)


def blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma_px) if sigma_px > 0.25 else image


@dataclass(frozen=True)
class Appearance:
    """A cell's brightness, as shares of the background's. Darker is negative."""

    body: float
    dome: float
    """0 for an even body, and 1 for one that follows a sphere's thickness."""
    rim: float
    rim_px: float
    rim_inset_px: float
    halo: float
    halo_px: float
    halo_offset_px: float
    texture: float
    shading: complex
    """Oblique light brightens one side of the rim."""
    blur_px: float
    defocus: float
    """If not 0, the cell is a lens: its fringes follow from this distance (times the wavelength), in px^2."""
    phase: float

    @classmethod
    def random(cls, rng: Rng, radius_px: float) -> "Appearance":
        def draw_or_zero(chance: float, value: float) -> float:
            return value * (rng.random() < chance)

        unit = float(np.clip(radius_px / 22, 0.45, 1.6))
        strength = log_uniform(rng, 0.08, 0.55) * (1 if rng.random() < 0.8 else -1)
        is_lens = rng.random() < 0.35
        body = -strength * (rng.uniform(-0.35, 0.3) if rng.random() < 0.35 else rng.uniform(0.2, 1))
        is_faint = abs(body / strength) < 0.35
        # A body of one sign in a rim of the other needs a halo, or it is a smaller cell with a halo.
        halo = rng.uniform(0.35, 0.8) if body / strength > 0.08 else draw_or_zero(0.8, rng.uniform(0.05, 0.8))
        rim_px, halo_px = unit * rng.uniform(0.7, 2), unit * rng.uniform(0.9, 2.8)
        return cls(
            body=body,
            dome=draw_or_zero(0.5, rng.uniform(0, 0.7)),
            rim=-strength * (rng.uniform(0.5, 1) if is_faint else draw_or_zero(0.7, rng.uniform(0, 1))),
            rim_px=rim_px,
            rim_inset_px=rim_px * rng.uniform(0.1, 1.1),
            halo=strength * halo,
            halo_px=halo_px,
            halo_offset_px=halo_px * rng.uniform(0.8, 1.5),
            texture=abs(strength) * draw_or_zero(0.8, log_uniform(rng, 0.04, 0.55)),
            shading=cmath.rect(draw_or_zero(0.25, rng.uniform(0, 0.7) * strength), rng.uniform(0, 2 * np.pi)),
            blur_px=unit * log_uniform(rng, 0.4, 2.0),
            defocus=is_lens * float(np.sign(strength)) * unit**2 * log_uniform(rng, 12, 110),
            phase=rng.uniform(0.7, 3.5),
        )

    def perturb(self, rng: Rng, spread: float = 0.1) -> "Appearance":
        """With log-normal jitter on each parameter: the same microscope on another cell, or another day."""
        return Appearance(*(value * rng.lognormal(0, spread) for value in vars(self).values()))


@dataclass(frozen=True)
class Sprite:
    """A cell's patch of the picture."""

    corner: tuple[int, int]
    light: np.ndarray
    """What multiplies the background."""
    distance: np.ndarray
    """From the outline; negative inside."""

    def windows(self, shape: tuple[int, ...]) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
        """What it shares with a picture: the place there, and the place in the patch."""
        start = np.clip(self.corner, 0, shape)
        stop = np.clip(np.add(self.corner, self.light.shape), start, shape)
        own = (start - self.corner).clip(0)
        return tuple(map(slice, start, stop)), tuple(map(slice, own, own + stop - start))


def draw_cell(outline: np.ndarray, style: Appearance, grain: np.ndarray) -> Sprite:
    """``outline`` holds x + iy, counter-clockwise. The square ``grain`` is stretched over it."""
    margin = style.halo_offset_px + 2 * style.halo_px + 2 * style.blur_px + np.sqrt(abs(style.defocus)) / 2
    left, top = int(outline.real.min() - margin - 1), int(outline.imag.min() - margin - 1)
    width, height = int(outline.real.max() + margin + 2) - left, int(outline.imag.max() + margin + 2) - top
    if style.defocus:
        width, height = cv2.getOptimalDFTSize(width), cv2.getOptimalDFTSize(height)
    # Where the cell is about round, its outline is a radius for each angle.
    centre, spread = outline.mean(), (outline.real.std() * 2**0.5, outline.imag.std() * 2**0.5)
    round_outline = (outline - centre).real / spread[0] + 1j * (outline - centre).imag / spread[1]
    u, v = np.meshgrid(
        ((np.arange(width) + left - centre.real) / spread[0]).astype(np.float32),
        ((np.arange(height) + top - centre.imag) / spread[1]).astype(np.float32),
    )
    radius, angle = cv2.cartToPolar(u, v)
    reach = np.interp(_TURN, np.angle(round_outline), np.abs(round_outline), period=2 * np.pi)
    level = radius / reach.astype(np.float32).take((angle * np.float32(1 / _TURN[1]) + 0.5).astype(np.intp))
    down, right = np.gradient(level)
    slope = np.maximum(cv2.magnitude(down, right), np.float32(0.4 / max(spread)))
    distance = (level - 1) / slope
    covered = (0.5 - distance).clip(0, 1)
    thickness = np.sqrt((1 - level**2).clip(0)) * covered
    texture = cv2.remap(grain, (0.5 + 0.4 * u) * len(grain), (0.5 + 0.4 * v) * len(grain), cv2.INTER_LINEAR)
    light = covered * (style.body * (1 - style.dome + style.dome * thickness) + style.texture * texture)
    rim = np.exp(-0.5 * ((distance + style.rim_inset_px) / style.rim_px) ** 2)
    if style.defocus:
        delay = style.phase * (0.75 * thickness + 0.25 * covered) * (1 + 0.5 * style.texture * texture)
        fringes = _propagate_fresnel(delay, style.defocus) - 1
        strength = (abs(style.rim) + abs(style.body)) / max(np.abs(fringes).max(), 1e-3)
        light = 0.8 * light + 0.3 * style.rim * rim + strength * fringes
    else:
        halo = np.exp(-0.5 * ((distance - style.halo_offset_px) / style.halo_px) ** 2)
        light = light + style.rim * rim + style.halo * halo * (1 - covered)
    light = light + rim * (style.shading.real * right + style.shading.imag * down) / slope
    return Sprite((top, left), (1 + blur(light.astype(np.float32), style.blur_px)).clip(0.03), distance)


def _propagate_fresnel(delay: np.ndarray, distance: float) -> np.ndarray:
    """The intensity behind a phase object, by Fresnel propagation."""
    rows, columns = (np.fft.fftfreq(side).astype(np.float32) ** 2 for side in delay.shape)
    # An incoherent lamp washes out the finer fringes.
    rate = np.complex64(1j * np.pi * distance - 0.5 * abs(distance))
    transfer = np.outer(np.exp(rate * rows), np.exp(rate * columns))
    wave = np.fft.ifft2(np.fft.fft2(np.cos(delay) + np.complex64(1j) * np.sin(delay)) * transfer)
    return np.abs(wave) ** 2


def draw_walls(outside_px: np.ndarray, rng: Rng, unit_px: float) -> np.ndarray:
    """The light of a chip, given each pixel's distance into its walls."""
    width = unit_px * rng.uniform(1.5, 5)
    line = -rng.uniform(0.25, 0.7) * np.exp(-0.5 * ((outside_px - width / 2) / (width / 2)) ** 2)
    glow = rng.uniform(0, 0.25) * np.exp(-0.5 * ((outside_px - rng.choice([-1, 2]) * width) / width) ** 2)
    solid = rng.choice([0, rng.uniform(-0.5, 0.15)]) * (outside_px / unit_px + 0.5).clip(0, 1)
    return blur((1 + line + glow + solid).astype(np.float32).clip(0.05), unit_px * rng.uniform(0.5, 1.5))


def draw_dirt(shape: tuple[int, int], count: int, rng: Rng, unit_px: float) -> np.ndarray:
    dirt = np.zeros(shape, np.float32)
    for _ in range(count):
        centre = (int(rng.integers(shape[1])), int(rng.integers(shape[0])))
        axes = [round(unit_px * log_uniform(rng, 0.7, 5)) for _ in range(2)]
        cv2.ellipse(dirt, centre, axes, rng.uniform(0, 180), 0, 360, rng.uniform(-0.6, 0.15), -1)
    return 1 + blur(dirt, unit_px * rng.uniform(0.8, 2.5))
