"""Simulated growth after Greenspan (1972): a proliferating rim, a quiescent zone and a necrotic core."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator

RATE_PER_HOUR = 0.028  # of the dividing cells' volume
HYPOXIC_FROM_UM = 210.0
NECROTIC_FROM_UM = 300.0
DECAY = 0.8  # of the necrotic core, against the rate of division
MOST_INHIBITION = 1.6  # past 1, the drug kills
_STEP_HOURS = 0.5


@dataclass(frozen=True)
class GreenspanModel:
    """An entry for each well."""

    radius_um: np.ndarray
    rate_per_hour: np.ndarray
    hypoxic_from_um: np.ndarray

    @classmethod
    def seed_wells(cls, radius_um: np.ndarray, rng: Generator, variation: float = 1.0) -> "GreenspanModel":
        deviations = variation * rng.standard_normal((3, len(radius_um))) * [[0.04], [0.04], [0.01]]
        size, rate, oxygen = np.exp(deviations)
        return cls(radius_um * size, RATE_PER_HOUR * rate, HYPOXIC_FROM_UM * oxygen)

    def areas(
        self, hours: np.ndarray, inhibition: np.ndarray | float = 0.0, from_hours: float = 0.0
    ) -> np.ndarray:
        """(wells, hours), in square micrometres. ``inhibition`` acts after ``from_hours``."""
        clock = np.arange(0, hours[-1] + _STEP_HOURS, _STEP_HOURS)
        radii = [self.radius_um]
        for now in clock[:-1]:
            radius = radii[-1]
            resting, dead = (
                (1 - (onset / radius) ** 2).clip(0) ** 1.5
                for onset in (self.hypoxic_from_um, NECROTIC_FROM_UM)
            )
            net = (1 - resting) * (1 - inhibition * (now >= from_hours)) - DECAY * dead
            radii.append(radius * np.exp(_STEP_HOURS * self.rate_per_hour * net / 3))
        return np.pi * np.array([np.interp(hours, clock, well) for well in np.transpose(radii)]) ** 2

    def hypoxic_areas(self, areas: np.ndarray) -> np.ndarray:
        return (areas - np.pi * self.hypoxic_from_um[:, None] ** 2).clip(0)


def inhibition(occupancy: np.ndarray) -> np.ndarray:
    """``occupancy`` is the dose over the drug's binding constant."""
    return MOST_INHIBITION * occupancy / (1 + occupancy)


def draw_area_noise(rng: Generator, shape: tuple[int, ...], noise: float = 0.012) -> np.ndarray:
    """A factor for each well and scan: log-normal noise as a spheroid rolls, and a random walk."""
    return np.exp(noise * (rng.standard_normal(shape) + 0.4 * rng.standard_normal(shape).cumsum(axis=1)))


def simulate_curves(wells: int, seed: int, radii_um: tuple[float, ...] = (110, 145, 180)) -> pl.DataFrame:
    """Untreated wells of several seeding densities, every 6 h for 10 days."""
    rng, hours = np.random.default_rng(seed), np.arange(0.0, 241, 6)
    culture = GreenspanModel.seed_wells(np.resize(radii_um, wells), rng)
    areas = culture.areas(hours) * draw_area_noise(rng, (wells, len(hours)))
    return pl.DataFrame(
        {
            "well": np.repeat([f"W{number + 1}" for number in range(wells)], len(hours)),
            "hours": np.tile(hours, wells),
            "area_um2": areas.ravel().round(),
            "hypoxic_area_um2": culture.hypoxic_areas(areas).ravel().round(),
        }
    )
