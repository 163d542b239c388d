"""``cytozoo simulate spheroids``: a plate of images with hypoxia and a dose series."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import polars as pl
import tifffile
from numpy.random import Generator

from zoo.assays.base import Simulator, SimulatorSettings, Tables
from zoo.assays.spheroids.simulator.appearance import WellStyle, sigmoid
from zoo.assays.spheroids.simulator.growth import GreenspanModel, draw_area_noise, inhibition
from zoo.assays.spheroids.simulator.organoids import DIAMETER_SHARE, film_field, list_organoids
from zoo.assays.spheroids.simulator.scenes import Placement, render_well
from zoo.errors import UserError
from zoo.io.images import write_labels
from zoo.io.name_patterns import ROWS
from zoo.progress import progress
from zoo.settings import setting

MOST_WELLS, MOST_SCANS = 384, 1000


@dataclass(frozen=True)
class SpheroidSimulation(SimulatorSettings):
    controls: int = setting(6, "untreated wells", ge=0)
    replicates: int = setting(3, "wells for each dose", ge=0)
    doses_um: list[float] = setting(
        [0.1, 0.3, 1.0, 3.0, 10.0, 30.0], "the drug's concentrations, in micromolar"
    )
    ic50_um: float = setting(3.0, "the dose that leaves half the untreated area at the last scan", gt=0)
    treated_at_hours: float = setting(48.0, "when the drug is added", ge=0)
    hours: float = setting(168.0, "the time of the last scan", ge=0, le=2000)
    step_hours: float = setting(12.0, "the time between scans", ge=0.25)
    diameter_um: float = setting(280.0, "of the spheroids at the first scan", gt=0)
    frame_shape: tuple[int, int] = setting((288, 384), "an image's height and width")
    pixel_size_um: float = setting(5.0, "width of a pixel", gt=0)
    fluorescence: Literal["overlay", "paired", "channel", "none"] = setting(
        "overlay", "the hypoxia dye: red in a JPEG, a second file, a TIFF's second channel, or not imaged"
    )
    varied: bool = setting(False, "give each well another microscope and another kind of spheroid")
    organoids: int = setting(0, "so many in a field, on average, in place of one spheroid", ge=0, le=2000)
    fields: int = setting(1, "images of each well of organoids at each scan", ge=1, le=25)

    def __post_init__(self) -> None:
        if not 0 < self.wells <= MOST_WELLS or self.hours / self.step_hours > MOST_SCANS:
            raise UserError(
                f"A plate has 1 to {MOST_WELLS} wells, and up to {MOST_SCANS} scans. "
                "Change controls= or hours=."
            )
        is_drawable = 32 <= min(self.frame_shape) <= max(self.frame_shape) <= 8192
        if not is_drawable or min(self.doses_um, default=1) <= 0:
            raise UserError("Give frame_shape= sides of 32 to 8192 pixels, and doses_um= above zero.")

    @property
    def wells(self) -> int:
        return self.controls + self.replicates * len(self.doses_um)


def simulate_plate(settings: SpheroidSimulation) -> Tables:
    """The plate map, and the ground truth of each well at each scan."""
    rng = np.random.default_rng(settings.seed)
    hours = np.arange(0, settings.hours + 1e-6, settings.step_hours)
    doses = np.concatenate([np.zeros(settings.controls), np.repeat(settings.doses_um, settings.replicates)])
    columns = 6 if len(doses) <= 48 else 12 if len(doses) <= 96 else 24
    wells = [f"{ROWS[place // columns]}{place % columns + 1}" for place in range(len(doses))]
    culture = GreenspanModel.seed_wells(np.full(len(doses), settings.diameter_um / 2), rng)
    occupancy, is_reached = _halving_occupancy(settings, hours)
    noise = draw_area_noise(rng, (len(doses), len(hours)))
    inhibitions = inhibition(doses / settings.ic50_um * occupancy)
    areas = noise * culture.areas(hours, inhibitions, settings.treated_at_hours)
    truth = {
        "well": np.repeat(wells, len(hours)),
        "hours": np.tile(hours, len(wells)),
        "area_um2": areas.ravel().round(),
        "hypoxic_area_um2": culture.hypoxic_areas(areas).ravel().round(),
        "untreated_area_um2": (noise * culture.areas(hours)).ravel().round(),
    }
    facts = {"wells": len(wells), "scans": len(hours), "pixel_size_um": settings.pixel_size_um}
    facts["treated_at_hours"] = settings.treated_at_hours
    facts["ic50_uM"] = settings.ic50_um if is_reached else np.nan
    layout = pl.DataFrame({"well": wells, "treatment": np.where(doses, "drug", "DMSO"), "dose_uM": doses})
    return {"plate": pl.DataFrame(facts).fill_nan(None), "plate_map": layout, "truth": pl.DataFrame(truth)}


def simulate(settings: SpheroidSimulation, folder: Path) -> Tables:
    tables = simulate_plate(settings)
    for kind in ("images", "masks"):
        (folder / kind).mkdir()
    rng, shape = np.random.default_rng([settings.seed, 1]), settings.frame_shape
    if settings.organoids:
        return tables | _film_organoids(tables["truth"], settings, folder, rng)
    for scans in progress(tables["truth"].partition_by("well"), "Drawing", unit="wells"):
        style = replace(WellStyle.random(rng), inverted=False) if settings.varied else WellStyle()
        seed, middle = int(rng.integers(2**62)), rng.normal(0.5, 0.05, 2) * shape
        for well, hours, area, hypoxic in scans["well", "hours", "area_um2", "hypoxic_area_um2"].rows():
            y, x = (middle + rng.normal(0, 0.004, 2) * shape).tolist()
            body = Placement(y, x, float(np.sqrt(area / np.pi)) / settings.pixel_size_um)
            picture, extent = render_well(style, [body], shape, seed)
            name = _name_scan(well, 1, hours)
            _write_images(
                folder / "images", name, picture, _render_dye(extent, hypoxic / area, rng), settings
            )
            prefix = "plate_phase" if settings.fluorescence == "paired" else "plate"
            write_labels(folder / "masks" / f"{prefix}_{name}.tif", (extent < 1).view(np.uint8))
    return tables


def _film_organoids(
    curves: pl.DataFrame, settings: SpheroidSimulation, folder: Path, rng: Generator
) -> Tables:
    """Each organoid grows in proportion to its well's curve. The truth is what the masks show."""
    organoids, plain = [], replace(settings, fluorescence="none")
    for scans in progress(curves.partition_by("well"), "Drawing", unit="wells"):
        radii = DIAMETER_SHARE * np.sqrt(scans["area_um2"].to_numpy() / np.pi) / settings.pixel_size_um
        for field in range(1, settings.fields + 1):
            film = film_field(rng, radii, settings.organoids, settings.frame_shape, settings.varied)
            for (well, hours), (picture, labels) in zip(scans["well", "hours"].rows(), film, strict=True):
                name = _name_scan(well, field, hours)
                _write_images(folder / "images", name, picture, 0 * picture, plain)
                write_labels(folder / "masks" / f"plate_{name}.tif", labels)
                place = pl.DataFrame({"well": [well], "hours": [hours], "field": [field]})
                organoids.append(place.join(list_organoids(labels, settings.pixel_size_um), how="cross"))
    objects, scan = pl.concat(organoids), ["well", "hours"]
    totals = objects.group_by(scan).agg(pl.sum("area_um2") / settings.fields, count=pl.len())
    truth = curves.select(scan).join(totals, scan, "left", maintain_order="left").fill_null(0)
    return {"truth": truth, "organoids": objects}


