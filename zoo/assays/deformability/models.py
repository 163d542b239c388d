"""Loading and applying an analysis's checkpoints: segmenter, frame filter and classifier."""

from functools import partial

import polars as pl

from zoo.assays.checkpoints import hashes, load_once
from zoo.assays.deformability.scanning import Scan, scan_video
from zoo.assays.deformability.segmentation import CELL_CLASS, Detections, FrameSegmenter
from zoo.assays.deformability.settings import DeformabilitySettings
from zoo.assays.refining import hash_refiner, refine_outlines
from zoo.errors import UserError
from zoo.io.video.events import StoredEvents
from zoo.io.video.reading import Video
from zoo.pretrained.channel_segmenter import ChannelSegmenter
from zoo.pretrained.checkpoint import SEGMENTER_KINDS
from zoo.pretrained.loading import resolve_device
from zoo.pretrained.runtime import OnnxRuntime, available_threads
from zoo.processing.encoders.base import TableEncoder, as_table
from zoo.processing.encoders.channel import FrameEncoder
from zoo.processing.encoders.tracks import TrackEncoder

MOST_THREADS = 8
LEAST_SIDE_PX = 8
WORKING_PIXEL_UM = 0.6
"""Frames are binned as far as keeps a pixel within this width."""


def checkpoints(settings: DeformabilitySettings) -> dict[str, str]:
    classifiers = hashes(settings.chosen_filter, settings.classifier, kind="classification")
    return hashes(settings.chosen_segmenter, kind=SEGMENTER_KINDS) | classifiers | hash_refiner(settings)


def load_segmenter(settings: DeformabilitySettings, pixel_size_um: float) -> tuple[FrameSegmenter, int]:
    """The segmenter, and the number of threads that may use it at once."""
    segmenter = load_once(settings.chosen_segmenter, device=settings.device)
    if not isinstance(segmenter, ChannelSegmenter):
        raise UserError(
            f"segmenter={settings.segmenter} has not learnt from a channel's frames.",
            setting="segmenter",
            remedy="Train it with experiment=unet init=unet.channel.",
        )
    frame_filter = load_once(settings.chosen_filter, "classification") if settings.chosen_filter else None
    if frame_filter and not (
        isinstance(frame_filter.encoder, FrameEncoder) and CELL_CLASS in frame_filter.classes
    ):
        raise UserError(
            f"frame_filter={settings.frame_filter} is no frame_filter with a class '{CELL_CLASS}'.",
            setting="frame_filter",
        )
    threads = 1
    if resolve_device(settings.device) == "cpu" and segmenter.checkpoint and segmenter.checkpoint.graph:
        # Small windows gain little from two threads within the network, and much from two beside each other.
        segmenter = segmenter.with_runtime(OnnxRuntime(segmenter.checkpoint.graph, threads=1))
        threads = min(available_threads(), settings.workers or MOST_THREADS, MOST_THREADS)
    binning = max(1, int(WORKING_PIXEL_UM / pixel_size_um + 1e-6))
    refine = partial(refine_outlines, settings=settings)
    # torch has threads of its own.
    return FrameSegmenter(segmenter, frame_filter, binning, refine), 1 if settings.refine else threads


def segment_recording(
    video: Video, settings: DeformabilitySettings, stored: StoredEvents | None = None
) -> Scan:
    """``settings`` are calibrated. Cells far from the ``stored`` ones are passed over."""
    assert settings.pixel_size_um is not None
    if not video.count:
        return Scan(Detections.concatenate([]), 0, 0, None, video.shape, 1)
    segmenter, threads = load_segmenter(settings, settings.pixel_size_um)
    if min(video.shape) < LEAST_SIDE_PX * segmenter.binning:
        message = f"{video.path} has frames too small to hold a cell."
        raise UserError(message, setting="pixel_size_um", remedy="Check pixel_size_um.")
    return scan_video(video, segmenter, settings.events, threads, stored.places_px if stored else None)


def classify_cells(cells: pl.DataFrame, tracks: pl.DataFrame, name: str, has_channel: bool) -> pl.DataFrame:
    """``cells`` with the classifier's columns, which are null for those that are dropped."""
    classifier = load_once(name, "classification")
    if not isinstance(classifier.encoder, TableEncoder):
        raise UserError(
            f"classifier={name} reads neither features, tracks nor outlines.",
            setting=("classifier", "crops"),
            remedy="Train one on an analysis. If it reads crops, add crops=true.",
        )
    rows = kept = cells.filter("kept")
    if isinstance(classifier.encoder, TrackEncoder):
        rows = tracks.filter(pl.col("reason").is_null()).join(kept, "cell_id", "semi", maintain_order="left")
        if not has_channel and classifier.encoder.x_range_um[0] < 0:  # its x counts from an entrance
            rows = rows.clear()
    if rows.is_empty():
        return cells.with_columns(prediction=pl.lit(None, pl.String))
    samples = classifier.encoder.from_table(as_table(rows, f"The table for classifier={name}"))
    answers = classifier.table(samples).select(
        pl.col("cell_id").cast(pl.Int64),
        pl.exclude("cell_id", "sample", "row", "reason"),
        why_unclassified="reason",
    )
    return cells.join(answers, "cell_id", "left", maintain_order="left")
