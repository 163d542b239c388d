"""One picture of one well, to a row of sizes.csv."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import polars as pl

from zoo.assays.base import Findings
from zoo.assays.checkpoints import OUTLINERS, load_once
from zoo.assays.spheroids import hypoxia
from zoo.assays.spheroids.flags import CUT, NO_SPHEROID
from zoo.assays.spheroids.names import locate
from zoo.assays.spheroids.paper import middle, threshold_in_region
from zoo.assays.spheroids.settings import SpheroidSettings
from zoo.errors import UserError, listed
from zoo.io.files import InputFile
from zoo.io.growth_tables import PIXELS, SQUARE_MICROMETRES
from zoo.io.images import only_picture, open_stacks, write_labels
from zoo.io.stack import COLOURS
from zoo.pretrained.well_segmenter import WellSegmenter
from zoo.processing.encoders.wells import WellEncoder, bright_field_channels
from zoo.processing.silhouettes import Silhouette, paint, silhouettes_of

THUMBNAIL_PX = 96
OUTLINE_COLOUR = (0, 214, 255)  # blue, green, red
COLUMNS: dict[str, Any] = {
    "plate": pl.String,
    "well": pl.String,
    "hours": pl.Float64,
    "value": pl.Float64,
    "metric": pl.String,
    "unit": pl.String,
    "hypoxic": pl.Float64,
    "area_px": pl.Float64,
    "x_px": pl.Float64,
    "y_px": pl.Float64,
    "spheroids": pl.Int64,
    "touches_border": pl.Boolean,
    "_fused": pl.Float64,
    "_is_date": pl.Boolean,
    "kept": pl.Boolean,
    "reason": pl.String,
    **hypoxia.PROFILE,
}


@dataclass(frozen=True)
class Picture:
    channels: np.ndarray
    """(C, Y, X)"""
    names: tuple[str, ...]
    is_colour: bool
    pixel_size_um: float | None

    @classmethod
    def read(cls, path: Path) -> "Picture":
        with open_stacks(path) as stacks:
            channels, stack = only_picture(stacks), stacks[0]
            return cls(channels, stack.names(len(channels)), stack.colour, stack.calibration.x_um)


def measure(file: InputFile, settings: SpheroidSettings, folder: Path) -> Findings:
    place = locate(file.path, settings.pattern, settings.well, settings.hours)
    if file.parts == (file.path,):
        raise UserError(
            f"{file.path} is a fluorescence image, and its bright-field picture is missing. Add it."
        )
    picture = Picture.read(file.path)
    grey = WellEncoder(channel=settings.channel).grey(picture.channels, file.path)
    found = _outline(grey, settings.segmenter)
    measured = found
    if settings.preset == "paper":
        is_colour = picture.is_colour and not settings.channel and len(_dark_channels(picture, settings)) == 0
        region = threshold_in_region(
            picture.channels if is_colour else grey[None], found, settings.point_px, settings.region_px
        )
        measured = [region] if region else []
    labels = paint(measured, grey.shape, np.min_scalar_type(len(measured)).type)
    write_labels(folder / "labels" / f"{file.stem}.tif", labels)

    pixel_um = settings.pixel_size_um or picture.pixel_size_um
    row: dict[str, Any] = {
        **place._asdict(),
        "_is_date": place.is_date,
        "metric": "area",
        "unit": SQUARE_MICROMETRES if pixel_um else PIXELS,
        "spheroids": max(len(found), len(measured)),
    }
    if measured:
        area, (x, y) = measured[0].area, middle(measured[0])
        row |= {"area_px": area, "value": area * (pixel_um or 1) ** 2, "x_px": x, "y_px": y}
        row["_fused"] = row["value"] * sum((one.area / area) ** 1.5 for one in measured) ** (2 / 3)
    if found and measured:
        row |= {"touches_border": _touches_border(found[0], grey.shape)}
        row |= _fluorescence(file, picture, found[0], settings)
    reason = NO_SPHEROID if not measured else CUT if row.get("touches_border") else None
    row |= {"kept": reason is None, "reason": reason}
    sizes = pl.DataFrame({name: [row.get(name)] for name in COLUMNS}, COLUMNS)
    return Findings({"sizes": sizes}, _thumbnail(grey, measured))


def _outline(grey: np.ndarray, segmenter: str) -> list[Silhouette]:
    model = load_once(segmenter, OUTLINERS)
    return (
        model.silhouettes(grey) if isinstance(model, WellSegmenter) else silhouettes_of(model.predict(grey))
    )


def _dark_channels(picture: Picture, settings: SpheroidSettings) -> list[int]:
    """Those that are no bright-field picture. A colour that is only tinted, or overlaid, is none."""
    if len(picture.channels) == 1:
        return []
    lit = [settings.channel - 1] if settings.channel else bright_field_channels(picture.channels).tolist()
    if picture.is_colour and (len(lit) > 1 or settings.channel):
        return []
    return [channel for channel in range(len(picture.channels)) if channel not in lit]


def _fluorescence(
    file: InputFile, picture: Picture, spheroid: Silhouette, settings: SpheroidSettings
) -> dict[str, Any]:
    chosen = str(settings.fluorescence).lower()
    if chosen == "none":
        return {}
    if file.parts:
        plane = _paired_plane(file, picture.channels.shape[1:])
        return hypoxia.profile(plane[spheroid.window], spheroid)
    window = picture.channels[:, *spheroid.window]
    dark = _dark_channels(picture, settings)
    if picture.is_colour and len(window) == 1:
        if chosen in COLOURS:  # the dye was named, so this is an overlay without any
            return hypoxia.profile(np.zeros_like(window[0]), spheroid, hypoxia.OVERLAY)
        return {"_source": hypoxia.GREY}
    dye = _named_channel(file, picture, chosen) if chosen != "auto" and len(window) > 1 else None
    if picture.is_colour and not dark:
        return hypoxia.overlay_profile(window, spheroid, dye)
    if dye is None and len(dark := [channel for channel in dark if window[channel].any()] or dark[:1]) > 1:
        dark = [at for at in dark if any(word in picture.names[at].lower() for word in ("hypox", "red"))]
        if len(dark) != 1:
            raise UserError(
                f"{file.path} has several fluorescence channels. Choose one with fluorescence=N, or none."
            )
    return (
        hypoxia.profile(window[dark[0] if dye is None else dye], spheroid) if dark or dye is not None else {}
    )


def _named_channel(file: InputFile, picture: Picture, chosen: str) -> int:
    names = [name.lower() for name in (COLOURS if picture.is_colour else picture.names)]
    numbers = [str(number + 1) for number in range(len(picture.channels))]
    for options in (names, numbers):
        if chosen in options:
            return options.index(chosen)
    raise UserError(
        f"{file.path} has no channel {chosen}. Give fluorescence= one of "
        f"{listed([*filter(None, names), *numbers], 12)}."
    )


def _paired_plane(file: InputFile, shape: tuple[int, ...]) -> np.ndarray:
    channels = Picture.read(file.parts[0]).channels
    if abs(channels.shape[1] / channels.shape[2] * shape[1] / shape[0] - 1) > 0.02:
        raise UserError(f"{file.parts[0]} has another shape than {file.path}. Export both of the same field.")
    plane = channels.max(axis=0)
    return plane if plane.shape == shape else cv2.resize(plane.astype(np.float32), shape[::-1])


def _touches_border(spheroid: Silhouette, shape: tuple[int, ...]) -> bool:
    left, top, width, height = cv2.boundingRect(spheroid.inside.view(np.uint8))
    top, left = top + spheroid.window[0].start, left + spheroid.window[1].start
    return top == 0 or left == 0 or top + height == shape[0] or left + width == shape[1]


def _thumbnail(grey: np.ndarray, spheroids: list[Silhouette]) -> dict[str, Any]:
    """A JPEG of the first spheroid's window with its outline, and the window's width in the picture."""
    window = grey[spheroids[0].window] if spheroids else grey
    step, scale = max(1, max(window.shape) // (2 * THUMBNAIL_PX)), THUMBNAIL_PX / max(window.shape)
    size = [max(1, round(side * scale)) for side in window.shape[::-1]]
    small = cv2.resize(
        np.nan_to_num(window[::step, ::step].astype(np.float32)), size, interpolation=cv2.INTER_AREA
    )
    shown = cv2.cvtColor(
        cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX).astype(np.uint8), cv2.COLOR_GRAY2BGR
    )
    if spheroids:
        outlines, _ = cv2.findContours(
            spheroids[0].inside.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        points = [(((outline + 0.5) * scale - 0.5) * 16).astype(np.int32) for outline in outlines]
        cv2.polylines(shown, points, True, OUTLINE_COLOUR, 1, cv2.LINE_AA, 4)
    jpeg = cv2.imencode(".jpg", shown, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return {"jpeg": jpeg, "width_px": np.array(window.shape[1])}
