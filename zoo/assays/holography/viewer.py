"""A recording's frames for the app, as phase. Each frame is analysed on its own, when it is shown."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
import polars as pl

from zoo.assays.base import Tables
from zoo.assays.editing import edits_of
from zoo.assays.holography.recordings import complete_optics, open_recording
from zoo.assays.holography.retrieval import Retrieval
from zoo.assays.holography.settings import HolographySettings
from zoo.assays.holography.survey import choose_retrieval
from zoo.assays.holography.views import CellDetector, paint_labels
from zoo.assays.viewing import (
    Channels,
    Field,
    Preview,
    PreviewCacheKey,
    Row,
    Sample,
    Spot,
    Viewer,
    find_closest,
)
from zoo.errors import UserError
from zoo.io.files import InputFile
from zoo.processing.phase.names import FEATURES

_AFTER_RETRIEVAL = (
    *("segmenter", "refine", "preset", "focus_range_um"),
    *("min_area_um2", "max_area_um2", "refraction_um3_pg"),
)
_FRAMES_TO_FIND_A_CELL = 12
_COLUMNS = {"id": pl.Int64, **dict.fromkeys(("x_um", "y_um", *FEATURES), pl.Float64), "reason": pl.String}


def preview(file: InputFile, settings: HolographySettings) -> Preview:
    with open_recording(file) as (video, stated):
        optics = complete_optics(file.path, settings, stated)
    retrieval = _load_retrieval(PreviewCacheKey.ignoring(file, settings, *_AFTER_RETRIEVAL))

    def view(frame: int) -> Field:
        with open_recording(file) as (opened, _):
            pixels = opened.read(frame, frame + 1)
        if not len(pixels) or (field := retrieval(pixels[0])) is None:
            raise UserError(f"Frame {frame} of {file.path} is blank.")
        detector = CellDetector(settings, optics, retrieval.sideband, is_series=video.count > 1)
        found = PreviewCacheKey.ignoring(file, settings).remember(
            "views", frame, lambda: detector.detect(field)
        )
        found, corrected = detector.correct(field, found, edits_of(file, frame), video.shape)
        views = dict(enumerate(found, start=1))
        phase, labels = np.nan_to_num(field.pad_phase(video.shape)), paint_labels(video.shape, views)
        pixel_um = detector.pixel_um
        rows = [(key, *cell.centre_px * pixel_um, *cell.features, cell.reason) for key, cell in views.items()]
        cells = pl.DataFrame(rows, _COLUMNS, orient="row").with_columns(kept=pl.col("reason").is_null())
        place = {"file": str(file.path), "frame": frame} if video.count > 1 else {}
        caption = f"Phase, up to {field.phase.max():.1f} rad"
        pictures, channels = (
            (phase[None], labels[None].astype(np.int32)),
            Channels(phase[None, None], ("Phase (rad)",)),
        )
        return Field(
            caption,
            "views",
            cells,
            place,
            *pictures,
            settings.network,
            channels,
            pixel_um,
            corrected=corrected,
        )

    def first() -> int:
        for frame in range(min(video.count, _FRAMES_TO_FIND_A_CELL)):
            with suppress(UserError):
                if view(frame).objects["kept"].any():
                    return frame
        return 0

    def find(row: Row, tables: Tables) -> Spot:
        if "cell_id" not in row:
            return Spot(int(row["frame"]) if row.get("frame") is not None else first())
        if "frame" not in row:
            views = tables["views"].filter(file=row["file"], cell_id=row["cell_id"])
            row = views.row(len(views) // 2, named=True)
        return Spot(row["frame"], find_closest(view(row["frame"]).objects, row, "x_um", "y_um"))

    return Preview("frame", video.count, view, find, first, counts_from=0)


@lru_cache(maxsize=2)
def _load_retrieval(slow: PreviewCacheKey[HolographySettings]) -> Retrieval:
    with open_recording(slow.file) as (video, _):
        return choose_retrieval(video, slow.settings)


VIEWER = Viewer(
    preview,
    Sample({"classes": "[monocyte,CHP212]", "runs": "3", "cells": "4", "views": "4"}),
    plotted=("cells", "area_um2", "dry_mass_pg"),
    compared=("cells", {"value": "dry_mass_pg"}),
    first=("pixel_size_um", "wavelength_nm", "reference", "min_area_um2", "classifier"),
    models={
        "segmenter": ("unet.phase", "threshold"),
        "refine": ("sam2.tiny",),
        "classifier": ("qpm_net.neuroblastoma_sim",),
    },
)
