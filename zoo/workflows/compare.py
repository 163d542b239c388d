"""``cytozoo compare``: whether groups differ, judged on their independent units."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from zoo.errors import UserError, listed
from zoo.io.files import PathLike
from zoo.io.tables.reading import Table, read_table
from zoo.report.preloading import preload_matplotlib
from zoo.report.wording import column_label
from zoo.settings import configure
from zoo.stats.design.headings import fill_headings
from zoo.workflows.comparing.independence import settle_units
from zoo.workflows.comparing.settings import CompareSettings as CompareSettings
from zoo.workflows.comparing.units import (
    Design,
    add_file_columns,
    aggregate_units,
    choose_design,
    exclude_incomplete_units,
    find_file_column,
    order_groups,
    read_rows,
    refuse_pooling,
)
from zoo.workflows.running.given_data import Data
from zoo.workflows.running.run import Result, Run
from zoo.workflows.running.verbs import verb

MOST_GROUPS = 100
PRINTED = ("within", "test", "group_a", "group_b", "n_a", "n_b", "statistic", "p_value", "p_adjusted")


@verb
def compare(table: Data, output: PathLike | None = None, **settings: Any) -> Result:
    """Test whether a column differs between groups, with independent units as the replicates.

    Args:
        table: A table's path, or a pandas or Polars frame.
        output: The output folder; by default a new one in ``outputs/``.
        **settings: The command's settings, such as ``value``, ``by``, ``unit`` and ``test``.

    Returns:
        The tables "tests", "groups", "units" and "excluded".

    Examples:
        >>> tests = zoo.compare("out/counts.csv", value="count", by="label").tables["tests"]
    """
    chosen = configure(CompareSettings, settings)
    preload_matplotlib()
    source = read_table(table, fits=lambda sheet: sheet.find(chosen.value or ""))
    source, notes = add_file_columns(source, chosen)
    design = choose_design(source, chosen)
    source = fill_headings(source, design.by, [design.value], notes)
    refuse_pooling(source, design, rows := read_rows(source, design, chosen))
    design, rows, why = settle_units(source, design, rows, chosen)
    if chosen.test == "mixed_slopes" and not design.unit:
        raise UserError(f"{source.path} names no replicates.", setting="unit", remedy="Give unit=COLUMN.")
    rows = exclude_incomplete_units(rows, design, chosen)
    used, excluded = rows.filter(pl.col("reason").is_null()), rows.filter(pl.col("reason").is_not_null())
    order = order_groups(rows, design, chosen)
    if not 2 <= len(order) <= MOST_GROUPS:
        found = f"{source.path} has {len(order)} in '{design.by}'"
        problem = f"Give by= a column with 2 to {MOST_GROUPS} groups: {found}."
        raise UserError(" ".join([problem, *_note_exclusions(excluded)]), setting="by")

    # SciPy and Matplotlib take seconds to import, which a mistaken call should not wait for.
    from zoo.report import comparison as report
    from zoo.report.comparison_text import Captions, describe_methods
    from zoo.stats.comparison import default_test, run_tests

    units = aggregate_units(used, chosen)
    test = chosen.test or default_test(units, order)
    tests = run_tests(units, order, test, chosen.control, chosen.correction)
    groups = _describe_groups(units, order)
    unit = " and ".join(design.unit) or "row"
    quantity = _name_quantity(source, design)
    captions = Captions(quantity, unit, chosen.aggregate, design.within, design.day, chosen.correction)
    plot = report.units_over_rows(used, units, tests, order, captions, chosen.alpha)

    with Run("compare", output, asdict(chosen), overwrite=chosen.overwrite) as run:
        run.outcomes[str(source.path)] = "ok"
        run.notes += [*notes, *_note_exclusions(excluded), *_note_confounding(used, design)]
        run.notes += [*_note_lost_files(source, rows, chosen), *_note_pooled_doses(source, rows, design)]
        run.notes.append(_advise_on_pairing(units, why, test, chosen.test is None))
        run.notes += _advise_on_days(used, units, design, test)
        run.notes += _advise_on_power(tests, unit, chosen.alpha)
        absent = [part for part, column in {"within": design.within, "day": design.day}.items() if not column]
        for name, made in {"tests": tests, "groups": groups, "units": units, "excluded": excluded}.items():
            run.table(name, made.drop(absent, strict=False))
        run.path("plot.png").write_bytes(plot.content)
        run.path("plot.svg").write_bytes(plot.svg or b"")
        methods = describe_methods(tests, groups, captions)
        run.path("methods.txt").write_text(f"{methods}\n\nFigure: {plot.caption}\n", "utf-8")
        summary = run.tables["tests"].select(pl.selectors.by_name(*PRINTED, "effect_size", require_all=False))
        sections = report.sections(plot, run.tables, methods, chosen.correction)
        return run.finish(f"{design.value} by {design.by}", summary, sections)


def _name_quantity(table: Table, design: Design) -> str:
    """A table of sizes keeps the unit of its values in a column."""
    if design.value.endswith("value") and (column := table.find("unit")):
        units = table.text(column).drop_nulls().unique()
        if len(units) == 1:
            return f"{column_label(design.value)} ({units[0]})"
    return design.value


def _describe_groups(units: pl.DataFrame, order: list[str]) -> pl.DataFrame:
    value = pl.col("value")
    return (
        units.group_by("within", "group")
        .agg(n=pl.len(), rows=pl.col("rows").sum(), mean=value.mean(), sd=value.std(), median=value.median())
        .sort("within", pl.col("group").cast(pl.Enum(order)))
    )


def _note_exclusions(excluded: pl.DataFrame) -> Iterator[str]:
    if len(excluded):
        counts = excluded.group_by("reason", maintain_order=True).len().rows()
        yield f"Rows left out: {listed((f'{count} ({reason})' for reason, count in counts), most=10)}."


def _note_lost_files(table: Table, rows: pl.DataFrame, settings: CompareSettings) -> Iterator[str]:
    """Those that the user did not ask to leave out, but that lack a group, a replicate or a value."""
    reason = pl.col("reason")
    is_unasked = reason.str.contains("^(no|its) ")
    if rows.select(is_unasked.any()).item() and (column := find_file_column(table, settings)):
        files = (
            rows.with_columns(file=table.text(column))
            .drop_nulls("file")
            .filter(~reason.has_nulls().over("file"))
        )
        lost = files.filter(is_unasked).unique("file", keep="first", maintain_order=True)
        for why, names in lost.group_by("reason", maintain_order=True).agg("file").rows():
            yield f"Not in the test ({why}): {listed(PureWindowsPath(name).name for name in names)}."


def _note_pooled_doses(table: Table, rows: pl.DataFrame, design: Design) -> Iterator[str]:
    if (column := table.find("dose")) and design.by == table.find("treatment"):
        used = rows.with_columns(dose=table.labels(column)).filter(pl.col("reason").is_null())
        doses = used.filter(pl.col("dose").drop_nulls().n_unique().over("within", "group") > 1)
        if len(pooled := doses["group"].unique(maintain_order=True)):
            yield f"Several doses are pooled in {listed(pooled)}. The test does not tell them apart."


def _advise_on_pairing(units: pl.DataFrame, why: str, test: str, is_default: bool) -> str:
    if is_default and test == "wilcoxon":
        return f"{why} Both groups have the same units, and their values go together, so the test is paired."
    groups_of_unit = units.group_by("within", "unit").agg(pl.col("group").n_unique())["group"]
    if test in ("mann_whitney", "welch", "kruskal_wallis") and (groups_of_unit > 1).all():
        return (
            f"{why} The groups have the same units. If these are matched, use test=paired_t or test=wilcoxon."
        )
    return why


def _count_groups_by_day(rows: pl.DataFrame, design: Design) -> pl.Series:
    """How many groups each day has. Empty if there is one day, or days are what is compared."""
    days = rows.drop_nulls("day").group_by("day").agg(pl.col("group").n_unique())["group"]
    return days.clear() if len(days) < 2 or design.day in (design.by, design.within) else days


def _note_confounding(rows: pl.DataFrame, design: Design) -> Iterator[str]:
    if _count_groups_by_day(rows, design).max() == 1 and design.unit != [design.day]:
        yield f"No {design.day} has two groups: a difference in {design.by} may be one between days."


def _advise_on_days(rows: pl.DataFrame, units: pl.DataFrame, design: Design, test: str) -> Iterator[str]:
    if not test.startswith("mixed") and len(days := _count_groups_by_day(rows, design)):
        yield f"The data span {len(days)} days. test=mixed allows for {design.day} as a random effect."
        if units["day"].has_nulls() and not rows["day"].has_nulls():
            both = ",".join(map(str, [design.day, *design.unit]))
            yield f"Units of one name on different days count as one. If they are not, give unit=[{both}]."


def _advise_on_power(tests: pl.DataFrame, unit: str, alpha: float) -> Iterator[str]:
    name = pl.format("{} against {} (n = {} and {})", "group_a", "group_b", "n_a", "n_b")
    tests = tests.with_columns(name=name.fill_null("all groups"))
    if len(hopeless := tests.filter(pl.col("smallest_p") >= alpha)):
        yield (
            f"n is too small to reach significance for {listed(hopeless['name'], most=3)}: with each {unit} "
            f"as one sample, no data could give a p-value below {min(hopeless['smallest_p']):.3g}."
        )
    if len(untested := tests.filter(pl.col("p_value").is_null())):
        yield f"n is too small, or the values do not vary, for a test of {listed(untested['name'], most=3)}."
