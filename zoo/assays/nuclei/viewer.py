"""A file's stacks for the app. The network runs once, so a changed limit only stitches and counts again."""

from collections.abc import Mapping
from dataclasses import fields
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from zoo.assays.base import Tables
from zoo.assays.nuclei.counting import Count
from zoo.assays.nuclei.segmenters import segment_stack
from zoo.assays.nuclei.series import SeriesAnalysis, erase_dropped, label_writer
from zoo.assays.nuclei.settings import THRESHOLD, NucleiSettings, PaperRules
from zoo.assays.viewing import Field, Preview, PreviewCacheKey, Row, Sample, Spot, Viewer
from zoo.io.files import InputFile
from zoo.io.image_formats.stack import MissingPlanesError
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

    def count_image(index: int) -> tuple[SeriesAnalysis, Count]:
        series, time = places[index]
        with open_stacks(file, settings.axes) as stacks:
            analysis = SeriesAnalysis(file, stacks, series + 1, settings, Path())
            return analysis, analysis.count(time, partial(_segment, slow, index))

    def view(index: int) -> Field:
        analysis, count = count_image(index)
        series, time = (number + 1 for number in places[index])
        place = {"file": str(file.path), "series": series, "time": time} if len(places) > 1 else {}
        facts = [
            f"series {series}, time {time}" if place else "",
            "" if count.rgb is None else "a stained section, in its red channel",
            count.quality.flag and f"flagged: {count.quality.flag}",
        ]
        caption, images = "; ".join(filter(None, facts)), count.stain if count.rgb is None else count.rgb[0]
        return Field(caption, "nuclei", analysis.nuclei(count), place, images, count.labels, count.segmenter)

    def find(row: Row, tables: Tables) -> Spot:
        place = ((row.get("series") or 1) - 1, (row.get("time") or 1) - 1)
        return Spot(places.index(place), row.get("id"))

    def write_corrected(labels: Mapping[int, np.ndarray], folder: Path) -> None:
        for series, edited in {places[index][0]: index for index in labels}.items():
            analysis = count_image(edited)[0]
            with label_writer(folder / f"{analysis.stem}.tif", analysis.shape) as add:
                for time in range(analysis.shape[0]):
                    index = places.index((series, time))
                    try:
                        add(labels[index] if index in labels else erase_dropped(count_image(index)[1]))
                    except MissingPlanesError:
                        add(np.zeros(analysis.shape[1:], np.uint8))

    return Preview("image", len(places), view, find, write_corrected=write_corrected)


def _segment(
    slow: PreviewCacheKey[NucleiSettings],
    index: int,
    stack: np.ndarray,
    settings: NucleiSettings,
    is_section: bool,
) -> tuple[np.ndarray, Quality]:
    if not (cached := _label_cache(slow, index)):
        cached.append(segment_stack(stack, settings, is_section))
    labels, quality = cached[0]
    return labels.copy(), quality  # counting renumbers them in place


@lru_cache(maxsize=4)
def _label_cache(slow: PreviewCacheKey[NucleiSettings], index: int) -> list[tuple[np.ndarray, Quality]]:
    return []


VIEWER = Viewer(
    preview,
    Sample(
        {"stacks": "6", "nuclei": "110", "planes": "4", "frame_shape": "[320,448]", "clump_size": "8"},
        "stacks",
        {"truth": "{folder}/truth.csv"},
    ),
    plotted=("nuclei", "area_px", "mean_intensity_c1"),
    compared=("counts", {"value": "count"}),
)
