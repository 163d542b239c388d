"""The report of ``cytozoo analyze holography``."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zoo.assays.base import Batch, Summary
from zoo.assays.holography.previews import MOST_CELLS, cell_name
from zoo.assays.holography.settings import HolographySettings
from zoo.pretrained.classifier import UNDECIDED
from zoo.processing.phase.fractal import STEEP_SHARE, fractal_maps
from zoo.processing.phase.names import FEATURES
from zoo.report.figures import COLOURS, plot
from zoo.report.page import Block, Section
from zoo.stats.embedding import MOST_POINTS, pca, tsne

MOST_SAMPLES = 8
MOST_BOXES = 24
MOST_FIELDS = 6
FEWEST_POINTS = 5
BAR_UM = 5
BOXED = {
    "dry_mass_pg": "dry mass (pg)",
    "area_um2": "area (µm²)",
    "glcm_energy": "GLCM energy",
    "fractal_dimension": "fractal dimension",
    "lacunarity_index": "lacunarity index",
    "regularity_index": "regularity index",
}
Shown = tuple[np.ndarray, float]
"""A cell's phase, and its pixel size."""


def sections(batch: Batch[HolographySettings], summary: Summary) -> list[Section]:
    kept = (batch.tables[name].filter("kept") for name in ("cells", "views"))
    cells, views = (table.with_columns(_sample=_sample_names(batch.samples, table)) for table in kept)
    found = [_cells(batch, summary)]
    if "shares" in batch.tables:
        found.append(_classes(batch, cells))
    if gallery := _gallery_cells(batch, cells):
        first = next(iter(gallery.values()))[0]
        found += [Section("Gallery", [_gallery(gallery)]), Section("Fractal maps", [_fractal_maps(*first)])]
    if len(cells):
        points, unit = (cells, "cells") if len(cells) >= FEWEST_POINTS else (views, "views")
        embeddings = [_embeddings(points, unit)] if len(points) >= FEWEST_POINTS else []
        found.append(Section("Features", [_box_plots(points, unit), *embeddings]))
    return [*found, _fields(batch)]


def _sample_names(samples: pl.DataFrame, cells: pl.DataFrame) -> pl.Series:
    """Labels where there are any, and else the files' names while they are few."""
    if "label" in cells and cells["label"].count():
        return cells["label"].fill_null("no label")
    if len(samples) > MOST_BOXES:
        return pl.Series(["all"] * len(cells), dtype=pl.String)
    names = cells["file"].str.replace(r"^.*[/\\]", "")
    return names if names.n_unique() == cells["file"].n_unique() else cells["file"]


def _cells(batch: Batch[HolographySettings], summary: Summary) -> Section:
    views, overview = batch.tables["views"], summary.overview
    text = (
        f"{overview['cells'].sum():,} cells in {overview['views'].sum():,} views. "
        "Mass and area are the medians over a file's cells."
    )
    dropped = views.filter(~pl.col("kept")).group_by("reason").len("views dropped").sort("reason")
    return Section("Cells", [text, overview, *([dropped] if len(dropped) else [])])


def _classes(batch: Batch[HolographySettings], cells: pl.DataFrame) -> Section:
    text = f"Each cell's views vote, with {batch.settings.classifier}."
    if undecided := (cells["prediction"] == UNDECIDED).sum():
        text += f" {undecided} cells are undecided in cells.csv. Here they count for their likeliest class."
    return Section("Classes", [text, batch.tables["shares"]])


def _gallery_cells(batch: Batch[HolographySettings], cells: pl.DataFrame) -> dict[str, list[Shown]]:
    gallery = {}
    for (name,), rows in islice(cells.group_by("_sample", maintain_order=True), MOST_SAMPLES):
        shown: list[Shown] = []
        for (file,), own in islice(rows.group_by("file", maintain_order=True), MOST_CELLS):
            if len(shown) < MOST_CELLS:
                previews = batch.previews(file)
                names = [key for key in map(cell_name, own["cell_id"]) if key in previews]
                shown += [(previews[key], float(previews["pixel_um"])) for key in names]
        if shown:
            gallery[name] = shown[:MOST_CELLS]
    return gallery


