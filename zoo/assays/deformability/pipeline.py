"""``cytozoo analyze deformability``: from a camera's video to each cell's track and features."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from zoo.assays.base import Assay, Batch, Cells, Dataset, Findings, Summary, TableSchema
from zoo.assays.checkpoints import load_once
from zoo.assays.classifying import class_shares, classify_crops, reads_crops
from zoo.assays.deformability.conditions import describe_confounders, summarize_recordings
from zoo.assays.deformability.crops import describe_cells, write_crops
from zoo.assays.deformability.elasticity import (
    MODULUS,
    add_moduli,
    check_medium,
    describe_outsiders,
    describe_setup,
)
from zoo.assays.deformability.events import (
    STORED_SHAPE,
    describe_missing_outlines,
    number_events,
    tabulate_events,
)
from zoo.assays.deformability.features import MOMENTS, PAPER_FEATURES, SHAPE
from zoo.assays.deformability.filters import STATIONARY
from zoo.assays.deformability.models import checkpoints, classify_cells, segment_recording
from zoo.assays.deformability.opening import camera_file, open_recording
from zoo.assays.deformability.previews import make_previews
from zoo.assays.deformability.recording import Recording, tabulate_scan
from zoo.assays.deformability.scanning import Scan
from zoo.assays.deformability.settings import DeformabilitySettings
from zoo.compiled import start_numba
from zoo.io.crop_store import CropWriter
from zoo.io.files import InputFile
from zoo.io.video.reading import VIDEO_SUFFIXES, gather_frames
from zoo.processing.contours import RADII


def gather(files: list[InputFile], settings: DeformabilitySettings) -> list[InputFile]:
    """A folder's frames are one recording. NAME.json goes with NAME.raw, or with the folder NAME."""
    check_medium(settings)  # before any long work
    return [
        replace(file, parts=(*file.parts, notes)) if (notes := camera_file(file)).is_file() else file
        for file in gather_frames(files)
    ]


def analyze(file: InputFile, settings: DeformabilitySettings, folder: Path) -> Findings:
    crops = CropWriter(folder, file.stem, ["cell_id"]) if settings.crops else None
    start_numba()
    with open_recording(file, settings) as (video, settings):
        stored = video.read_events() if video.read_events else None
        found = segment_recording(video, settings, stored)
        if stored:
            assert video.numbers is not None
            recording = tabulate_events(found, settings, stored)
            pictures = make_previews(video, found, recording, None)
            write_crops(crops, video, recording, None, settings)
            recording = number_events(recording, video.numbers, settings.frame_rate_hz)
        else:
            recording = tabulate_scan(found, settings, video.numbers)
            pictures = make_previews(video, found, recording, video.numbers)
            write_crops(crops, video, recording, video.numbers, settings)
    tracks, cells, notes = recording.tracks, recording.cells, video.notes
    if crops and settings.classifier and reads_crops(settings.classifier):
        classifier = load_once(settings.classifier, "classification")
        cells, cautions = classify_crops(cells, crops.to_store("deformability"), classifier)
        notes += cautions
    elif settings.classifier:
        cells = classify_cells(
            cells, tracks, settings.classifier, recording.layout.walls.start_um is not None
        )
    tables = {
        "cells": cells,
        "tracks": tracks.drop(RADII),
        "outlines": tracks.select(
            "cell_id", "frame", pl.col("x_um").round(3), "aspect_ratio", *RADII, "reason"
        ),
        "recordings": _describe_recording(found, recording, settings),
    }
    if stored:
        tables["recordings"] = tables["recordings"].hstack(describe_setup(stored, settings))
        notes += describe_missing_outlines(cells)
    if cells.is_empty():
        notes.append("No cell was found.")
    elif recording.layout.walls.start_um is None and not settings.events:
        notes.append(
            "No undulating channel was found, so x runs from the picture's edge and the zones' features are "
            "empty. If there is one, check pixel_size_um, or give channel_start_um and zones_um."
        )
    if cells["kept"].sum() < cells.height / 4:
        reason = cells["reason"].drop_nulls().mode().sort()[0]
        advice = "" if settings.events else " If the frames are separate events, add events=true."
        if STATIONARY in cells["reason"]:
            advice += " If the flow runs up or down the picture, turn the frames."
        notes.append(f"Most cells are dropped, chiefly as '{reason}'.{advice}")
    return Findings(tables | (crops.tables if crops else {}), pictures, notes)


def derive(batch: Batch[DeformabilitySettings]) -> Findings:
    """Not in the workers: dclab takes a second to import, and may be installed after the first run."""
    if "why_no_outline" not in batch.tables["cells"]:
        return Findings({})
    settings = {file: own for file, (_, own) in batch.inputs.items()}
    return add_moduli(batch.tables["cells"], batch.tables["recordings"], settings)


def summarize(batch: Batch[DeformabilitySettings]) -> Summary:
    cells = batch.tables["cells"]
    recordings = summarize_recordings(batch.tables["recordings"], cells)
    tables = {"recordings": recordings}
    notes = describe_outsiders(cells) + describe_confounders(recordings)
    if batch.settings.classifier:
        classifier = load_once(batch.settings.classifier, "classification")
        tables["shares"], cautions = class_shares(cells, classifier)
        notes += cautions
    shapes = ("area_um", "deform", MODULUS) if "deform" in recordings else ("radius_um", "ar_r1")
    shown = ("file", "label", "frames", "cells", "kept_cells", *shapes, "deformability")
    return Summary(recordings.select(name for name in shown if name in recordings), tables, notes)


def _describe_recording(found: Scan, recording: Recording, settings: DeformabilitySettings) -> pl.DataFrame:
    layout = recording.layout
    facts = {
        "frames": found.frames,
        "segmented_frames": found.segmented_frames,
        "events": settings.events,
        "flow": "right" if layout.direction > 0 else "left",
    }
    lengths = {
        "pixel_size_um": layout.pixel_um,
        "frame_rate_hz": settings.frame_rate_hz,
        "channel_start_um": layout.walls.start_um,
        "channel_axis_um": layout.walls.axis_um,
    }
    return pl.DataFrame([facts | lengths], schema_overrides=dict.fromkeys(lengths, pl.Float64)).fill_nan(None)


ASSAY = Assay(
    "Deformability",
    DeformabilitySettings,
    VIDEO_SUFFIXES,
    analyze,
    summarize,
    checkpoints,
    gather=gather,
    derive=derive,
    cells=Cells(["cells"], describe_cells),
    datasets={
        "features": Dataset("cells", (*PAPER_FEATURES, *SHAPE, *MOMENTS, *STORED_SHAPE), ["cell_id"]),
        "tracks": Dataset("tracks"),
        "outlines": Dataset("outlines"),
    },
    schemas={
        "recordings": TableSchema(keys=("file",)),
        "cells": TableSchema(keys=("file", "cell_id")),
        "tracks": TableSchema(parent="cells"),
        "outlines": TableSchema(parent="cells"),
    },
)
