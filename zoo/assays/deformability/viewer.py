"""A recording's frames for the app. Only the frames around the one shown are segmented and tracked."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
import polars as pl

from zoo.assays.base import Tables
from zoo.assays.deformability.events import tabulate_events
from zoo.assays.deformability.models import segment_recording
from zoo.assays.deformability.opening import open_recording
from zoo.assays.deformability.recording import SHIFT_BITS, Recording, outlines_px, tabulate_scan, to_subpixels
from zoo.assays.deformability.scanning import Scan
from zoo.assays.deformability.settings import DeformabilitySettings
from zoo.assays.viewing import Field, Preview, PreviewCacheKey, Row, Sample, Spot, Viewer, find_closest
from zoo.errors import UserError
from zoo.io.files import InputFile
from zoo.io.video.events import StoredEvents
from zoo.io.video.reading import Video

BLOCK_FRAMES = 1000
MARGIN_FRAMES = 150
"""So that a cell at the end of a block has its whole track."""
_AFTER_SCANNING = (
    *("frame_rate_hz", "flow", "channel_start_um", "channel_axis_um", "zones_um", "classifier"),
    *("min_radius_um", "max_hull_ratio", "max_offset_um", "outlier_sd"),
)


def preview(file: InputFile, given: DeformabilitySettings) -> Preview:
    with open_recording(file, given) as (video, settings):
        if not video.count:
            raise UserError(f"{file.path} holds no frame.")
        stored = video.read_events() if video.read_events else None
    slow = PreviewCacheKey.ignoring(file, settings, *_AFTER_SCANNING)

    @lru_cache(maxsize=2)
    def tabulate_block(block: int) -> Recording:
        start, found = _scan_block(slow, block)
        numbers = None if video.numbers is None or settings.events else video.numbers[start:]
        own = stored and stored.excerpt(start, start + found.frames)
        recording = tabulate_events(found, settings, own) if own else tabulate_scan(found, settings, numbers)
        frames = recording.tracks["frame"].to_numpy()
        places = start + (frames if numbers is None else np.searchsorted(numbers, frames))
        return replace(recording, tracks=recording.tracks.with_columns(frame=places))

    def detections_in(frame: int) -> pl.DataFrame:
        return tabulate_block(frame // BLOCK_FRAMES).tracks.filter(frame=frame).rename({"cell_id": "id"})

    def view(frame: int) -> Field:
        recording, detections = tabulate_block(frame // BLOCK_FRAMES), detections_in(frame)
        with open_recording(file, settings) as (opened, _):
            if not len(image := np.array(opened.read(frame, frame + 1))):
                raise UserError(f"{file.path} ends before frame {frame}.")
        labels = np.zeros(image.shape, np.int32)
        for number, outline in zip(detections["id"], outlines_px(detections, recording.layout), strict=True):
            cv2.fillPoly(labels[0], [to_subpixels(outline)], number, shift=SHIFT_BITS)
        cells = recording.cells.rename({"cell_id": "id"}).join(detections, "id", "semi").drop("first_frame")
        caption = f"Nearby, {recording.cells['kept'].sum():,} of {len(recording.cells):,} cells are kept."
        return Field(
            caption,
            "cells",
            cells,
            {},
            image,
            labels,
            settings.chosen_segmenter,
            pixel_um=settings.pixel_size_um,
        )

    def first() -> int:
        recording = tabulate_block(0)
        tracks = recording.tracks.join(recording.cells.filter("kept"), "cell_id", "semi")
        frames = (tracks if len(tracks) else recording.tracks).filter(pl.col("frame") < BLOCK_FRAMES)["frame"]
        return min(frames.mode(), default=0)

    def find(row: Row, tables: Tables) -> Spot:
        if "cell_id" not in row:
            return Spot(first())
        row, frames = _locate_row(row, tables, video, stored)
        detections = pl.concat(detections_in(int(frame)) for frame in frames)
        number = find_closest(detections, row, "x_um", "y_um", "area_um2") if row else None
        return Spot(detections.filter(id=number)["frame"][0] if number else int(frames[0]), number)

    return Preview("frame", video.count, view, find, first, counts_from=0)


def _locate_row(row: Row, tables: Tables, video: Video, stored: StoredEvents | None) -> tuple[Row, list[int]]:
    """The cell's detection in which it is most stretched, and the frames that may show it."""
    track = tables["tracks"].filter(file=row["file"], cell_id=row["cell_id"])
    if stored and stored.places_px is not None:  # each event has a picture of its own
        frames = [row["cell_id"] - 1] if row["cell_id"] <= video.count else []
    else:
        track = track.filter(frame=row["frame"]) if "frame" in row else track
        track = track.sort("kept", "aspect_ratio").tail(1)
        # Several events can come from one of the camera's frames.
        numbers = np.arange(video.count) if video.numbers is None else video.numbers
        frames = np.flatnonzero(
            np.isin(numbers, track["frame"] if len(track) else row.get("frame", -1))
        ).tolist()
    if not frames:
        raise UserError("This event has no picture.")
    return track.row(0, named=True) if len(track) else {}, frames


@lru_cache(maxsize=4)
def _scan_block(slow: PreviewCacheKey[DeformabilitySettings], block: int) -> tuple[int, Scan]:
    """The block's first frame, and its detections."""
    with open_recording(slow.file, slow.settings) as (video, settings):
        start = max(0, block * BLOCK_FRAMES - MARGIN_FRAMES)
        stop = min(video.count, (block + 1) * BLOCK_FRAMES + MARGIN_FRAMES)
        return start, segment_recording(video.excerpt(start, stop), settings)


VIEWER = Viewer(
    preview,
    Sample({"runs": "3", "frames": "200", "cells_per_frame": "1.5", "pixel_size_um": "0.4"}, "recordings"),
    plotted=("cells", "area_um2", "deformability"),
    compared=("cells", {"value": "ar_r1"}),
    first=("pixel_size_um", "frame_rate_hz", "min_radius_um", "classifier"),
    models={
        "segmenter": ("unet.channel", "mask_rcnn.channel"),
        "refine": ("sam2.tiny",),
        "frame_filter": ("frame_filter.channel",),
        "classifier": ("cnn_gru.hl60_sim", "gru.hl60_sim", "morphology_cnn.hl60_sim"),
    },
)
