"""One series of a file, a time point at a time: its tables, labels, ROIs and overlays."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import imagecodecs
import numpy as np
import polars as pl

from zoo.assays.base import Findings
from zoo.assays.calibration import describe_overrides
from zoo.assays.editing import edits_of
from zoo.assays.nuclei import overlays, paper
from zoo.assays.nuclei.channels import Staining, read_staining
from zoo.assays.nuclei.corrections import Correction, find_correction
from zoo.assays.nuclei.counting import (
    Count,
    apply_edits,
    count_as_published,
    count_corrected,
    count_in_3d,
    measure_nuclei,
)
from zoo.assays.nuclei.crops import write_crops
from zoo.assays.nuclei.measuring import add_measurements
from zoo.assays.nuclei.segmenters import choose_segmenter, segment_stack
from zoo.assays.nuclei.settings import NucleiSettings
from zoo.errors import UserError
from zoo.io.annotations.geojson import geojson_writer
from zoo.io.annotations.rois import roi_writer
from zoo.io.crop_store import CropWriter
from zoo.io.files import InputFile
from zoo.io.image_formats.stack import Calibration, MissingPlanesError, Stack
from zoo.io.images import write_labels
from zoo.processing.quality.flags import Quality
from zoo.processing.quality.thumbnails import draw_thumbnail

SegmentStack = Callable[[np.ndarray, NucleiSettings, bool], tuple[np.ndarray, Quality]]

PREVIEW_SIDE_PX = 1024
_BAND_ROWS = 256
_STATIC_DEPTH = 0.85  # of the pages: in a z-stack, a nucleus fades towards its top and bottom
_LEAST_STATIC_PAGES = 4
_MOST_STRAY_LIGHT = 1 / 3  # nuclear stains have had up to 0.14
_NOT_NUCLEAR = (
    "much of its light lies outside any nucleus, unlike a nuclear stain's; channel= counts it even so"
)


def preview_name(series: int, time: int, view: str) -> str:
    """The key of a JPEG among a file's previews."""
    return f"{series} {time} {view}"


def thumbnail_name(series: int, time: int) -> str:
    """Likewise. Only a flagged image has a thumbnail."""
    return f"thumbnail {series} {time}"


