"""Cells as colour pictures. All have one contrast and one scale, so that levels and sizes compare."""

import base64
from collections.abc import Collection
from typing import Any

import cv2
import numpy as np

from zoo.app.outlines import outline_paths
from zoo.app.phenotyping.cells import Cells
from zoo.app.pixels import COLOURS, choose_colours
from zoo.assays.viewing import Channels

CELLS_FOR_CONTRAST, VALUES_PER_CELL = 200, 2000
LARGEST_SIDE_PX = 192
MARGIN = 1.15


class Painter:
    def __init__(self, cells: Cells) -> None:
        self._cells, given = cells, list(cells.pixels.channel_names or ())
        rows = cells.find_rows()[:CELLS_FOR_CONTRAST].tolist()
        samples = [cells.read(row).image[picks] for row in rows if (picks := cells.pick_channels(row))]
        planes = [image.reshape(len(given), -1) for image in samples]
        values = np.hstack([own[:, :: 1 + own.shape[1] // VALUES_PER_CELL] for own in planes])
        stain = cells.index["channel_name"][0] if "channel_name" in cells.index else None
        is_colour = given == ["red", "green", "blue"]
        outlined = given.index(stain) if stain in given else 0
        channels = Channels(max(samples, key=np.size)[:, None], given, outlined, is_colour)
        self.names, self.colours = channels.names, [COLOURS[name] for name in choose_colours(channels)]
        limits = np.nanpercentile(values, [0.1, 99.8], axis=None if is_colour else 1)
        self._low, high = limits.reshape(2, -1, 1, 1)
        self._span = np.where(high > self._low, high - self._low, 1)
        self._field_px = float(np.median(cells.index["crop_side_px"][rows].to_numpy()))

    def paint(self, row: int, hidden: Collection[int] = (), gain: float = 1) -> dict[str, Any]:
        """A tile of gallery.js. ``hidden`` are places in ``names``."""
        (image, mask), picks = self._cells.read(row), self._cells.pick_channels(row)
        tints = np.array([list(bytes.fromhex(colour[1:]))[::-1] for colour in self.colours], np.float32)
        tints[[at for at in hidden if at < len(tints)]] = 0
        levels = (gain * (image[picks] - self._low) / self._span).clip(0, 1) if picks else None
        picture = (
            np.zeros((1, 1, 3)) if levels is None else np.tensordot(np.nan_to_num(levels), tints, (0, 0))
        )
        if len(picture) > LARGEST_SIDE_PX:
            picture = cv2.resize(picture, (LARGEST_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA)
        png = cv2.imencode(".png", picture.clip(0, 255).astype(np.uint8))[1].tobytes()
        return {
            "row": row,
            "src": f"data:image/png;base64,{base64.b64encode(png).decode()}",
            "outline": outline_paths(mask.view(np.uint8)).get(1, ""),
            "side": len(mask),
            "field": max(self._field_px, MARGIN * self._cells.index["crop_cell_px"][row]),
            "remark": "" if picks else "other channels",
        }
