"""Which detector measured which marker in each file, and so what a name in a rule stands for."""

from collections import defaultdict

import polars as pl

from zoo.assays.base import Tables
from zoo.errors import listed
from zoo.io.tables.cytometry import FLUORESCENCE, SCATTER, find_rival_markers, shorten_marker
from zoo.io.tables.layout import letters_key
from zoo.io.tables.spillover import strip_compensated
from zoo.processing.scales import LINEAR, Axis, Scale, estimate_scale

MARKER = "marker_"
_SAMPLED_EVENTS, _WIDE = 50_000, 20


def is_flow(tables: Tables) -> bool:
    """Whether they are of FCS files, and not of traces."""
    return "parameters" in tables


def list_keys(table: pl.DataFrame) -> list[str]:
    """The columns that name a data set."""
    return [name for name in ("file", "series") if name in table]


def add_marker_columns(tables: Tables) -> tuple[pl.DataFrame, list[str]]:
    """The events, with a column for each marker that no one detector holds in all files; and notes."""
    events, keys = tables["events"], list_keys(tables["recordings"])
    moved = {name: rows for name, rows in _locate_markers(tables).items() if _has_moved(rows, tables)}
    for name, rows in moved.items():
        source = events.select(keys).join(rows, keys, "left", nulls_equal=True, maintain_order="left")
        values = (
            pl.when(source["parameter"] == own).then(pl.selectors.by_name(own))
            for own in rows["parameter"].unique()
        )
        events = events.with_columns(pl.coalesce(values).alias(MARKER + name))
    notes = [
        f"{detector} is {' or '.join(markers)}, depending on the file. A gate on {detector} takes either; "
        "one on a marker's name follows that marker."
        for detector, markers in find_rival_markers(tables["parameters"]).items()
    ]
    return events, notes


def describe_axes(tables: Tables) -> dict[str, Axis]:
    """Scatter comes first, and fluorescence has a scale that suits its values."""
    if not is_flow(tables):
        return {}
    parameters, events = tables["parameters"], tables["events"]
    sample = events.gather_every(1 + len(events) // _SAMPLED_EVENTS)
    aliases, axes = defaultdict(list), {}
    for name, rows in _locate_markers(tables).items():
        for column in [MARKER + name] if MARKER + name in events else rows["parameter"].unique():
            aliases[column].append(name)
    rivals = find_rival_markers(parameters)
    for (name,), rows in parameters.sort(pl.col("kind") != SCATTER, maintain_order=True).group_by(
        "parameter", maintain_order=True
    ):
        markers = [] if name in rivals else rows["marker"].drop_nulls().unique(maintain_order=True).to_list()
        is_colour = rows["kind"][0] == FLUORESCENCE
        whole = [marker for marker in markers if not is_colour or marker != shorten_marker(marker)]
        axes[name] = Axis(
            " :: ".join([name, *markers[:is_colour]]),
            _choose_scale(sample[name], rows["kind"][0]),
            [*aliases.pop(name, ()), *whole, strip_compensated(name), f"Comp-{name}"],
        )
    for name, (marker,) in aliases.items():
        axes[name] = Axis(marker, estimate_scale(sample[name].to_numpy()), [marker])
    return axes


def list_panel(tables: Tables) -> pl.DataFrame:
    """Each pair of a parameter and a marker, and how many files have it."""
    pairs = tables["parameters"].group_by("parameter", "marker", "kind", maintain_order=True)
    return pairs.agg(files=pl.col("file").n_unique())


def describe_absences(tables: Tables, name: str, columns: list[str]) -> list[str]:
    """A note on the files for which a gate or population has nothing to go by."""
    events = tables["events"]
    if not any(events[column].has_nulls() for column in columns):
        return []
    counts = events.group_by("file", maintain_order=True).agg(pl.selectors.by_name(columns).count())
    return [
        f"{listed(files, most=3)}: there is no {column.removeprefix(MARKER)}, so '{name}' has no count."
        for column in columns
        if len(files := counts["file"].filter(counts[column] == 0))
    ]


def _choose_scale(values: pl.Series, kind: str) -> Scale:
    """Scatter is linear unless it spans decades, as that of bacteria does."""
    is_wide = kind == SCATTER and (values.quantile(0.995) or 0) > _WIDE * (values.quantile(0.5) or 0)
    return estimate_scale(values.to_numpy()) if kind == FLUORESCENCE or is_wide else LINEAR


def _locate_markers(tables: Tables) -> dict[str, pl.DataFrame]:
    """For each marker, its ``parameter`` in each data set. Of a pulse's measures, that is the area.

    A file that names no markers at all, such as an unstained control, is taken to share the others' panel.
    """
    keys = list_keys(tables["recordings"])
    colours = tables["parameters"].filter(kind=FLUORESCENCE).select(*keys, "parameter", "marker")
    unnamed = colours.filter(pl.col("marker").is_null().all().over(keys)).drop("marker")
    named = colours.drop_nulls("marker")
    short = {marker: shorten_marker(marker) for marker in named["marker"].unique(maintain_order=True)}
    spellings = {letters_key(name): name for name in reversed(short.values())}
    named = named.with_columns(
        pl.col("marker").replace({whole: spellings[letters_key(name)] for whole, name in short.items()})
    )
    detector = pl.col("parameter").str.replace(r"[-_ ][AH]$", "")
    is_area = pl.col("parameter").str.contains(r"[-_ ]A$")
    named = named.filter(is_area | ~is_area.any().over(*keys, "marker", detector))
    located, rivals = {}, find_rival_markers(tables["parameters"])
    for (name,), rows in named.group_by("marker", maintain_order=True):
        is_settled = rows["parameter"].n_unique() == 1 and rows["parameter"][0] not in rivals
        alike = unnamed.filter(pl.col("parameter") == rows["parameter"][0], is_settled)
        located[name] = pl.concat([rows.drop("marker"), alike])
    return located


def _has_moved(rows: pl.DataFrame, tables: Tables) -> bool:
    """A marker that one file has in two detectors has no column, so a rule must name one of them."""
    if rows.drop("parameter").is_duplicated().any():
        return False
    holders = tables["parameters"].filter(pl.col("parameter").is_in(rows["parameter"].implode()))
    return rows["parameter"].n_unique() > 1 or len(holders) > len(rows)