class SeriesAnalysis:
    def __init__(
        self, file: InputFile, stacks: Sequence[Stack], number: int, settings: NucleiSettings, folder: Path
    ) -> None:
        self._stack = stack = stacks[number - 1]
        self._file, self._number = file, number
        self._images_before = sum(earlier.time_points for earlier in stacks[: number - 1])
        self.stem = file.stem if len(stacks) == 1 else f"{file.stem}.series{number}"
        self._settings, self._folder = settings, folder
        self._is_paper = settings.preset == "paper"
        self.planes_per_label = paper.substack_size(stack.planes, settings) if self._is_paper else 1
        label_planes = -(-stack.planes // self.planes_per_label)
        self.shape = (stack.time_points, label_planes, stack.sizes.get("Y", 1), stack.sizes.get("X", 1))
        self.calibration = Calibration(
            settings.pixel_size_um or stack.calibration.x_um,
            settings.pixel_size_um or stack.calibration.y_um or stack.calibration.x_um,
            (settings.z_step_um or stack.calibration.z_um) if stack.planes > 1 else None,
        )
        above = file.path.resolve().parts[1 : -len(Path(file.stem).parts)]
        corrected = find_correction(settings.corrected, self.stem, above) if settings.corrected else None
        self._correction = corrected and Correction(corrected, self.shape, self.planes_per_label)

    def time_points(self, crops: CropWriter | None = None) -> Iterator[Findings]:
        stack = self._stack
        hyperstack = sum(stack.sizes.get(axis, 1) > 1 for axis in "TCZ") > 1
        rois = self._folder / "rois" / f"{self.stem}.zip"
        labels = self._folder / "labels" / f"{self.stem}.tif"
        is_measured = False
        outlines = self._folder / "outlines" / f"{self.stem}.geojson"
        with (
            roi_writer(rois, hyperstack) as add_roi,
            label_writer(labels, self.shape) as add_labels,
            geojson_writer(outlines) if self._settings.geojson else nullcontext() as add_outline,
        ):
            for time in range(stack.time_points):
                try:
                    staining = read_staining(stack, time, self._settings)
                except MissingPlanesError as error:
                    missing: Findings | None = self._report_missing(time, error.reason)
                else:
                    count = self.correct(self.count(staining, time), time)
                    missing = self._report_doubt(count, staining, time)
                if missing:
                    yield missing
                    add_labels(np.zeros(self.shape[1:], np.uint8))
                    continue
                is_measured = True
                suffix = f"-t{time + 1}" if stack.time_points > 1 else ""
                tables = self._build_tables(count, time, staining.stain, staining.stain_name)
                rows = (
                    tables["nuclei"].rows_by_key("id", named=True, include_key=True, unique=True)
                    if add_outline
                    else {}
                )
                for roi in overlays.section_rois(count, count.sections, suffix):
                    plane = (roi.plane or 0) * self.planes_per_label if stack.planes > 1 else None
                    add_roi(roi := dataclasses.replace(roi, plane=plane, time=time if suffix else None))
                    if add_outline:
                        kind, number, _ = roi.name.split("-", 2)
                        add_outline(roi, kind, rows[int(number)])
                if crops:
                    write_crops(crops, count, tables["nuclei"], self._stack, self.calibration.x_um)
                previews = self._draw_overlays(count, time, suffix) | self._draw_thumbnail(count, time)
                notes = self._list_notes(staining.channels) + _describe_section(staining, count)
                yield Findings(tables, previews, notes + count.corrected.notes)
                add_labels(erase_dropped(count))
        if not is_measured:  # empty labels would read as an image without nuclei
            rois.unlink()
            labels.unlink()
            outlines.unlink(missing_ok=True)

    def correct(self, count: Count, time: int) -> Count:
        return apply_edits(count, edits_of(self._file, self._images_before + time), self.planes_per_label)

    def nuclei(self, count: Count) -> pl.DataFrame:
        nuclei = measure_nuclei(count, self.calibration, self._stack.planes, self.planes_per_label)
        x_um, z_um = self.calibration.x_um, self.calibration.z_um
        z_step_px = self.planes_per_label * z_um / x_um if x_um and z_um else None
        return add_measurements(nuclei, count, z_step_px, self._settings)

    def count(self, staining: Staining, time: int, segment: SegmentStack = segment_stack) -> Count:
        (channels, stain, _, is_section, rgb), settings = staining, self._settings
        if self._correction:
            count = count_corrected(channels, stain, self._correction.labels(time), settings)
            return dataclasses.replace(count, rgb=rgb)
        qualities = []

        def outline(grey: np.ndarray) -> np.ndarray:
            # Haematoxylin and DAB absorb red, and eosin hardly does.
            labels, quality = segment(grey if rgb is None else rgb[0], settings, is_section)
            qualities.append(quality)
            return labels

        count = (count_as_published if self._is_paper else count_in_3d)(channels, stain, outline, settings)
        segmenter = choose_segmenter(settings, is_section)
        return dataclasses.replace(count, segmenter=segmenter, quality=qualities[0], rgb=rgb)

    def is_plausible(self, count: Count, staining: Staining) -> bool:
        """Whether ``count`` can be given. It can, once the user has said what the image is."""
        stack, settings = self._stack, self._settings
        is_static = (count.depth_planes or 0) >= _STATIC_DEPTH * stack.planes >= _LEAST_STATIC_PAGES
        if stack.is_z_assumed and is_static and not settings.depth_planes:
            raise UserError(
                f"{stack.path} does not say what its pages are, and the same nuclei show on all of them.",
                setting="axes",
                remedy="Give axes=TYX if they are time points, or axes=ZYX if they are planes.",
            )
        is_chosen = settings.channel is not None or settings.segmenter or staining.is_section
        return bool(is_chosen) or looks_nuclear(count)

    def _report_doubt(self, count: Count, staining: Staining, time: int) -> Findings | None:
        if self.is_plausible(count, staining):
            return None
        missing = self._report_missing(time, _NOT_NUCLEAR, count.quality.flag)
        return dataclasses.replace(missing, previews=self._draw_thumbnail(count, time))

    def _build_tables(self, count: Count, time: int, stain: int, stain_name: str) -> dict[str, pl.DataFrame]:
        nuclei = self.nuclei(count)
        steps = paper.counts_by_step() if self._is_paper else {}
        tables = {
            "counts": nuclei.select(
                count=pl.sum("counts_as"),
                **steps,
                dropped=(~pl.col("kept")).sum().cast(pl.Int64),
                series_name=pl.lit(self._stack.name or None, pl.String),
                channel=pl.lit(stain + 1),
                channel_name=pl.lit(stain_name or None, pl.String),
                width_px=pl.lit(self.shape[3]),
                height_px=pl.lit(self.shape[2]),
                planes=pl.lit(self._stack.planes),
                depth_planes=pl.lit(count.depth_planes, pl.Float64),
                pixel_size_um=pl.lit(self.calibration.x_um, pl.Float64),
                z_step_um=pl.lit(self.calibration.z_um, pl.Float64),
                segmenter=pl.lit(count.segmenter, pl.String),
                corrected=pl.lit(bool(self._correction or count.corrected.applied)),
                flags=pl.lit(count.quality.flag, pl.String),
                reason=pl.lit(None, pl.String),
            ),
            "nuclei": nuclei,
        }
        if self._is_paper:
            tables["substacks"] = paper.substack_counts(nuclei, self._stack.planes, self._settings)
        place = {"series": pl.lit(self._number, pl.Int64), "time": pl.lit(time + 1, pl.Int64)}
        return {
            name: table.with_columns(**place).select(*place, *table.columns) for name, table in tables.items()
        }

    def _report_missing(self, time: int, reason: str, flag: str | None = None) -> Findings:
        """A row without a count."""
        row = pl.select(
            series=pl.lit(self._number, pl.Int64),
            time=pl.lit(time + 1, pl.Int64),
            series_name=pl.lit(self._stack.name or None, pl.String),
            flags=pl.lit(flag, pl.String),
            reason=pl.lit(reason),
        )
        return Findings({"counts": row}, notes=[f"An image has no count, since {reason}."])

    def _draw_overlays(self, count: Count, time: int, suffix: str) -> dict[str, np.ndarray]:
        """Writes the overlays, and returns the report's smaller copies."""
        stem, planes = f"overlays/{self.stem}{suffix}", len(count.stain)
        busiest = int(np.bincount(count.sections["plane"], minlength=1).argmax())
        if planes == 1:
            views = {"": self._save_overlay(overlays.plane_overlay(count, 0), stem)}
        elif self._is_paper:
            for plane in range(planes):
                picture = overlays.plane_overlay(count, plane)
                self._save_overlay(picture, f"{stem}-substack{plane + 1}")
                if plane == busiest:
                    views = {f"substack {plane + 1} of {planes}": picture}
        else:
            views = {
                "all planes": self._save_overlay(overlays.projection_overlay(count), stem),
                f"plane {busiest + 1} of {planes}": overlays.plane_overlay(count, busiest),
            }
        return {
            preview_name(self._number, time + 1, view): _encode_preview(rgb) for view, rgb in views.items()
        }

    def _draw_thumbnail(self, count: Count, time: int) -> dict[str, np.ndarray]:
        name, grey = (
            thumbnail_name(self._number, time + 1),
            count.stain if count.rgb is None else count.rgb[0],
        )
        return {name: draw_thumbnail(grey, count.labels)} if count.quality.flag else {}

    def _save_overlay(self, picture: np.ndarray, stem: str) -> np.ndarray:
        path = self._folder / f"{stem}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(imagecodecs.png_encode(picture, level=1, strategy=imagecodecs.PNG.STRATEGY.RLE))
        return picture

    def _list_notes(self, channels: np.ndarray) -> list[str]:
        calibration, settings = self.calibration, self._settings
        notes = {
            self._stack.note: bool(self._stack.note),
            "The pixel size is unknown, so sizes are in pixels. pixel_size_um= adds micrometres.": (
                calibration.x_um is None
            ),
            "The distance between planes is unknown, so volumes are in voxels. z_step_um= gives it.": (
                self._stack.planes > 1 and calibration.z_um is None
            ),
            "The paper's limits are 8-bit values, so the stack's range was stretched over 0 to 255.": (
                self._is_paper and channels.dtype != np.uint8
            ),
            "There is no corrected file of this name, so it was segmented as usual.": (
                bool(settings.corrected) and not self._correction
            ),
            f"The overlay shows the top left {overlays.LONGEST_SIDE_PX} pixels; all were analysed.": (
                max(self.shape[2:]) > overlays.LONGEST_SIDE_PX
            ),
        }
        stated = self._stack.calibration
        z_um = stated.z_um if self._stack.planes > 1 else None
        overrides = describe_overrides(settings, pixel_size_um=stated.x_um, z_step_um=z_um)
        overrides += describe_overrides(settings, pixel_size_um=stated.y_um)
        return overrides + [note for note, applies in notes.items() if applies]


def looks_nuclear(count: Count) -> bool:
    return count.quality.symptoms.get("stray_light", 0) <= _MOST_STRAY_LIGHT or count.sections.is_empty()


def _describe_section(staining: Staining, count: Count) -> list[str]:
    if not staining.is_section:
        return []
    note = "This is a stained section" + (f", so {count.segmenter} outlined it." if count.segmenter else ".")
    if staining.rgb is not None:
        note += " Its channels 1, 2 and 3 are the optical densities of haematoxylin, eosin and DAB."
    return [note]


def _encode_preview(picture: np.ndarray) -> np.ndarray:
    """A JPEG of the middle. Shrinking a large picture would blur its outlines away."""
    top, left = (max(0, side - PREVIEW_SIDE_PX) // 2 for side in picture.shape[:2])
    middle = picture[top : top + PREVIEW_SIDE_PX, left : left + PREVIEW_SIDE_PX]
    return np.frombuffer(imagecodecs.jpeg8_encode(middle.copy(), level=65, subsampling="444"), np.uint8)


def erase_dropped(count: Count) -> np.ndarray:
    """The labels, with the dropped nuclei erased in place. Theirs are the highest numbers."""
    dropped = count.sections.filter(pl.col("reason").is_not_null())["id"]
    if len(dropped):
        for plane in count.labels:
            for band in np.split(plane, range(_BAND_ROWS, len(plane), _BAND_ROWS)):
                band[band >= dropped.min()] = 0
    return count.labels


@contextmanager
def label_writer(path: Path, shape: tuple[int, ...]) -> Iterator[Callable[[np.ndarray], None]]:
    """Writes (T, Z, Y, X) labels without the axes of length 1. A time series waits on disk, not in memory."""
    axes = "T" * (shape[0] > 1) + "Z" * (shape[1] > 1) + "YX"
    saved_shape = [shape["TZYX".index(axis)] for axis in axes]
    if shape[0] == 1:
        yield lambda labels: write_labels(path, labels.reshape(saved_shape), axes)
        return
    with tempfile.TemporaryFile() as spool:
        # Written through a map, a full disk would end the process.
        yield lambda labels: spool.writelines(np.ascontiguousarray(labels, np.int32))
        spool.flush()
        write_labels(path, np.memmap(spool, np.int32, "r", shape=tuple(saved_shape)), axes)
