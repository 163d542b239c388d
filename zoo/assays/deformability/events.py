"""An RT-DC file's events as rows: the stored features, and beside them our outline of the same cell."""

from dataclasses import replace

import numpy as np
import polars as pl

from zoo.assays.deformability.filters import filter_events, first_reason
from zoo.assays.deformability.recording import Recording, tabulate_scan
from zoo.assays.deformability.scanning import Scan
from zoo.assays.deformability.segmentation import Detections
from zoo.assays.deformability.settings import DeformabilitySettings
from zoo.io.video.events import StoredEvents

STORED_SHAPE = ("area_um", "deform", "aspect", "area_ratio", "bright_avg", "bright_sd")
"""The stored features that a classifier learns from by default."""
OWN_REACH = 0.5
"""An outline is the event's if the stored centroid lies within this share of the way out to it."""
MOST_AREA_RATIO = 3
"""And if neither area is so many times the other, as that of a speck on a cell is."""
RESERVED = ("file", "kept", "reason", "youngs_modulus_kpa", "why_no_modulus")
NO_PICTURE, NO_CELL, REPEAT = "no picture", "no cell found", "repeats the picture before"
CLUMP = "several cells"


def tabulate_events(found: Scan, settings: DeformabilitySettings, stored: StoredEvents) -> Recording:
    """``cells`` has a row for each event. A raw recording's event has one for each cell in its picture.

    The tracks' ``frame`` and the cells' ``first_frame`` are places in the video, until ``number_events``.
    """
    are_cells, event = stored.places_px is not None, pl.col("_event")
    detections, clumps = _choose_own_cells(found.detections, stored)
    recording = tabulate_scan(replace(found, detections=detections), settings)
    ours = recording.cells.with_columns(
        _event=stored.pictured[recording.cells["first_frame"].to_numpy()], _fault=recording.tracks["reason"]
    )
    taken = {*ours.columns, *RESERVED} - {"_event"}
    features = stored.features.rename({name: f"stored_{name}" for name in taken}, strict=False)
    absences = {
        CLUMP: event.is_in(stored.pictured[clumps].tolist()),
        NO_CELL: event.is_in(stored.pictured.tolist()),
        REPEAT: event < stored.pictured.max(initial=0),
        NO_PICTURE: pl.lit(True),
    }
    cells = features.join(ours, "_event", "left", maintain_order="left_right").with_columns(
        _id=event + 1 if are_cells else pl.int_range(1, pl.len() + 1),
        why_no_outline=pl.when(pl.col("cell_id").is_null()).then(first_reason(absences)).otherwise("_fault"),
    )
    ids = cells.select("cell_id", "_id").drop_nulls()
    tracks = recording.tracks.with_columns(pl.col("cell_id").replace_strict(*ids, return_dtype=pl.Int64))
    reason = pl.coalesce("reason", "why_no_outline")
    cells = (
        filter_events(cells, settings)
        if are_cells
        else cells.with_columns(kept=reason.is_null(), reason=reason)
    )
    last = ("why_no_outline", "kept", "reason")
    cells = cells.select(pl.col("_id").alias("cell_id"), pl.exclude("cell_id", "^_.*$", *last), *last)
    return Recording(recording.layout, tracks, cells)


def number_events(recording: Recording, numbers: np.ndarray, frame_rate_hz: float | None) -> Recording:
    """With the camera's own count of frames."""
    frame = pl.lit(pl.Series(numbers)).gather("frame")
    tracks = recording.tracks.with_columns(frame=frame, time_s=frame / pl.lit(frame_rate_hz, pl.Float64))
    cells = recording.cells.with_columns(first_frame=pl.lit(pl.Series(numbers)).gather("first_frame"))
    return Recording(recording.layout, tracks, cells)


def describe_missing_outlines(cells: pl.DataFrame) -> list[str]:
    """A note, if pictures are missing or most of them do not show what the features say."""
    why = cells["why_no_outline"]
    pictureless = int((why == NO_PICTURE).sum())
    if pictureless:
        events = "Its events have" if pictureless == len(cells) else f"{pictureless:,} events have"
        return [f"{events} no picture, and so only the stored features."]
    if "pos_x" in cells and (why == NO_CELL).sum() > len(cells) / 2:
        return [
            "Most pictures show no cell at the stored position. They may be out of step with the features."
        ]
    return []


def _choose_own_cells(found: Detections, stored: StoredEvents) -> tuple[Detections, np.ndarray]:
    """In each picture, the outline about the stored centroid, or without one the picture's only outline.

    Also the pictures in which several cells could be the event. Thresholding takes a doublet for one cell.
    """
    if stored.places_px is None:
        return found, found.frame[:0]
    offset, rays = stored.places_px[found.frame] - found.place, found.radii.shape[1]
    towards = np.rint(np.nan_to_num(np.angle(offset)) / (2 * np.pi) * rays).astype(int)
    reach = np.abs(offset) / found.radii[np.arange(len(offset)), towards]
    is_own = np.where(np.isnan(reach), np.bincount(found.frame)[found.frame] == 1, reach < OWN_REACH)
    clumps = found.frame[np.isnan(reach) | (found.touches_other & (reach < 1 + OWN_REACH))]
    if stored.pixel_size_um and "area_um" in stored.features:
        area_px = (
            stored.features["area_um"].to_numpy()[stored.pictured[found.frame]] / stored.pixel_size_um**2
        )
        own_px = np.pi * np.square(found.radii).mean(axis=1)
        is_own &= ~((own_px > MOST_AREA_RATIO * area_px) | (area_px > MOST_AREA_RATIO * own_px))
    nearest_first = np.flatnonzero(is_own)[np.argsort(reach[is_own], kind="stable")]
    return found.take(nearest_first[np.unique(found.frame[nearest_first], return_index=True)[1]]), clumps
