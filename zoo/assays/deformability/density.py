"""Deformation against area, as RT-DC shows it: events by their density, and each group's contours."""

from collections.abc import Callable, Sequence
from math import ceil

import cv2
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from zoo.report.figures import GREY, coloured_groups, panels, plot, shorten_name, thin_rows
from zoo.report.page import Picture, describe_limit

Line = tuple[np.ndarray, float | None]
"""An isoelasticity line's areas and deformations, and its modulus in kPa if that is known."""
FindLines = Callable[[pl.DataFrame], list[Line]]
MOST_PANELS, MOST_POINTS = 9, 5000
GRID = 200
ENCLOSED = {0.95: "dashed", 0.5: "solid"}
FEWEST_FOR_CONTOURS = 5
LABELS = {"area_um": "area (µm²)", "area_um2": "area (µm²)", "deform": "deformation"}


def plot_densities(cells: pl.DataFrame, columns: tuple[str, str], find_lines: FindLines) -> list[Picture]:
    """A scatter plot for each ``condition``, and if there are several, their contours together.

    Args:
        cells: The rows to draw.
        columns: Those of area and deformation.
        find_lines: Gives the isoelasticity lines that hold for some rows.
    """
    cells = cells.filter(pl.all_horizontal(pl.col(columns).is_finite()))
    if cells.is_empty():
        return []
    # A few clumps would squeeze all else into a corner.
    limits = 1.15 * cells.select(pl.col(columns).quantile(0.998, "higher")).to_numpy()[0].clip(min=0.01)
    pictures = [_plot_scatters(cells, columns, limits, find_lines)]
    if (cells["condition"].value_counts()["count"] >= FEWEST_FOR_CONTOURS).sum() > 1:
        pictures.append(_plot_contours(cells, columns, limits, find_lines(cells)))
    return pictures


@plot()
def _plot_scatters(
    figure: Figure, cells: pl.DataFrame, columns: tuple[str, str], limits: np.ndarray, find_lines: FindLines
) -> str:
    groups = cells.partition_by("condition", maintain_order=True)
    shown = groups[:MOST_PANELS]
    across = 2 if len(shown) == 4 else min(len(shown), 3)
    down = ceil(len(shown) / across)
    figure.set_size_inches((5.6, 4.0) if len(shown) == 1 else (8.8, 0.4 + 2.6 * down))
    grid = panels(figure, down, across, top=0.3, gaps=(0.25, 0.55), sharey=True, squeeze=False)
    lines: list[Line] = []
    for at, axes in enumerate(grid.flat):
        if at >= len(shown):
            axes.remove()
            continue
        rows = shown[at]
        places = thin_rows(rows, MOST_POINTS).select(columns).to_numpy()
        density = _read_grid(_estimate_density(rows.select(columns).to_numpy(), limits), places, limits)
        order = np.argsort(density)
        axes.scatter(*places[order].T, 16 if len(places) < 300 else 4, density[order], linewidths=0, vmin=0)
        lines += _draw_frame(axes, columns, limits, find_lines(rows))
        axes.set_title(f"{shorten_name(rows['condition'][0], 30)} (n = {len(rows):,})", size=9)
        axes.set(ylabel="" if at % across else axes.get_ylabel())
        axes.set(xlabel="" if at + across < len(shown) else axes.get_xlabel())
    thinned = f" Up to {MOST_POINTS:,} of a group are drawn." if max(map(len, shown)) > MOST_POINTS else ""
    limit = describe_limit(MOST_PANELS, len(groups), "groups")
    return f"The kept cells, coloured by their kernel density.{thinned}{limit}{_describe_lines(lines)}"


@plot(6.8, 4.0)
def _plot_contours(
    figure: Figure, cells: pl.DataFrame, columns: tuple[str, str], limits: np.ndarray, lines: list[Line]
) -> str:
    axes = panels(figure, right=2.2)
    x, y = (np.arange(GRID) + 0.5) / GRID * limits[:, None]
    for colour, name, rows in coloured_groups(cells, "condition"):
        if len(places := rows.select(columns).to_numpy()) >= FEWEST_FOR_CONTOURS:
            density = _estimate_density(places, limits)
            levels = np.quantile(_read_grid(density, places, limits), 1 - np.array(list(ENCLOSED)))
            for level, style in zip(levels, ENCLOSED.values(), strict=True):
                if 0 < level < density.max():
                    axes.contour(x, y, density.T, [level], colors=colour, linestyles=style, linewidths=1.2)
            axes.plot([], [], color=colour, label=name)
    _draw_frame(axes, columns, limits, lines)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)
    return f"Density contours about 50% (solid) and 95% (dashed) of each group.{_describe_lines(lines)}"


def _estimate_density(places: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """A binned Gaussian kernel density estimate, indexed by x and y, with Silverman's robust bandwidth."""
    counts = np.histogram2d(places[:, 0], places[:, 1], GRID, [(0, limit) for limit in limits])[0]
    spread = np.minimum(places.std(axis=0), np.ptp(np.quantile(places, [0.25, 0.75], axis=0), axis=0) / 1.35)
    x_sd, y_sd = (spread * len(places) ** (-1 / 6) / limits * GRID).clip(1, GRID / 4)
    return cv2.GaussianBlur(counts, (0, 0), sigmaX=y_sd, sigmaY=x_sd, borderType=cv2.BORDER_CONSTANT)


def _read_grid(density: np.ndarray, places: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return density[tuple((places / limits * GRID).clip(0, GRID - 1).astype(int).T)]


def _draw_frame(axes: Axes, columns: tuple[str, str], limits: np.ndarray, lines: list[Line]) -> list[Line]:
    """The axes and the isoelasticity lines, each labelled where it leaves the plot if there is room."""
    area, deformation = (LABELS.get(name, name) for name in columns)
    axes.set(xlabel=area, ylabel=deformation, xlim=(0, limits[0]), ylim=(0, limits[1]))
    labelled: list[np.ndarray] = []
    for points, modulus_kpa in lines:
        axes.plot(*points.T, color=GREY, linewidth=0.6, zorder=0)
        if modulus_kpa and len(inside := points[(points < 0.96 * limits).all(axis=1)]):
            end = inside[inside[:, 0].argmax()]
            if all((np.abs(end - other) / limits > (0.12, 0.06)).any() for other in labelled):
                axes.text(end[0], end[1], f"{modulus_kpa:.2g}", size=7, ha="right", va="bottom", alpha=0.7)
                labelled.append(end)
    return lines


def _describe_lines(lines: Sequence[Line]) -> str:
    if not lines:
        return ""
    unit = ", with their Young's modulus in kPa" if any(modulus for _, modulus in lines) else ""
    return f" Grey are isoelasticity lines{unit}: softer cells lie higher."
