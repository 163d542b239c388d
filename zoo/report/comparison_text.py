"""A comparison in the words of a paper: its table of results, and its methods."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from zoo import __version__
from zoo.plates.treatments import typeset_doses
from zoo.report.page import cell_text, drop_empty_columns
from zoo.report.wording import column_label, format_p

TESTS = {
    "mann_whitney": "Mann-Whitney U test",
    "welch": "Welch's t-test",
    "paired_t": "paired t-test",
    "wilcoxon": "Wilcoxon signed-rank test",
    "kruskal_wallis": "Kruskal-Wallis test",
    "dunn": "Dunn's test",
    "mixed": "linear mixed-effects model",
    "mixed_slopes": "linear mixed-effects model with random slopes",
}
CORRECTIONS = {"holm": "Holm", "bonferroni": "Bonferroni", "fdr_bh": "Benjamini-Hochberg"}
MOST_NAMED = 4


@dataclass(frozen=True)
class Captions:
    value: str
    unit: str
    aggregate: str
    within: str | None
    day: str | None
    correction: str


def is_adjusted(tests: pl.DataFrame, correction: str) -> bool:
    return correction in CORRECTIONS and tests.drop_nulls("p_value")["test"].is_duplicated().any()


def tabulate_results(tests: pl.DataFrame, correction: str) -> pl.DataFrame:
    """As text, with each estimate beside its interval."""
    pairs = tests.drop_nulls("group_a")
    effect = next(iter(pairs["effect"].drop_nulls()), "Effect size")
    p_values = {"p": "p_value"} | ({"Adjusted p": "p_adjusted"} if is_adjusted(tests, correction) else {})
    rows = [
        {
            "Within": row.get("within"),
            "Comparison": typeset_doses(f"{row['group_a']} vs {row['group_b']}")
            if row["group_a"]
            else "All groups",
            "n": f"{row['n_a']}, {row['n_b']}" if row["group_a"] else None,
            **{heading: format_p(row[column]) for heading, column in p_values.items()},
            "Difference of means (95% CI)": _format_estimate(row, "difference", ""),
            f"{effect} (95% CI)": _format_estimate(row, "effect_size", "effect_") if row["group_a"] else None,
        }
        for row in tests.iter_rows(named=True)
    ]
    return drop_empty_columns(pl.DataFrame(rows, infer_schema_length=None))


def describe_methods(tests: pl.DataFrame, groups: pl.DataFrame, names: Captions) -> str:
    return " ".join([_describe_units(groups, names), *_describe_tests(tests, names)])


def _describe_units(groups: pl.DataFrame, names: Captions) -> str:
    least, most, rows = min(groups["n"]), max(groups["n"]), groups["rows"].sum()
    sizes = f"{least:,}{f' to {most:,}' * (least < most)} per group"
    if least < most and len(groups) <= MOST_NAMED and not names.within:
        sizes = ", ".join(
            f"{n:,} for {typeset_doses(str(group))}" for group, n in groups.select("group", "n").rows()
        )
    value, unit = column_label(names.value), "measurement" if names.unit == "row" else names.unit
    if rows == groups["n"].sum():
        return f"{value} was compared with each {unit} as one independent sample (n = {sizes})."
    return (
        f"{value} was summarised as the {names.aggregate} of each {unit} ({rows:,} measurements in all), "
        f"and each {unit} counted as one independent sample (n = {sizes})."
    )


def _describe_tests(tests: pl.DataFrame, names: Captions) -> Iterator[str]:
    test = tests["test"][0]
    method = {
        "kruskal_wallis": f"the {TESTS['kruskal_wallis']}, followed by two-sided Dunn's tests",
        "mixed": f"a {TESTS['mixed']} with a random intercept for each {names.day} (REML, two-sided t-test)",
        "mixed_slopes": f"a {TESTS['mixed']} of the measurements, with a random intercept and slope for each "
        f"{names.unit} (REML, two-sided t-test)",
    }.get(test, f"a two-sided {TESTS[test]}")
    apart = f", separately for each {names.within}" * bool(names.within)
    yield f"Groups were compared by {method}{apart}."
    if (pairs := tests.drop_nulls("group_a")["p_value"].count()) > 1:
        how = CORRECTIONS.get(names.correction)
        adjusted = f"adjusted by the {how} method" if how else "not adjusted"
        yield f"The p-values of the {pairs:,} pairwise comparisons were {adjusted}."
    for effect in tests.drop_nulls("group_a")["effect"].drop_nulls().head(1):
        yield f"Effect sizes are the difference of means and {effect}, with 95% confidence intervals."
    yield f"The analysis used cytozoo {__version__}."


def _format_estimate(row: dict[str, Any], column: str, prefix: str) -> str | None:
    """A spreadsheet would take a hyphen for the start of a formula."""
    texts = (cell_text(row[name]) for name in (column, f"{prefix}lower", f"{prefix}upper"))
    value, lower, upper = (re.sub("^-", "\N{MINUS SIGN}", text) for text in texts)
    return f"{value} ({lower} to {upper})" if lower else value or None
