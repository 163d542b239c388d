"""The report's section on populations: each one's histograms with their thresholds, and its polygons."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from zoo.plates.controls import is_marked
from zoo.plates.treatments import Treatment
from zoo.processing.populations import Population, Region
from zoo.report.figures import COLOURS, GREY, MOST_SHADED, coloured_groups, panels, plot, thin_rows
from zoo.report.page import Block, Section

POPULATIONS = "Populations"
MOST_POINTS, MOST_THRESHOLDS, BINS = 5000, 12, 50
_LOG_RANGE = 10


def add_population_section(
    sections: Sequence[Section], populations: Sequence[Population], tables: Mapping[str, pl.DataFrame]
) -> list[Section]:
    """It goes last, unless the assay has a section of its title: that gives its place, and follows in it."""
    blocks = [block for own in populations for block in _describe_population(own, tables[own.table])]
    if all(section.title != POPULATIONS for section in sections):
        return [*sections, Section(POPULATIONS, blocks)]
    return [
        Section(POPULATIONS, [*blocks, *own.blocks]) if own.title == POPULATIONS else own for own in sections
    ]


def _describe_population(population: Population, table: pl.DataFrame) -> Iterator[Block]:
    rows = table.filter(population.is_classified)
    members = rows[population.name].sum()
    share = (
        f"{members:,} of {len(rows):,} ({members / len(rows):.1%})" if len(rows) else "nothing to classify"
    )
    yield f"{population.name} is {population.rule}: {share}."
    if len(rows):
        yield from (_histogram(rows, population.name, *entry) for entry in population.thresholds.items())
        yield from (_region_plot(rows, population.name, region) for region in population.regions)


def _name_groups(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds ``_group``: the treatment with its dose, or else the label."""
    if not is_marked(rows):
        return rows.with_columns(
            _group=pl.col("label").fill_null("no label") if "label" in rows else pl.lit("")
        )
    fields = [name for name in ("treated", *Treatment._fields) if name in rows]
    if rows.n_unique(fields) > MOST_SHADED:  # a screen: each drug's doses are pooled
        fields = fields[:2]
    kinds = rows.select(fields).unique().sort(fields, nulls_last=True)
    names = [
        "untreated"
        if kind["treated"] is False
        else Treatment(*map(kind.get, Treatment._fields)).text or "other"
        for kind in kinds.iter_rows(named=True)
    ]
    return kinds.with_columns(_group=pl.Series(names)).join(
        rows, fields, nulls_equal=True, maintain_order="left"
    )


@plot()
def _histogram(
    figure: Figure, rows: pl.DataFrame, population: str, column: str, thresholds: Sequence[float]
) -> str:
    kinds = pl.selectors.by_name(column, "label", "treated", *Treatment._fields, require_all=False)
    rows = _name_groups(rows.select(kinds, _inside=population))
    values = rows[column].to_numpy()
    low, high = np.quantile(values, [0.002, 0.998], method="nearest")
    low, high = min([low, *thresholds]), max([high, *thresholds])
    is_whole = rows[column].dtype.is_integer() and high - low <= BINS
    is_log = not is_whole and low > 0 and high > _LOG_RANGE * low
    if is_whole or low == high:
        edges = np.arange(np.floor(low) - 0.5, np.ceil(high) + 1)
    else:
        edges = (np.geomspace if is_log else np.linspace)(low, high, BINS + 1)
    groups = list(coloured_groups(rows, "_group"))
    longest = max(len(name) for _, name, _ in groups)
    figure.set_size_inches(4.4 + 0.06 * longest, max(2.6, 0.9 + 0.26 * len(groups)))
    axes = panels(figure, left=0.25 + 0.065 * longest, right=0.55)
    for place, (colour, _, own) in enumerate(groups):
        counts = np.histogram(own[column].to_numpy().clip(edges[0], edges[-1]), edges)[0]
        axes.stairs(
            0.92 * np.sqrt(counts / counts.max()) - place, edges, baseline=-place, color=colour, fill=True
        )
        share = f"{own['_inside'].to_numpy().mean():.0%}"
        axes.text(1.01, -place, share, transform=axes.get_yaxis_transform(), va="bottom", fontsize=8)
    for threshold in thresholds[:MOST_THRESHOLDS]:
        axes.axvline(threshold, color="black", linestyle="--", linewidth=1)
    axes.set_yticks(0.25 - np.arange(len(groups)), [name for _, name, _ in groups], fontsize=8)
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set(xlabel=column, xscale="log" if is_log else "linear", ylim=(1 - len(groups), 1))
    return (
        f"Histograms on a square-root scale, and at the right the share that is {population}. A dashed "
        "line is a threshold. The outermost bins hold what lies beyond them."
    )


@plot()
def _region_plot(figure: Figure, rows: pl.DataFrame, name: str, region: Region) -> str:
    axes, shown = panels(figure), thin_rows(rows, MOST_POINTS)
    for is_inside, colour in ((False, GREY), (True, COLOURS[0])):
        own = shown.filter(pl.col(name) == is_inside)
        axes.plot(*(own[column] for column in region.columns), ".", color=colour, markersize=3, mew=0)
    axes.fill(*np.transpose(region.corners), fill=False, color="black", linestyle="--")
    xscale, yscale = ("log" if log else "linear" for log in region.logarithmic)
    axes.set(xlabel=region.columns[0], ylabel=region.columns[1], xscale=xscale, yscale=yscale)
    return f"Blue is {name}. {len(shown):,} of {len(rows):,} rows are drawn."
