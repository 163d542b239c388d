"""Viscoelastic cells in the undulating channel, matched to the paper's real ones."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

X_UM = np.arange(-120.0, 260.0, 0.5)
ORDERS = np.arange(3, 7)
"""The Fourier modes of the lumps on an outline."""
STRETCH, SHEAR, SHEATH = 0.3, 0.6, 0.35
"""The stress's parts: from speeding up, from the walls, and from the sheath flow at the entrance."""


@dataclass(frozen=True)
class CellType:
    radius_um: float
    radius_sd_um: float
    compliance: float
    """The strain that the channel's entrance would cause if it acted for long."""
    compliance_spread: float
    relaxation_um: float
    """How far a cell travels while it relaxes."""
    lumps: float
    """An assumption: both drugs are known to raise blebs, but the paper gives no sizes."""


CELL_TYPES = {
    "hl60": CellType(6.52, 0.58, 0.32, 0.3, 13.0, 0.011),
    "hl60d": CellType(6.44, 0.62, 0.43, 0.21, 13.5, 0.017),
    "hl60n": CellType(6.22, 0.72, 0.33, 0.48, 22.0, 0.02),
}


@dataclass(frozen=True)
class Cell:
    radius_um: float
    step_um: float
    """A frame's travel at its mean speed."""
    strain: np.ndarray
    """The logarithm of its aspect ratio at each of ``X_UM``."""
    lumps: np.ndarray

    def path(self, start_um: float, stop_um: float) -> np.ndarray:
        """Where it is in each frame."""
        first, last = np.interp([start_um, stop_um], X_UM, _TRAVEL)
        return np.interp(np.arange(first, last, self.step_um), _TRAVEL, X_UM)

    def aspect_ratios(self, x_um: np.ndarray) -> np.ndarray:
        return np.exp(np.interp(x_um, X_UM, self.strain))

    def radii(self, aspect_ratios: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """(frames, angles), in um. The area stays the same."""
        stretch = np.sqrt(aspect_ratios)[:, None]
        at_rest = np.cos(angles) / stretch + 1j * np.sin(angles) * stretch
        turns = np.exp(1j * ORDERS * np.angle(at_rest)[..., None])
        return self.radius_um * (1 + (turns @ self.lumps).real) / np.abs(at_rest)


def flow_speed(x_um: np.ndarray) -> np.ndarray:
    """Relative to a cell's mean speed: fast in the narrows, and slow elsewhere."""
    inlet, outlet = expit((x_um + 12) / 11), expit((x_um - 160) / 11)
    cavity = expit((x_um - 52) / 6) - expit((x_um - 97) / 6)
    return 0.3 + 0.93 * (inlet - outlet) - 0.55 * cavity


def draw_run(kind: CellType, count: int, rng: np.random.Generator) -> list[Cell]:
    """The cells of one recording, with its batch effects on speed, size and compliance."""
    step_um = rng.uniform(6.1, 8.0) * rng.normal(1, 0.02, count)
    radius_um = rng.normal(kind.radius_um + rng.normal(0, 0.12), kind.radius_sd_um, count).clip(min=3)
    compliance = kind.compliance * rng.lognormal(rng.normal(0, 0.04), kind.compliance_spread, count)
    strain = _integrate_strain(compliance, kind.relaxation_um * rng.lognormal(0, 0.2, count))
    strain += rng.normal(0, 0.08, (count, 1))  # the resting shape
    sizes = kind.lumps * rng.lognormal(0, 0.3, (count, 1)) * ORDERS[0] / ORDERS
    lumps = sizes * (rng.normal(size=sizes.shape) + 1j * rng.normal(size=sizes.shape))
    return [Cell(*values) for values in zip(radius_um, step_um, strain, lumps, strict=True)]


def _integrate_strain(compliance: np.ndarray, relaxation_um: np.ndarray) -> np.ndarray:
    """Kelvin-Voigt cells, stretched where the flow speeds up and by the walls' shear where it is fast."""
    speed = flow_speed(X_UM)
    stretching = np.gradient(speed, X_UM)
    stress = STRETCH * stretching / stretching.max() + SHEAR * (speed / speed.max()) ** 2
    stress += SHEATH * np.exp(-0.5 * ((X_UM + 10) / 20) ** 2)
    strain = np.zeros((len(compliance), len(X_UM)))
    for at in range(1, len(X_UM)):
        approach = (X_UM[at] - X_UM[at - 1]) / (relaxation_um * speed[at])
        strain[:, at] = strain[:, at - 1] + approach * (compliance * stress[at] - strain[:, at - 1])
    return strain


_TRAVEL = np.cumsum(np.gradient(X_UM) / flow_speed(X_UM))
