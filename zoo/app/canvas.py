"""The picture that the user clicks and draws on."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl
from nicegui import ui

from zoo.assays.viewing import Chart, Field
from zoo.report.page import Picture

Tool = Literal["pick", "outline", "polygon", "box"]
FIGURE_WIDTH = 1000
SMALLEST_CROP_PX = 48


@dataclass(frozen=True)
class CanvasContent:
    picture: Picture
    width: float
    height: float
    is_image: bool = False
    shapes: dict[str, str] = field(default_factory=dict)
    """An SVG path for each class of style.css."""
    crop: list[float] | None = None

    @classmethod
    def of_figure(cls, picture: Picture) -> "CanvasContent":
        width, height = np.frombuffer(picture.content[16:24], ">u4")  # from the PNG's header
        return cls(picture, FIGURE_WIDTH, FIGURE_WIDTH * float(height / width))

    @classmethod
    def of_view(
        cls, view: Field | Chart, plane: int, marked: int | None, crops: bool = False
    ) -> "CanvasContent":
        from zoo.app.drawing import chart_picture, outline_paths, plane_picture

        if isinstance(view, Chart):
            return cls.of_figure(chart_picture(view, marked))
        paths = outline_paths(view.labels[plane])
        drawn = pl.col("drawn") if "drawn" in view.objects else pl.lit(False)
        kinds = {"dropped": ~pl.col("kept"), "kept": pl.col("kept") & ~drawn, "drawn": drawn}
        shapes = {
            kind: "".join(paths.get(number, "") for number in view.objects.filter(rows)["id"])
            for kind, rows in kinds.items()
        }
        crop = _crop_around(view.labels[plane] == marked) if crops and marked in paths else None
        height, width = view.labels.shape[1:]
        shapes["marked"] = paths.get(marked or 0, "")
        return cls(plane_picture(view, plane), width, height, True, shapes, crop)


class Canvas(ui.element, component="canvas.js"):
    """It emits ``picked`` with a ``point``, and ``drawn`` with ``points``."""

    def __init__(self, label: str) -> None:
        super().__init__()
        self.props.update(label=label, width=1, height=1, tool="pick")

    def show(self, drawing: CanvasContent) -> None:
        self.props.update(
            src=drawing.picture.uri,
            width=drawing.width,
            height=drawing.height,
            shapes=drawing.shapes,
            zooms=drawing.is_image,
            crop=drawing.crop,
        )
        self.classes(add="dark") if drawing.is_image else self.classes(remove="dark")

    def use(self, tool: Tool) -> None:
        self.props["tool"] = tool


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
