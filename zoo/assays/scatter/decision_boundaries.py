"""Decision boundaries among scatter events, in two and three dimensions."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import polars as pl
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from zoo.assays.checkpoints import load_once
from zoo.processing.encoders.features import FeatureEncoder
from zoo.report.figures import COLOURS, GREY, legend_entry, panels, plot, thin_rows
from zoo.report.page import Section
from zoo.stats.embedding import squared_distances

KIND = "_kind"
"""The column that colours the cells."""
MOST_POINTS, MOST_TO_FIT = 1500, 500
AXES = ["x_um", "forward_scatter", "y_um"]
TITLES = {"forward_scatter": "forward scatter", "x_um": "x (µm)", "y_um": "|y| (µm)"}
Scorer = Callable[[pl.DataFrame], np.ndarray]
"""For each row, a score for each class. The highest wins."""


def boundary_section(cells: pl.DataFrame, classifier: str | None) -> list[Section]:
    """Of the classifier; or, where the cells have labels, of SVMs fitted to show how these lie."""
    if classifier is not None:
        model = load_once(classifier, "classification")
        cells = cells.with_columns(pl.col("prediction").alias(KIND)).drop_nulls(KIND)
        kinds, medians = model.classes, cells.select(cast(FeatureEncoder, model.encoder).features).median()

        def score_model(grid: pl.DataFrame) -> np.ndarray:
            whole = grid.with_columns(
                pl.lit(rest[0]).alias(rest.name) for rest in medians if rest.name not in grid
            )
            return model.outputs(whole.select(medians.columns).to_numpy())[0]

        scorers: list[Scorer] = [score_model] * 2
        text = f"The decision boundary of {classifier}. A feature that is not shown is held at its median."
    else:
        if len(kinds := list_kinds(cells)) < 2:
            return []
        scorers = [_fit_ls_svm(cells, kinds, names) for names in (AXES[:2], AXES)]
        text = "A sketch, by least-squares SVMs fitted to these labels. `cytozoo crossval` gives scores."
    if cells.is_empty():
        return []
    plots = _plot_boundary_2d(cells, kinds, scorers[0]), _plot_boundary_3d(cells, kinds, scorers[1])
    return [Section("Decision boundary", [text, *plots])]


def list_kinds(cells: pl.DataFrame) -> list[str]:
    return cells[KIND].unique().sort().to_list()


def draw_cells(axes: Any, cells: pl.DataFrame, kinds: Sequence[str], names: Sequence[str]) -> None:
    shown = thin_rows(cells, MOST_POINTS)
    for place, kind in enumerate(kinds):
        points = shown.filter(pl.col(KIND) == kind).select(names).to_numpy().T
        axes.scatter(*points, s=5, alpha=0.6, linewidths=0, color=COLOURS[place % len(COLOURS)])
    for axis, name in zip("xyz", names, strict=False):
        axes.set(**{f"{axis}label": TITLES[name], f"{axis}lim": _axis_limits(cells, name)})
    if 1 < len(kinds) <= len(COLOURS):
        axes.legend(
            axes.collections[-len(kinds) :], map(legend_entry, kinds), markerscale=2.5, loc="upper right"
        )


def _fit_ls_svm(cells: pl.DataFrame, kinds: list[str], names: list[str]) -> Scorer:
    """A least-squares SVM with an RBF kernel and balanced classes. Importing scikit-learn doubles a run."""
    some = pl.concat(thin_rows(own, MOST_TO_FIT // len(kinds)) for own in cells.partition_by(KIND))
    points = some.select(names).to_numpy()
    centre, reach = points.mean(axis=0), points.std(axis=0).clip(min=1e-12) * np.sqrt(len(names))

    def kernel(table: pl.DataFrame) -> np.ndarray:
        places = (table.select(names).to_numpy() - centre) / reach
        return np.exp(-squared_distances(places, (points - centre) / reach))

    is_kind = some[KIND].to_numpy()[:, None] == np.array(kinds, object)
    slack = is_kind @ is_kind.mean(axis=0) * len(kinds)
    weights = np.linalg.solve(kernel(some) + np.diag(slack), is_kind - 1 / len(kinds))
    return lambda grid: kernel(grid) @ weights


def _axis_limits(cells: pl.DataFrame, name: str) -> tuple[float, float]:
    low, high = np.quantile(cells[name].to_numpy(), [0.002, 0.998])
    margin = 0.05 * max(high - low, 0.1 * abs(high), 1e-12)
    return max(0, low - margin), high + margin


def _score_grid(
    cells: pl.DataFrame, names: list[str], points: int, score: Scorer
) -> tuple[np.ndarray, np.ndarray]:
    """The grid's ticks on each axis, and the scores with the classes last."""
    ticks = np.array([np.linspace(*_axis_limits(cells, name), points) for name in names])
    grid = {name: axis.ravel() for name, axis in zip(names, np.meshgrid(*ticks, indexing="ij"), strict=True)}
    return ticks, score(pl.DataFrame(grid)).reshape(*[points] * len(names), -1)


def _class_margin(scores: np.ndarray, place: int) -> np.ndarray:
    """Positive where this class wins."""
    return scores[..., place] - np.delete(scores, place, axis=-1).max(axis=-1)


@plot(4.8, 4)
def _plot_boundary_2d(figure: Figure, cells: pl.DataFrame, kinds: list[str], score: Scorer) -> str:
    axes = panels(figure)
    ticks, scores = _score_grid(cells, AXES[:2], 50, score)
    for place in range(len(kinds)):
        if (lead := _class_margin(scores, place).T).max() > 0:
            colours = ListedColormap([COLOURS[place % len(COLOURS)]])
            axes.contourf(*ticks, lead, [0, lead.max()], cmap=colours, alpha=0.12)
            if lead.min() < 0:
                axes.contour(*ticks, lead, [0], colors="black", linewidths=0.8)
    draw_cells(axes, cells, kinds, AXES[:2])
    return "In forward scatter and x."


@plot(4.8, 4)
def _plot_boundary_3d(figure: Figure, cells: pl.DataFrame, kinds: list[str], score: Scorer) -> str:
    from skimage.measure import marching_cubes

    view = {"projection": "3d", "elev": 16, "azim": -18}
    axes = panels(figure, left=0, bottom=0.1, right=0.3, top=0, subplot_kw=view)
    names = ["x_um", "y_um", "forward_scatter"]
    # Among the few stray cells a boundary is a guess, and would hide the rest.
    straying = (pl.col("y_um") - pl.median("y_um")).abs()
    cells = cells.filter(straying <= straying.quantile(0.92))
    ticks, scores = _score_grid(cells, names, 16, score)
    for place in range(len(kinds) - 1):
        if (lead := _class_margin(scores, place)).min() < 0 < lead.max():
            corners, faces, *_ = marching_cubes(lead, 0, spacing=ticks[:, 1] - ticks[:, 0])
            x, y, z = (corners + ticks[:, 0]).T
            axes.plot_trisurf(x, y, z, triangles=faces, color=GREY, alpha=0.3, linewidth=0)
    draw_cells(axes, cells, kinds, names)
    axes.locator_params(axis="z", nbins=4)
    return "With |y| as well. The grey surface parts the classes."
