"""The picture that the user clicks and draws on."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl
from nicegui import ui

from zoo.app.pixels import PixelLayer, Pixels
from zoo.assays.viewing import Chart, Field
from zoo.report.page import Picture

Tool = Literal["pick", "point", "prompt", "outline", "polygon", "line", "brush"]
FIGURE_WIDTH = 1000
SMALLEST_CROP_PX = 48


@dataclass(frozen=True)
class CanvasContent:
    picture: Picture
    """A figure. It is empty where there are ``pixels``."""
    width: float
    height: float
    shapes: dict[str, str] = field(default_factory=dict)
    """An SVG path for each class of viewer.css."""
    crop: list[float] | None = None
    pixels: Pixels | None = None
    plane: int = 0

    @classmethod
    def of_figure(cls, picture: Picture) -> "CanvasContent":
        width, height = picture.size_px
        return cls(picture, FIGURE_WIDTH, FIGURE_WIDTH * height / width)

    @classmethod
    def of_view(
        cls, view: Field | Chart, plane: int, marked: int | None, crops: bool = False
    ) -> "CanvasContent":
        from zoo.app.outlines import outline_paths

        if isinstance(view, Chart):
            from zoo.app.drawing import chart_picture

            return cls.of_figure(chart_picture(view, marked))
        paths = outline_paths(view.labels[plane])
        drawn = pl.col("id").is_in(view.corrected.drawn)
        kinds = {"dropped": ~pl.col("kept"), "kept": pl.col("kept") & ~drawn, "drawn": pl.col("kept") & drawn}
        shapes = {
            kind: "".join(paths.get(number, "") for number in view.objects.filter(rows)["id"])
            for kind, rows in (kinds.items() if paths else ())
        }
        crop = _crop_around(view.labels[plane] == marked) if crops and marked in paths else None
        height, width = view.labels.shape[1:]
        shapes["marked"] = paths.get(marked or 0, "")
        return cls(Picture(b""), width, height, shapes, crop, Pixels.of(view), plane)


class Canvas(ui.element, component="canvas.js"):
    """It emits ``picked`` with a ``point``, ``drafted`` and then ``drawn`` with ``points``, and ``looked``
    with the ``box`` in view.
    """

    def __init__(self, label: str, memory: dict[str, Any] | None = None) -> None:
        """``memory`` keeps the colours and contrast that the user chooses."""
        super().__init__()
        self.props.update(label=label, width=1, height=1, tool="pick")
        self._memory = {} if memory is None else memory
        self._layer: PixelLayer | None = None

    def show(self, drawing: CanvasContent, scene: str = "", sheet: str = "") -> None:
        """A new ``scene`` is shown whole. A new ``sheet`` of it keeps the zoom, but no half-drawn shape."""
        self.props.update(
            src=None if drawing.pixels else drawing.picture.uri,
            width=drawing.width,
            height=drawing.height,
            shapes=drawing.shapes,
            zooms=drawing.pixels is not None,
            crop=drawing.crop,
            scene=scene,
            sheet=sheet,
        )
        if drawing.pixels:
            with self:
                self._layer = PixelLayer(self._memory) if self._layer is None else self._layer
            self._layer.show(drawing.pixels, drawing.plane)
        elif self._layer is not None:
            self.clear()
            self._layer = None

    def use(self, tool: Tool) -> None:
        self.props["tool"] = tool

    def add_shape(self, kind: str, path: str) -> None:
        """Until the next drawing is shown."""
        self.props["shapes"] = {**self.props["shapes"], kind: path}


def best_plane(view: Field | Chart, marked: int | None = None) -> int:
    """Where the marked object is largest, or else the fullest."""
    if isinstance(view, Chart):
        return 0
    return int(np.argmax([np.count_nonzero(plane == marked if marked else plane) for plane in view.labels]))


def _crop_around(mask: np.ndarray) -> list[float]:
    y, x = np.nonzero(mask)
    side = max(SMALLEST_CROP_PX, 3.0 * max(np.ptp(x), np.ptp(y)))
    width, height = min(side, mask.shape[1]), min(side, mask.shape[0])
    left = np.clip(x.mean() - width / 2, 0, mask.shape[1] - width)
    top = np.clip(y.mean() - height / 2, 0, mask.shape[0] - height)
    return [float(value) for value in (left, top, width, height)]
