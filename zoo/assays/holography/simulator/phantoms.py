"""Phantoms: cells built of ellipsoids, whose projections and dry mass are known in closed form."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

REFRACTION_UM3_PG = 0.2
MEDIUM_INDEX = 1.333


class PhantomType(NamedTuple):
    radius_um: float
    contrast: float
    """The cytoplasm's refractive index above the medium's."""
    elongation: float
    nucleus: float
    """Its radius over the cell's."""
    nucleus_contrast: float
    """Above the cytoplasm's."""
    granules: float
    granule_um: float


# Named after the paper's classes and nested as they are. The numbers are ours, and describe no real line.
CELL_TYPES = {
    "monocyte": PhantomType(5.1, 0.036, 1.08, 0.56, -0.005, 22, 0.38),
    "CHP212": PhantomType(6.5, 0.027, 1.06, 0.66, 0.004, 8, 0.60),
    "SKNBE2": PhantomType(6.4, 0.027, 1.30, 0.66, 0.004, 10, 0.58),
    "SHSY5Y": PhantomType(5.7, 0.031, 1.06, 0.70, 0.006, 6, 0.48),
    "SKNSH": PhantomType(5.8, 0.031, 1.30, 0.66, 0.007, 8, 0.48),
}
_GRANULE_CONTRAST = 0.05


class Ellipsoid(NamedTuple):
    centre_um: np.ndarray
    """x, y and z; light travels along z."""
    axes_um: np.ndarray
    """The three half axes, as columns."""
    contrast: float


@dataclass(frozen=True)
class Phantom:
    parts: list[Ellipsoid]
    """The body first. Their contrasts add."""

    @classmethod
    def draw(cls, kind: PhantomType, rng: np.random.Generator) -> "Phantom":
        def draw_near(value: float, spread: float) -> float:
            return value * rng.lognormal(0, spread)

        def draw_inside(reach: float) -> np.ndarray:
            direction = rng.normal(size=3)
            return body @ direction / np.linalg.norm(direction) * reach * rng.random() ** (1 / 3)

        elongation = 1 + draw_near(kind.elongation - 1, 0.15)
        # In shear, a long cell tumbles end over end: its long axis stays nearly across the axis of rolling.
        directions = np.linalg.qr(rng.normal(size=(3, 3)) * [[0.15], [1], [1]]).Q
        body = directions * draw_near(kind.radius_um, 0.06) * elongation ** (np.array([2, -1, -1]) / 3)
        share = min(draw_near(kind.nucleus, 0.06), 0.85)
        parts = [
            Ellipsoid(np.zeros(3), body, draw_near(kind.contrast, 0.06)),
            Ellipsoid(draw_inside(0.95 - share), body * share, draw_near(kind.nucleus_contrast, 0.2)),
        ]
        for _ in range(rng.poisson(kind.granules)):
            size = np.eye(3) * draw_near(kind.granule_um, 0.15)
            parts.append(Ellipsoid(draw_inside(0.82), size, draw_near(_GRANULE_CONTRAST, 0.15)))
        return cls(parts)

    @property
    def dry_mass_pg(self) -> float:
        excess = sum(4 / 3 * np.pi * abs(np.linalg.det(part.axes_um)) * part.contrast for part in self.parts)
        return float(excess / REFRACTION_UM3_PG)

    def roll(self, angle_rad: float) -> "Phantom":
        """Turned about x, as a cell is that flows along y near a wall."""
        cos, sin = np.cos(angle_rad), np.sin(angle_rad)
        return self._transform(np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]))

    def flex(self, strain: float, rng: np.random.Generator) -> "Phantom":
        """Stretched by about this share along three random axes, with its volume and mass kept."""
        directions, stretches = np.linalg.qr(rng.normal(size=(3, 3))).Q, rng.normal(0, strain, 3)
        return self._transform(directions * np.exp(stretches - stretches.mean()) @ directions.T)

    def _transform(self, matrix: np.ndarray) -> "Phantom":
        return Phantom(
            [Ellipsoid(matrix @ centre, matrix @ axes, index) for centre, axes, index in self.parts]
        )

    @property
    def area_um2(self) -> float:
        shadow = self.parts[0].axes_um[:2]
        return float(np.pi * np.sqrt(np.linalg.det(shadow @ shadow.T)))

    def path_um(self, x_um: np.ndarray, y_um: np.ndarray) -> np.ndarray:
        """The optical path that the cell adds, on the grid of these rising coordinates."""
        path = np.zeros((len(y_um), len(x_um)), np.float32)
        for centre, axes, contrast in self.parts:
            (xx, xy), (_, yy) = axes[:2] @ axes[:2].T
            columns = slice(*np.searchsorted(x_um, centre[0] + np.sqrt(xx) * np.array([-1, 1])))
            rows = slice(*np.searchsorted(y_um, centre[1] + np.sqrt(yy) * np.array([-1, 1])))
            x, y = x_um[columns] - centre[0], y_um[rows, None] - centre[1]
            shadow = xx * yy - xy**2
            depth = 1 - (yy * x**2 - 2 * xy * x * y + xx * y**2) / shadow
            path[rows, columns] += 2 * contrast * abs(np.linalg.det(axes)) * np.sqrt(depth.clip(0) / shadow)
        return path


def propagate_wave(
    phase: np.ndarray, distance_um: float, pixel_size_um: float, wavelength_um: float, aperture: float
) -> np.ndarray:
    """A thin phase object's field at ``distance_um``, by the angular spectrum, within the aperture."""
    fy, fx = (np.fft.fftfreq(side, pixel_size_um) for side in phase.shape)
    sine_squared = (wavelength_um / MEDIUM_INDEX) ** 2 * (fy[:, None] ** 2 + fx**2)
    passed = sine_squared < (aperture / MEDIUM_INDEX) ** 2
    delay = 2 * np.pi * MEDIUM_INDEX / wavelength_um * (np.sqrt(1 - sine_squared * passed) - 1)
    return np.fft.ifft2(np.fft.fft2(np.exp(1j * phase)) * passed * np.exp(1j * delay * distance_um))
