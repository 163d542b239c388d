"""How a simulated microscope and its spheroids style. The defaults are an ordinary bright-field well."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from zoo.processing.random_fields import log_uniform, smooth_noise


@dataclass(frozen=True)
class WellStyle:
    """Lengths are shares of the spheroid's radius; strengths are optical densities."""

    density: float = 1.3
    dome: float = 0.6  # 0 is a flat disc, 1 a ball, and more has a translucent edge
    veil: float = 0.08  # stray light on the spheroid, whatever lies behind it
    core: float = 0.3
    core_edge: float = 0.25
    edge_line: float = 0.25
    edge_width: float = 0.05
    glow: float = 0.05  # the bright fringe of phase contrast
    cell_size: float = 0.06
    cells: float = 0.12
    patches: float = 0.08
    elongation: float = 0.05
    lobes: float = 0.025
    bumps: float = 0.008
    softness: float = 0.0

    halo: float = 0.0  # dead cells that settle around the spheroid
    halo_reach: float = 1.5
    outgrowth: float = 0.0
    gel: float = 0.0
    debris: int = 15
    scratches: int = 1
    bubbles: int = 0
    loose_cells: bool = False

    shading: float = 0.1
    vignette: float = 0.15
    tool_marks: float = 0.01
    rim: float = 0.8
    exposure: float = 0.75
    blur_px: float = 0.6
    noise: float = 0.01
    inverted: bool = False
    scale_bar: bool = True

    @classmethod
    def random(cls, rng: Generator) -> "WellStyle":
        def spread(low: float, high: float, chance: float = 1.0) -> float:
            return log_uniform(rng, low, high) * (rng.random() < chance)

        is_clear, has_halo = rng.random() < 0.22, rng.random() < 0.38
        style = cls(
            density=spread(0.03, 0.5) if is_clear else spread(0.45, 4),
            dome=spread(0.2, 2.5, 0.8),
            veil=rng.uniform(0, 0.4) * (rng.random() < 0.6),
            core=spread(0.1, 1.5, 0.5),
            core_edge=spread(0.01, 0.5),
            edge_line=spread(0.3, 1.4) if is_clear else spread(0.08, 0.8, 0.5),
            edge_width=spread(0.02, 0.1),
            glow=spread(0.03, 0.6, 0.35),
            cell_size=spread(0.03, 0.18),
            cells=spread(0.08, 0.4) if is_clear else spread(0.015, 0.3, 0.85),
            patches=spread(0.02, 0.3, 0.8),
            elongation=spread(0.02, 0.3),
            lobes=spread(0.005, 0.13),
            bumps=spread(0.003, 0.03, 0.7),
            softness=spread(0.01, 0.07, 0.3),
            halo=rng.uniform(0.15, 1.1) * has_halo * (0.4 if is_clear else 1),
            halo_reach=rng.uniform(1.15, 2.6),
            outgrowth=rng.uniform(0.15, 0.8) * (rng.random() < 0.18 and not is_clear),
            gel=spread(0.04, 0.3, 0.2),
            debris=int(spread(2, 150, 0.8)),
            scratches=int(spread(1, 6, 0.4)),
            bubbles=int(spread(1, 3, 0.08)),
            loose_cells=rng.random() < 0.1,
            shading=spread(0.02, 0.35),
            vignette=spread(0.05, 1.5, 0.6),
            tool_marks=spread(0.008, 0.1, 0.4),
            rim=spread(0.3, 3, 0.45),
            exposure=rng.uniform(0.9, 1.5) if rng.random() < 0.35 else rng.uniform(0.35, 0.9),
            blur_px=spread(0.3, 1.3),
            noise=spread(0.001, 0.03),
            inverted=rng.random() < 0.06,
            scale_bar=rng.random() < 0.2,
        )
        if (kind := rng.random()) < 0.6:
            return style
        if kind < 0.8:
            # In a heap of dead cells as dark as itself, of which only grain and a fading edge tell.
            halo = rng.uniform(0.5, 1.4)
            return replace(
                style,
                halo=halo,
                density=halo * rng.uniform(0.3, 1.2),
                dome=spread(0.2, 1, 0.6),
                core=spread(0.05, 0.3, 0.3),
                edge_line=spread(0.08, 0.4, 0.8),
                cells=spread(0.015, 0.08),
                patches=spread(0.02, 0.08),
                lobes=spread(0.005, 0.04),
                elongation=spread(0.01, 0.1),
                outgrowth=0,
            )
        # A smooth, round body with nothing around it: only a sharp outer edge tells it from a halo.
        return replace(
            style,
            density=spread(0.3, 2),
            dome=spread(0.2, 1.5, 0.4),
            core=spread(0.1, 1.5, 0.75),
            edge_line=spread(0.05, 0.4, 0.2),
            cells=spread(0.01, 0.15, 0.7),
            patches=spread(0.01, 0.1, 0.4),
            lobes=spread(0.003, 0.06, 0.6),
            bumps=0,
            halo=0,
            outgrowth=0,
            gel=0,
        )


def mottle(rng: Generator, shape: tuple[int, ...], grain_px: float) -> np.ndarray:
    """Smooth noise, with a grain of at least one pixel."""
    return smooth_noise(rng, shape, max(grain_px, 1))


def sigmoid(values: np.ndarray) -> np.ndarray:
    """A smooth step, from 0 at -1 to 1 at 1."""
    return 0.5 + 0.5 * np.tanh(2 * values)


def to_unit_vector(heading: float) -> np.ndarray:
    """In y and x."""
    return np.array([np.sin(heading), np.cos(heading)])


def to_polar(shape: tuple[int, ...], y: float, x: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's distance and angle from a point."""
    rows = np.arange(shape[0], dtype=np.float32)[:, None] - np.float32(y)
    columns = np.arange(shape[1], dtype=np.float32) - np.float32(x)
    return np.sqrt(rows**2 + columns**2), np.arctan2(rows, columns)


ANGLES = np.linspace(-np.pi, np.pi, 721)


def draw_harmonics(rng: Generator, lowest: int, highest: int, decay: float = 1.0) -> np.ndarray:
    """A random Fourier series over ``ANGLES``, with a power-law spectrum and a spread of about 1."""
    orders = np.arange(lowest, highest + 1)
    spectrum = np.zeros(len(ANGLES) // 2 + 1, complex)
    weights = orders**-decay / np.linalg.norm(orders**-decay)
    spectrum[orders] = weights * (rng.standard_normal(len(orders)) + 1j * rng.standard_normal(len(orders)))
    wiggle = np.fft.irfft(spectrum) * (len(ANGLES) // 2)
    return np.append(wiggle, wiggle[0])


def look_up(profile: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """A profile over ``TURN`` at each pixel's angle."""
    return profile.astype(np.float32).take(((angle + np.pi) * (360 / np.pi) + 0.5).astype(np.intp))