def _fields(batch: Batch[HolographySettings]) -> Section:
    files = batch.samples["file"]
    shown = files.gather_every(-(-len(files) // MOST_FIELDS))
    blocks: list[Block] = ["Phase as recorded, before refocusing. Kept cells are white, dropped ones orange."]
    return Section("Fields", blocks + [_field(file, batch.previews(file)) for file in shown])


def _scale_bar(axes: Axes, left: float, height: float, length: float) -> None:
    axes.plot([left, left + length], [height, height], color="white", linewidth=2.5, solid_capstyle="butt")


@plot(9.6, 1.2)
def _gallery(figure: Figure, gallery: dict[str, list[Shown]]) -> str:
    everything = [shown for row in gallery.values() for shown in row]
    half_um = 0.6 * max(2 * BAR_UM, *(max(phase.shape) * pixel_um for phase, pixel_um in everything))
    peak = np.quantile([phase.max() for phase, _ in everything], 0.9)
    columns = max(map(len, gallery.values()))
    side_in = 1.1 if columns > 4 else 1.8
    figure.set_size_inches(side_in * columns + 1.1, side_in * len(gallery) + 0.1)
    grid = figure.subplots(len(gallery), columns, squeeze=False)
    for row, (name, cells) in zip(grid, gallery.items(), strict=True):
        row[0].set_ylabel(name[-16:], fontsize=8)
        for axes in row[len(cells) :]:
            axes.set_visible(False)
        for axes, (phase, pixel_um) in zip(row, cells, strict=False):
            down, across = np.array(phase.shape) * pixel_um / 2
            image = axes.imshow(phase, extent=(-across, across, -down, down), vmin=0, vmax=peak)
            axes.set(xlim=(-half_um, half_um), ylim=(-half_um, half_um), xticks=[], yticks=[])
            axes.set_facecolor(image.cmap(0))
            _scale_bar(axes, -0.9 * half_um, -0.88 * half_um, BAR_UM)
    figure.colorbar(image, ax=grid, label="phase (rad)", aspect=12 * len(gallery), pad=0.02)
    return f"Each sample's first cells, in focus. The bar is {BAR_UM} µm."


@plot(9.6, 2.7)
def _fractal_maps(figure: Figure, phase: np.ndarray, pixel_um: float) -> str:
    maps = fractal_maps(phase, phase != 0)
    shrunk = np.sqrt(maps.support.sum() / np.count_nonzero(phase))
    titles = ("phase, padded to 256 x 256", "support", "gradient over its maximum", "hole support")
    colours = ("viridis", "gray", "magma", "gray")
    for axes, picture, title, cmap in zip(figure.subplots(1, 4), maps, titles, colours, strict=True):
        axes.imshow(picture, cmap=cmap, vmin=0)
        axes.set(title=title, xlim=(-0.5, 255.5))
        axes.set_axis_off()
        _scale_bar(axes, 12, 242, BAR_UM / pixel_um * shrunk)
    return (
        f"The gallery's first cell. The hole support is where the gradient passes {STEEP_SHARE} of its "
        f"maximum. The bar is {BAR_UM} µm."
    )


@plot(9.6, 5.2)
def _box_plots(figure: Figure, cells: pl.DataFrame, unit: str) -> str:
    samples = dict(islice(cells.group_by("_sample", maintain_order=True), MOST_BOXES))
    names = [f"{name[-20:]} ({len(rows)})" for (name,), rows in samples.items()]
    grid = figure.subplots(2, 3, sharex=True)
    for axes, (column, title) in zip(grid.flat, BOXED.items(), strict=True):
        boxes = axes.boxplot(
            [rows[column].to_numpy() for rows in samples.values()],
            patch_artist=True,
            medianprops={"color": "black"},
            flierprops={"markersize": 2, "rasterized": True},
        )
        for place, box in enumerate(boxes["boxes"]):
            box.set(facecolor=COLOURS[place % len(COLOURS)], alpha=0.7)
        axes.set(ylabel=title)
    for axes in grid[-1]:
        axes.set_xticks(range(1, len(names) + 1), names, rotation=40, ha="right")
    return f"Of {unit}, whose numbers are in brackets. A cell's value is the median over its views."


@plot(9.6, 3.8)
def _embeddings(figure: Figure, cells: pl.DataFrame, unit: str) -> str:
    shown = cells.gather_every(-(-len(cells) // MOST_POINTS))
    features = shown.select(FEATURES).to_numpy()
    components, shares = pca(features)
    left, right = figure.subplots(1, 2)
    for axes, places in ((left, components), (right, tsne(features))):
        for at, name in enumerate(shown["_sample"].unique(maintain_order=True)):
            own = places[(shown["_sample"] == name).to_numpy()]
            marker = "os^"[at // len(COLOURS) % 3]
            axes.scatter(*own.T, s=14, alpha=0.75, linewidths=0, marker=marker, label=f" {name[-20:]}")
    left.set(title="PCA", xlabel=f"first component ({shares[0]:.0%})", ylabel=f"second ({shares[1]:.0%})")
    right.set(title="t-SNE", xticks=[], yticks=[])
    figure.legend(handles=right.collections[:MOST_BOXES], loc="outside right upper", markerscale=1.5)
    return f"All 37 features of {len(shown)} {unit}, standardised."


@plot(3.3, 3.0)
def _field(figure: Figure, file: str, previews: Mapping[str, np.ndarray]) -> str:
    axes, phase = figure.subplots(), previews["field"].astype(np.float32)
    height, width = previews["field_um"]
    image = axes.imshow(
        phase, extent=(0, width, height, 0), vmin=-0.3, vmax=max(1.0, float(np.quantile(phase, 0.999)))
    )
    lines = previews["outlines_um"]
    for is_kept, colour in ((1, "white"), (0, COLOURS[4])):
        axes.plot(*lines[lines[:, 2] == is_kept, :2].T, color=colour, linewidth=0.6)
    axes.set(xlabel="µm")
    figure.colorbar(image, label="rad", shrink=0.7)
    return f"{file}, frame {previews['frame']}"
