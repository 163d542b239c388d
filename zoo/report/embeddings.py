"""The map of embedded cells, and a gallery for each cluster."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

from zoo.processing.encoders.backbone import fit_to_square
from zoo.report.figures import GREY, legend_entry, panels, plot
from zoo.report.page import Picture

TILE_PX, GAP_PX = 64, 2
MOST_CHANNELS_SHOWN = 6
MOST_NAMED = 12
_PALETTE = [*colormaps["tab20"](range(0, 20, 2)), *colormaps["tab20"](range(1, 20, 2))]


@plot(4.8, 3.3)
def cell_map(figure: Figure, cells: pl.DataFrame, column: str) -> str:
    """Cells with ``map_x`` and ``map_y``, in random order so that no colour hides another."""
    axes = panels(figure, left=0.1, bottom=0.1, right=1.6, top=0.1)
    names = cells[column].drop_nulls().unique().sort().to_list()
    colours = {name: _PALETTE[place % len(_PALETTE)] for place, name in enumerate(names)}
    shades = [colours.get(name, GREY) for name in cells[column]]
    axes.scatter(cells["map_x"], cells["map_y"], s=7 if len(cells) > 300 else 16, c=shades, linewidths=0)
    for name in names[:MOST_NAMED]:
        axes.scatter([], [], s=16, color=colours[name], label=legend_entry(str(name)))
    axes.set_axis_off()
    if names:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, handletextpad=0)
    more = f" The legend names {MOST_NAMED} of {len(names):,}." if len(names) > MOST_NAMED else ""
    return f"t-SNE of {len(cells):,} cells, by {column}.{more}"


def gallery(images: Sequence[np.ndarray], caption: str) -> Picture:
    """A column for each cell: in colour if it has three channels, or else with a row for each channel."""
    columns = []
    for image in images:
        planes = fit_to_square(image[:MOST_CHANNELS_SHOWN], TILE_PX)
        is_colour = len(image) == 3
        # The channels of an 8-bit colour picture share a scale. Those of a microscope's do not.
        axes = None if is_colour and image.dtype == np.uint8 else (1, 2)
        low, high = np.percentile(planes, [0.1, 99.9], axis=axes, keepdims=True)
        shown = ((planes - low) / np.where(high > low, high - low, 1)).clip(0, 1)
        tiles = shown.transpose(1, 2, 0)[None] if is_colour else shown[..., None].repeat(3, axis=3)
        columns.append(
            np.vstack(list(np.pad(tiles, [(0, 0), (0, GAP_PX), (0, GAP_PX), (0, 0)], constant_values=1)))
        )
    picture = Image.fromarray((255 * np.hstack(columns)).astype(np.uint8))
    picture.save(content := io.BytesIO(), "jpeg", quality=88)
    return Picture(content.getvalue(), caption, "jpeg", picture.width)
