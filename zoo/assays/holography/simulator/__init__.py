"""``cytozoo simulate holography``: off-axis holograms of cells that roll as they flow along y."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import polars as pl

from zoo.assays.base import Simulator, SimulatorSettings, Tables
from zoo.assays.holography.simulator.phantoms import CELL_TYPES, Phantom, propagate_wave
from zoo.errors import UserError, nearest
from zoo.io.image_formats.optics import Optics, stack_writer
from zoo.progress import progress
from zoo.settings import setting

APERTURE = 0.4
FIELD_UM = (76.8, 51.2)
LANES_UM = (14.0, 37.0)
SPACING_UM = (21.0, 30.0)
WINDOW_UM = 32.0
EDGE_UM = 9.0


@dataclass(frozen=True)
class HologramSettings(SimulatorSettings):
    classes: list[str] = setting(list(CELL_TYPES), "the cell types")
    runs: int = setting(4, "recordings of each class", ge=1, le=1000)
    cells: int = setting(8, "in each recording", ge=1, le=10_000)
    views: int = setting(10, "about how often a cell is seen whole, over one turn", ge=2, le=200)
    pixel_size_um: float = setting(0.2, "width of a pixel in the sample", ge=0.05, le=0.25)
    wavelength_nm: float = setting(532.0, "of the laser", ge=400, le=1100)
    defocus_um: float = setting(10.0, "cells lie up to this far from the focal plane", ge=0, le=20)
    aberration_rad: float = setting(6.0, "size of the background's tilt, curvature and coma", ge=0, le=30)
    strain: float = setting(
        0.05, "share by which the flow stretches a cell, anew in each frame", ge=0, le=0.1
    )
    noise: float = setting(1.0, "strength of speckle and camera noise", ge=0, le=5)

    def __post_init__(self) -> None:
        Optics(self.pixel_size_um, self.wavelength_nm).check()
        for name in set(self.classes) - set(CELL_TYPES):
            raise UserError(f"classes: there is no cell type '{name}'. {nearest(name, CELL_TYPES)}")


@dataclass(frozen=True)
class RollingCell:
    phantom: Phantom
    x_um: float
    start_um: float
    step_um: float
    roll_rad: float
    defocus_um: float


class SimulatedRun:
    """One run, with batch effects on its optics and on its cells' size and density."""

    def __init__(self, label: str, settings: HologramSettings, rng: np.random.Generator) -> None:
        self.settings, self.rng = settings, rng
        self.shape = tuple(round(side / settings.pixel_size_um) for side in FIELD_UM)
        kind = CELL_TYPES[label]
        kind = kind._replace(
            radius_um=kind.radius_um * rng.lognormal(0, 0.015),
            contrast=kind.contrast * rng.lognormal(0, 0.015),
        )
        steps = (FIELD_UM[0] - 2 * EDGE_UM) / settings.views * rng.uniform(0.9, 1.1, len(LANES_UM))
        fronts = EDGE_UM + rng.uniform(0, 8, len(LANES_UM))
        self.cells = []
        for number in range(settings.cells):
            lane = number % len(LANES_UM)
            self.cells.append(
                RollingCell(
                    Phantom.draw(kind, rng),
                    LANES_UM[lane] + rng.uniform(-1.5, 1.5),
                    fronts[lane],
                    steps[lane],
                    2 * np.pi / settings.views * rng.uniform(0.8, 1.2),
                    rng.uniform(-settings.defocus_um, settings.defocus_um),
                )
            )
            fronts[lane] -= rng.uniform(*SPACING_UM)
        self.frames = max(int((FIELD_UM[0] - cell.start_um) / cell.step_um) for cell in self.cells) + 1
        self._illumination, self._reference_wave = self._draw_optics()

    def holograms(self) -> Iterator[tuple[np.ndarray, list[dict[str, float]]]]:
        """Each frame, and the ground truth of the cells whose centres are in it."""
        for frame in range(self.frames):
            wave, truth = np.ones(self.shape, np.complex64), []
            for number, cell in enumerate(self.cells, start=1):
                y_um = cell.start_um + cell.step_um * frame
                if -WINDOW_UM / 2 < y_um < FIELD_UM[0] + WINDOW_UM / 2:
                    phantom = cell.phantom.roll(cell.roll_rad * frame).flex(self.settings.strain, self.rng)
                    self._add_cell(wave, phantom, cell.x_um, y_um, cell.defocus_um)
                    place = {"cell_id": number, "frame": frame, "x_um": cell.x_um, "y_um": y_um}
                    sizes = {"area_um2": phantom.area_um2, "dry_mass_pg": phantom.dry_mass_pg}
                    truth += [place | sizes | {"defocus_um": cell.defocus_um}] * bool(0 < y_um < FIELD_UM[0])
            yield self._record_hologram(wave), truth

    def _record_hologram(self, wave: np.ndarray) -> np.ndarray:
        drift = np.complex64(np.exp(1j * self.rng.normal(0, 0.3)))
        grey = 50 * np.abs(wave * self._illumination * drift + self._reference_wave) ** 2
        noise = np.sqrt(1 + 0.05 * grey) * self.rng.standard_normal(self.shape, np.float32)
        return np.rint(grey + self.settings.noise * noise).clip(0, 255).astype(np.uint8)

    def _add_cell(
        self, wave: np.ndarray, phantom: Phantom, x_um: float, y_um: float, defocus_um: float
    ) -> None:
        pixel_um, wavelength_um = self.settings.pixel_size_um, self.settings.wavelength_nm / 1000
        rows, columns = (
            round((middle - WINDOW_UM / 2) / pixel_um) + np.arange(round(WINDOW_UM / pixel_um))
            for middle in (y_um, x_um)
        )
        phase = 2 * np.pi / wavelength_um * phantom.path_um(columns * pixel_um - x_um, rows * pixel_um - y_um)
        own = propagate_wave(phase, defocus_um, pixel_um, wavelength_um, APERTURE)
        down, across = ((at >= 0) & (at < side) for at, side in zip((rows, columns), self.shape, strict=True))
        wave[np.ix_(rows[down], columns[across])] *= own[np.ix_(down, across)]

    def _draw_optics(self) -> tuple[np.ndarray, np.ndarray]:
        rng, (rows, columns) = self.rng, np.indices(self.shape)
        y, x = (
            (2 * at - side) / max(self.shape) for at, side in zip((rows, columns), self.shape, strict=True)
        )
        shapes = np.array([x, y, x**2 + y**2, (x**2 - y**2) / 3, x * y / 3, (x**2 + y**2) * x / 10])
        aberration = np.tensordot(self.settings.aberration_rad * rng.uniform(-1, 1, len(shapes)), shapes, 1)
        speckle = cv2.GaussianBlur(rng.normal(size=(*self.shape, 2)), (0, 0), 3) @ [1, 1j]
        speckle *= 0.04 * self.settings.noise / speckle.std()
        illumination = np.exp(1j * aberration - 0.15 * (x**2 + y**2)) * (1 + speckle)
        # The reference beam comes from any of the four diagonals, so the sideband's sign is random.
        angle = np.pi / 4 + np.pi / 2 * rng.integers(4) + rng.uniform(-0.1, 0.1)
        tilt = 2 * np.pi * 0.37 * (np.sin(angle) * rows + np.cos(angle) * columns)
        return illumination.astype(np.complex64), np.exp(1j * tilt).astype(np.complex64)


def simulate(settings: HologramSettings, folder: Path) -> Tables:
    optics, rows = Optics(settings.pixel_size_um, settings.wavelength_nm), []
    runs = [(label, run) for label in dict.fromkeys(settings.classes) for run in range(1, settings.runs + 1)]
    for label, run in progress(runs, "Simulating", unit="runs"):
        rng = np.random.default_rng([settings.seed, list(CELL_TYPES).index(label), run])
        name = f"{label}/run{run}/holograms.tif"
        recording = SimulatedRun(label, settings, rng)
        with stack_writer(folder / name, optics, recording.frames * math.prod(recording.shape)) as write:
            for hologram, truth in recording.holograms():
                write(hologram)
                rows += [{"file": name, "label": label, "run": f"run{run}"} | row for row in truth]
    views = pl.DataFrame(rows)
    cells = views.group_by("file", "label", "run", "cell_id", maintain_order=True).agg(
        pl.first("dry_mass_pg", "defocus_um"), pl.mean("area_um2"), views=pl.len()
    )
    return {"truth": cells, "truth_views": views}


SIMULATOR = Simulator("Simulated holograms", HologramSettings, simulate)