def _name_scan(well: str, field: int, hours: float) -> str:
    """As IncuCyte does."""
    days, minutes = divmod(round(60 * hours), 24 * 60)
    return f"{well}_{field}_{days:02}d{minutes // 60:02}h{minutes % 60:02}m"


def _halving_occupancy(settings: SpheroidSimulation, hours: np.ndarray) -> tuple[float, bool]:
    """The occupancy at which a typical well ends at half its untreated area, and whether any does."""
    occupancies = np.append(0, np.geomspace(1e-2, 1e3, 200))
    radii = np.full(len(occupancies), settings.diameter_um / 2)
    typical = GreenspanModel.seed_wells(radii, np.random.default_rng(0), 0)
    final = typical.areas(hours, inhibition(occupancies), settings.treated_at_hours)[:, -1]
    if final[-1] > final[0] / 2:
        return 1.0, False
    return float(np.interp(-0.5, -final / final[0], occupancies)), True


def _render_dye(extent: np.ndarray, hypoxic_share: float, rng: Generator) -> np.ndarray:
    """The camera's background, autofluorescence, and the dye, from 0 to 1."""
    tissue = 0.05 * np.sqrt((1 - extent**2).clip(0))
    core = np.sqrt(hypoxic_share)
    dye = 0.5 * sigmoid((core - extent) / (0.12 * core)) if core else 0
    return (0.03 + tissue + dye + 0.012 * rng.standard_normal(extent.shape, np.float32)).clip(0, 1)


def _write_images(
    folder: Path, name: str, picture: np.ndarray, dye: np.ndarray, settings: SpheroidSimulation
) -> None:
    def write_jpeg(prefix: str, *planes: np.ndarray) -> None:
        pixels = (255 * np.dstack(planes).clip(0, 1)).round().astype(np.uint8)
        encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
        encoded.tofile(folder / f"{prefix}_{name}.jpg")

    if settings.fluorescence == "channel":
        path, resolution = folder / f"plate_{name}.tif", (1 / settings.pixel_size_um,) * 2
        pixels, stated = (4095 * np.stack([picture, dye])).astype(np.uint16), {"axes": "CYX", "unit": "um"}
        tifffile.imwrite(path, pixels, imagej=True, resolution=resolution, metadata=stated)
    elif settings.fluorescence == "overlay":
        write_jpeg("plate", picture, picture, picture + dye)
    elif settings.fluorescence == "paired":
        write_jpeg("plate_phase", picture)
        write_jpeg("plate_red", dye)
    else:
        write_jpeg("plate", picture)


SIMULATOR = Simulator("Simulated spheroids", SpheroidSimulation, simulate)
