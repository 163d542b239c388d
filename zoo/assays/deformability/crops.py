"""One crop of each kept cell: at rest in the channel's cavity, or else in the middle of the picture."""

import cv2
import numpy as np
import polars as pl

from zoo.assays.base import CellFacts
from zoo.assays.checkpoints import load_once
from zoo.assays.cropping import cut_crop
from zoo.assays.deformability.recording import SHIFT_BITS, Recording, outlines_px, tabulate_scan, to_subpixels
from zoo.assays.deformability.scanning import Scan
from zoo.assays.deformability.segmentation import Detections
from zoo.assays.deformability.settings import DeformabilitySettings
from zoo.io.crop_store import Crop, CropWriter
from zoo.io.files import InputFile
from zoo.io.video.reading import Video
from zoo.processing.encoders.images import ImageEncoder
from zoo.processing.encoders.tracks import TrackEncoder

CHANNELS = ("brightfield",)


def write_crops(
    crops: CropWriter | None,
    video: Video,
    recording: Recording,
    numbers: np.ndarray | None,
    settings: DeformabilitySettings,
) -> None:
    """With the flow to the right. ``numbers`` are those that the tracks give the video's frames."""
    if crops is None:
        return
    layout, shown = recording.layout, _choose_detections(recording, settings.zones_um)
    places = shown["frame"]
    if numbers is not None:
        distinct, firsts = np.unique(numbers, return_index=True)
        places = places.replace_strict(distinct, firsts)
    outlines, cells, last = outlines_px(shown, layout), shown["cell_id"].to_list(), None
    for row in places.arg_sort().to_list():  # a movie is read from its start
        if places[row] != last:
            frame = video.read(last := places[row], last + 1)
        image, mask = _cut_outline(frame, outlines[row])
        turned = Crop(image[..., :: layout.direction], mask[..., :: layout.direction])
        crops.add([cells[row]], turned, CHANNELS, layout.pixel_um)


def describe_cells(file: InputFile, settings: DeformabilitySettings) -> CellFacts:
    """A model of tracks needs none of the cells' columns, and an RT-DC file brings its own."""
    encoder = load_once(str(settings.classifier), "classification").encoder
    if isinstance(encoder, TrackEncoder | ImageEncoder) or file.path.suffix.lower() == ".rtdc":
        return CellFacts(CHANNELS)
    nothing = Scan(Detections.concatenate([]), 0, 0, None, (1, 1), 1)
    cells = tabulate_scan(nothing, DeformabilitySettings(pixel_size_um=1)).cells
    return CellFacts(CHANNELS, "|".join(cells.columns))


def _choose_detections(recording: Recording, zones_um: list[float]) -> pl.DataFrame:
    layout = recording.layout
    x_um = (
        layout.width_px * layout.pixel_um / 2
        if layout.walls.start_um is None
        else zones_um[0] + zones_um[1] / 2
    )
    clear = recording.tracks.filter(pl.col("reason").is_null())
    clear = clear.join(recording.cells.filter("kept"), "cell_id", "semi")
    return clear.sort((pl.col("x_um") - x_um).abs(), "frame").unique("cell_id", keep="first").sort("cell_id")


def _cut_outline(frame: np.ndarray, outline: np.ndarray) -> Crop:
    """``frame`` is (1, Y, X), and ``outline`` has its vertices as x + iy."""
    left, top = int(np.floor(outline.real.min())), int(np.floor(outline.imag.min()))
    mask = np.zeros((int(outline.imag.max()) - top + 2, int(outline.real.max()) - left + 2), np.uint8)
    cv2.fillPoly(mask, [to_subpixels(outline - complex(left, top))], 1, shift=SHIFT_BITS)
    return cut_crop(frame, mask > 0, (top, left))
