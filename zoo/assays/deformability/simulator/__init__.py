"""``cytozoo simulate deformability``: recordings of the paper's channel, with their ground truth."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from zoo.assays.base import Simulator, SimulatorSettings, Tables
from zoo.assays.deformability.simulator.appearance import Appearance
from zoo.assays.deformability.simulator.filming import Microscope, Passage, film_cells, schedule_passages
from zoo.assays.deformability.simulator.mechanics import CELL_TYPES
from zoo.assays.deformability.simulator.writing import write_video
from zoo.errors import UserError, nearest
from zoo.io.files import write_json
from zoo.processing.random_fields import log_uniform
from zoo.progress import progress
from zoo.settings import setting

FIELD_UM = (36.4, 228.8)
CELL_RADIUS_UM = 6.5
LEAST_FIELD_UM = (26, 170)
MOST_FIELD_UM = 300
TRACK_COLUMNS = ("cell_id", "frame", "x_um", "y_um", "aspect_ratio", "area_um2")


@dataclass(frozen=True)
class ChannelSimulation(SimulatorSettings):
    classes: list[str] = setting(["hl60", "hl60d"], "of hl60, hl60d (cytochalasin D) and hl60n (nocodazole)")
    runs: int = setting(3, "recordings of each class, each with its own speed and focus", ge=1, le=100)
    frames: int = setting(500, "in each recording", ge=1, le=10**6)
    cells_per_frame: float = setting(1.0, "on average; the paper's recordings have about 0.22", ge=0, le=5)
    most_cells: int = setting(5, "in one frame", ge=1, le=20)
    format: Literal["raw", "raw12", "tiff", "frames", "dng", "avi", "mp4"] = setting(
        "raw", "raw, raw12 (packed), tiff, frames (a folder of TIFF), dng, avi or mp4"
    )
    pixel_size_um: float = setting(0.26, "width of a pixel", ge=0.1, le=1)
    frame_shape: list[int] | None = setting(None, "[height,width]; by default the paper's field, [140,880]")
    frame_rate_hz: float = setting(11103.0, "the rate of capture", gt=0)
    flow: Literal["right", "left"] = setting("right", "where the cells go in the picture")
    noise: float | None = setting(None, "as a share of the grey level; drawn with the look by default", ge=0)
    flicker: float = setting(0.02, "of the lamp, as a share of its light", ge=0, le=0.3)
    dirt: int = setting(8, "specks on the chip", ge=0, le=1000)
    drift: float = setting(0.2, "how much focus and the chip's place change between runs", ge=0, le=0.5)

    def __post_init__(self) -> None:
        for name in self.classes or [""]:
            if name not in CELL_TYPES:
                raise UserError(f"classes: there is no '{name}'. {nearest(name, CELL_TYPES)}")
        field_um = np.multiply(self.shape, self.pixel_size_um)
        fits = len(field_um) == 2 and (field_um >= LEAST_FIELD_UM).all() and field_um.max() <= MOST_FIELD_UM
        if not fits or self.shape[1] % 2:
            raise UserError(
                f"frame_shape={self.frame_shape}: give [height,width] with an even width, of at least "
                f"{LEAST_FIELD_UM[0]} x {LEAST_FIELD_UM[1]} um and at most {MOST_FIELD_UM} um."
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.frame_shape or [2 * round(side / self.pixel_size_um / 2) for side in FIELD_UM])


def simulate(settings: ChannelSimulation, folder: Path) -> Tables:
    """The seed draws one microscope for all classes, so that appearance is no confounder."""
    rng = np.random.default_rng(settings.seed)
    usual = _draw_microscope(settings, rng)
    recordings, tracks = [], []
    runs = [(label, run) for label in dict.fromkeys(settings.classes) for run in range(1, settings.runs + 1)]
    for label, run in progress(runs, "Filming", unit="recordings"):
        microscope = usual.add_drift(rng, settings.drift)
        passages = schedule_passages(
            CELL_TYPES[label], microscope, settings.frames, settings.cells_per_frame, settings.most_cells, rng
        )
        frames = film_cells(passages, microscope, settings.frames, rng)
        frames = frames if settings.flow == "right" else (frame[:, ::-1] for frame in frames)
        stem = folder / "recordings" / label / f"run{run}"
        path = write_video(stem, frames, settings.format, settings.frames, settings.frame_rate_hz)
        camera = {"pixel_size_um": settings.pixel_size_um, "frame_rate_hz": settings.frame_rate_hz}
        write_json(stem.with_suffix(".json"), camera | {"frame_shape": settings.shape})
        names = {"file": path.relative_to(folder).as_posix(), "label": label}
        truth = _tabulate_ground_truth(passages, microscope, settings.frames)
        tracks.append(truth.select(*(pl.lit(name).alias(key) for key, name in names.items()), pl.all()))
        facts = {"cells": len(passages), "channel_start_um": microscope.start_um}
        recordings.append(names | facts | {"blur_um": microscope.appearance.blur_px * settings.pixel_size_um})
    x, ratio = pl.col("x_um"), pl.col("aspect_ratio")
    cells = (
        pl.concat(tracks)
        .group_by("file", "label", "cell_id", maintain_order=True)
        .agg(
            radius_um=(pl.first("area_um2") / np.pi).sqrt(),
            ar_r1=ratio.filter(x.is_between(0, 50)).max(),
            ar_r3=ratio.filter(x.is_between(100, 150)).max(),
        )
    )
    return {"truth": pl.DataFrame(recordings), "true_cells": cells, "true_tracks": pl.concat(tracks)}


def _draw_microscope(settings: ChannelSimulation, rng: np.random.Generator) -> Microscope:
    height, width = settings.shape
    appearance = Appearance.random(rng, CELL_RADIUS_UM / settings.pixel_size_um)
    noise = max(abs(appearance.body), abs(appearance.rim)) * log_uniform(rng, 0.03, 0.25)
    return Microscope(
        (height, width),
        settings.pixel_size_um,
        (width * settings.pixel_size_um - 150) * 0.54,
        height * settings.pixel_size_um / 2,
        appearance,
        noise if settings.noise is None else settings.noise,
        settings.flicker,
        settings.dirt,
    )


def _tabulate_ground_truth(passages: list[Passage], microscope: Microscope, frames: int) -> pl.DataFrame:
    """A row for each frame in which any of a cell shows. ``whole`` says whether all of it does."""
    rows = [
        (number, passage.first_frame + step, place.real, place.imag, ratio, np.pi * passage.cell.radius_um**2)
        for number, passage in enumerate(passages, start=1)
        for step, (place, ratio) in enumerate(zip(passage.place_um, passage.aspect_ratios, strict=True))
    ]
    schema = dict.fromkeys(TRACK_COLUMNS[:2], pl.Int64) | dict.fromkeys(TRACK_COLUMNS[2:], pl.Float64)
    half_length = (pl.col("area_um2") / np.pi * pl.col("aspect_ratio")).sqrt()
    from_edge = pl.col("x_um") + microscope.start_um
    room = pl.min_horizontal(from_edge, microscope.shape[1] * microscope.pixel_um - from_edge)
    table = pl.DataFrame(rows, schema, orient="row").filter(room > -half_length, pl.col("frame") < frames)
    return table.with_columns(whole=room > half_length)


SIMULATOR = Simulator("Simulated deformability cytometry", ChannelSimulation, simulate)
