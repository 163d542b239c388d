"""A file's stacks for the app. The network runs once, so a changed limit only stitches and counts again."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from zoo.assays.base import Tables
from zoo.assays.nuclei.channels import Staining, names_other_signal, read_staining
from zoo.assays.nuclei.counting import Count
from zoo.assays.nuclei.segmenters import segment_stack
from zoo.assays.nuclei.series import SeriesAnalysis, looks_nuclear
from zoo.assays.nuclei.settings import THRESHOLD, NucleiSettings, PaperRules
from zoo.assays.viewing import (
    Channels,
    Field,
    PlateViewer,
    Preview,
    PreviewCacheKey,
    Row,
    Sample,
    Spot,
    Viewer,
)
from zoo.errors import UserError
from zoo.io.files import InputFile
from zoo.io.image_formats.stack import COLOURS, Stack
from zoo.io.images import open_stacks
from zoo.processing.quality.flags import Quality

_LIMITS = (
    *(rule.name for rule in fields(PaperRules) if rule.name not in ("projection", "substack_planes")),
    *("depth_planes", "min_depth_percent", "min_volume_percent", "min_brightness_percent"),
    *("pixel_size_um", "z_step_um", "exclude_border", "ring_width_px", "profile", "bit_depth"),
    *("geojson", "corrected"),
)


def preview(file: InputFile, settings: NucleiSettings) -> Preview:
    with open_stacks(file, settings.axes) as stacks:
        places = [(series, time) for series, stack in enumerate(stacks) for time in range(stack.time_points)]
    quick = _LIMITS if settings.segmenter == THRESHOLD else (*_LIMITS, "min_area_px")
    slow = PreviewCacheKey.ignoring(file, settings, *quick)

    def view(index: int) -> Field:
        def segment(*arguments: Any) -> tuple[np.ndarray, Quality]:
            labels, quality = slow.remember("labels", index, lambda: segment_stack(*arguments))
            return labels.copy(), quality  # counting renumbers them in place

        def count_unedited() -> tuple[Staining, Count]:
            return (staining := read_staining(stack, time, settings)), analysis.count(staining, time, segment)

        series, time = places[index]
        place = {"file": str(file.path), "series": series + 1, "time": time + 1} if len(places) > 1 else {}
        with open_stacks(file, settings.axes) as stacks:
            stack, analysis = stacks[series], SeriesAnalysis(file, stacks, series + 1, settings, Path())
            try:
                staining, count = PreviewCacheKey.ignoring(file, settings).remember(
                    "count", index, count_unedited
                )
            except UserError as error:
                if error.setting != ("channel", "axes"):
                    raise
                return _offer_channels(stack, time, place, settings, error)
        count = analysis.correct(count, time)
        if count.rgb is None:
            images, names = count.stain, stack.names(len(count.channels))
            channels = Channels(count.channels, names, staining.stain, names == COLOURS)
        else:
            images, channels = count.rgb[0], Channels(count.rgb, COLOURS, is_colour=True)
        facts = [
            f"series {series + 1}, time {time + 1}" if place else "",
            "" if count.rgb is None else "a stained section",
            count.quality.flag and f"flagged: {count.quality.flag}",
        ]
        caution, remedies = "", {}
        if not analysis.is_plausible(count, staining):
            caution = "This is no nuclear stain: much of its light lies outside the nuclei. It gets no count."
            remedies = _list_channels(channels, settings)
        elif not staining.is_section and (
            names_other_signal(staining.stain_name) or not looks_nuclear(count)
        ):
            caution = f"{channels.names[staining.stain]} seems to be no nuclear stain. It is counted even so."
        return Field(
            "; ".join(filter(None, facts)),
            "nuclei",
            analysis.nuclei(count),
            place,
            images,
            count.labels,
            count.segmenter,
            channels,
            analysis.calibration.x_um,
            stack.planes,
            analysis.planes_per_label,
            count.corrected,
            caution,
            remedies,
        )

    def find(row: Row, tables: Tables) -> Spot:
        place = ((row.get("series") or 1) - 1, (row.get("time") or 1) - 1)
        return Spot(places.index(place), row.get("id"))

    return Preview("image" if places[-1][0] else "time point", len(places), view, find)


def _offer_channels(stack: Stack, time: int, place: Row, settings: NucleiSettings, error: UserError) -> Field:
    """The picture alone, so that the user can see which channel to choose."""
    pixels = stack.read(time)
    channels = Channels(pixels, names := stack.names(len(pixels)), None, names == COLOURS)
    return Field(
        "",
        "nuclei",
        pl.DataFrame(schema={"id": pl.Int64}),
        place,
        pixels[0],
        np.zeros(pixels.shape[1:], np.uint8),
        channels=channels,
        pixel_um=settings.pixel_size_um or stack.calibration.x_um,
        caution=error.message.replace(str(stack.path), "This file"),
        remedies=_list_channels(channels, settings),
    )


def _list_channels(channels: Channels, settings: NucleiSettings) -> dict[str, dict[str, str]]:
    """Each comes after the channel that is set, which so stays that of the files that have it."""
    earlier = "" if settings.channel is None else f"{settings.channel},"
    given = list(channels.given_names)
    return {
        f"Count {shown}": {"channel": earlier + (name if name and given.count(name) == 1 else str(number))}
        for number, (shown, name) in enumerate(zip(channels.names, given, strict=True), start=1)
    }


VIEWER = Viewer(
    preview,
    Sample(
        {"stacks": "6", "nuclei": "110", "planes": "4", "frame_shape": "[320,448]", "clump_size": "8"},
        "stacks",
        {"truth": "{folder}/truth.csv"},
    ),
    plotted=("nuclei", "area_px", "mean_intensity_c1"),
    compared=("counts", {"value": "count", "by": "treatment"}),
    first=("channel", "pixel_size_um", "z_step_um", "segmenter", "min_area_px", "exclude_border"),
    models={"segmenter": ("unet.nuclei", "unet.histology", THRESHOLD), "refine": ("sam2.tiny",)},
    plate=PlateViewer({"counts": "Fields", "nuclei": "Cells"}, "zoo.assays.nuclei.plate_report", "readout"),
)
