"""Cells on either side of a population's threshold. They are cut from the inputs, as it may yet move."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from zoo.assays.base import Batch
from zoo.assays.nuclei.channels import read_staining
from zoo.assays.nuclei.plate import IMAGE
from zoo.assays.nuclei.settings import NucleiSettings
from zoo.io.images import open_stacks
from zoo.processing.populations import Population
from zoo.report.figures import COLOURS, panels, plot
from zoo.report.page import Picture

CELLS_PER_SIDE, MOST_GALLERIES = 10, 6
_TILE_DIAMETERS = 2.6


def draw_galleries(batch: Batch[NucleiSettings]) -> Iterator[Picture]:
    for population in [own for own in batch.populations if own.table == "nuclei"][:MOST_GALLERIES]:
        column = [*population.thresholds, *(region.columns[0] for region in population.regions)][0]
        if len(cells := _choose_cells(batch.tables["nuclei"], population, column)):
            number = re.search(r"_c(\d+)$", column)
            channel = int(number[1]) if number else batch.tables["counts"]["channel"].drop_nulls()[0]
            yield _gallery(_cut_tiles(batch, cells, channel), cells, population.name, column, channel)


def _choose_cells(nuclei: pl.DataFrame, population: Population, column: str) -> pl.DataFrame:
    """On each side, evenly through the ranks of ``column``. Three images serve, as each has to be read."""
    rows = nuclei.filter(population.is_classified).select(
        *IMAGE, "x_px", "y_px", "z_plane", "area_px", "touches_border", inside=population.name, value=column
    )
    images = rows.group_by(IMAGE, maintain_order=True).agg(
        inside=pl.sum("inside"), outside=(~pl.col("inside")).sum()
    )
    scores = ("inside", "outside", pl.min_horizontal("inside", "outside"))
    best = pl.concat(images.sort(score, maintain_order=True).tail(1) for score in scores)
    rows = rows.join(best, IMAGE, "semi")
    rows = rows.filter(~pl.col("touches_border") | pl.col("touches_border").all().over("inside"))
    sides = [
        side[np.unique(np.linspace(0, len(side) - 1, CELLS_PER_SIDE).round().astype(int))]
        for side in rows.sort("inside", "value", *IMAGE).partition_by("inside")
    ]
    return pl.concat([rows.clear(), *sides])


def _cut_tiles(batch: Batch[NucleiSettings], cells: pl.DataFrame, channel: int) -> list[np.ndarray]:
    """All at one scale, each with its nucleus in the middle. NaN lies beyond the image."""
    reach = round(_TILE_DIAMETERS * float(np.sqrt(np.median(cells["area_px"].to_numpy()) / np.pi)))
    tiles = {}
    for (file, series, time), own in cells.with_row_index().group_by(IMAGE):
        source, settings = batch.inputs[file]
        with open_stacks(source, settings.axes) as stacks:
            stack = read_staining(stacks[series - 1], time - 1, settings).channels[channel - 1]
        for index, z, y, x in own.select("index", pl.col("z_plane", "y_px", "x_px").round().cast(int)).rows():
            top, left = max(y - reach, 0), max(x - reach, 0)
            patch = stack[z, top : y + reach + 1, left : x + reach + 1]
            tiles[index] = tile = np.full((2 * reach + 1,) * 2, np.nan, np.float32)
            tile[top - y + reach :, left - x + reach :][: len(patch), : patch.shape[1]] = patch
    return [tiles[index] for index in sorted(tiles)]


@plot(9.6, 2.5)
def _gallery(
    figure: Figure, tiles: list[np.ndarray], cells: pl.DataFrame, name: str, column: str, channel: int
) -> str:
    axes = panels(figure, left=0.3, bottom=0.02, right=0.02, top=0.02)
    is_ratio = "ratio" in column  # which does not depend on how bright a cell is
    shared = np.nanpercentile(tiles, [1, 99.7])
    places = cells.select(pl.int_range(pl.len()).over("inside"), "inside", "value")
    for tile, (place, is_inside, value) in zip(tiles, places.rows(), strict=True):
        top = 1.25 * is_inside
        norm = PowerNorm(0.75, *(np.nanpercentile(tile, [1, 99.7]) if is_ratio else shared))
        axes.imshow(tile, "gray", norm, extent=(place, place + 0.96, top + 0.96, top))
        axes.text(place + 0.48, top + 1.0, f"{value:.3g}", ha="center", va="top", fontsize=8)
    for is_inside, label in enumerate((f"not {name}", name)):
        style = {"color": COLOURS[0] if is_inside else "black", "rotation": 90, "fontsize": 8}
        axes.text(-0.05, 1.25 * is_inside + 0.48, label, ha="right", va="center", **style)
    axes.set(xlim=(0, CELLS_PER_SIDE), ylim=(2.5, 0))
    axes.set_axis_off()
    scale = "each picture on its own grey scale" if is_ratio else "on one grey scale"
    return (
        f"Channel {channel}, {scale}, around nuclei of up to three images. Each row runs from the "
        f"lowest {column} on its side to the highest."
    )
