"""From a table of units to a table of tests."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from zoo.errors import UserError
from zoo.stats import group_tests
from zoo.stats.group_tests import Correction, Outcome

PAIRED = {"paired_t": group_tests.paired_t, "wilcoxon": group_tests.wilcoxon}
UNPAIRED = {"mann_whitney": group_tests.mann_whitney, "welch": group_tests.welch}
FEWEST_PAIRS = 6
"""With fewer, a signed-rank test cannot reach 0.05."""
COLUMNS = {
    **dict.fromkeys(["within", "test", "group_a", "group_b"], pl.String),
    **dict.fromkeys(["n_a", "n_b"], pl.Int64),
    **dict.fromkeys(["statistic", "p_value", "p_adjusted"], pl.Float64),
    "effect": pl.String,
    **dict.fromkeys(["effect_size", "difference", "lower", "upper", "smallest_p"], pl.Float64),
    **dict.fromkeys(["effect_lower", "effect_upper"], pl.Float64),
}


def default_test(units: pl.DataFrame, order: Sequence[str]) -> str:
    """A rank test. It is paired if the values show that units of one name are one, not numbered alike."""
    if len(order) > 2:
        return "kruskal_wallis"
    centred = units.with_columns(pl.col("value") - pl.col("value").mean().over("within", "group"))
    first, second = (centred.filter(group=name) for name in order)
    pairs = first.join(second, on=["within", "unit"], nulls_equal=True)
    sizes = pairs.group_by("within").len()["len"]
    if 2 * len(pairs) < len(units) or (sizes < FEWEST_PAIRS).any():
        return "mann_whitney"
    a, b = pairs["value"], pairs["value_right"]
    varies = min(a.n_unique(), b.n_unique()) > 1
    shape = len(pairs) / 2 - 1  # by chance alone, (1 - r) / 2 has this beta distribution
    are_correlated = varies and special.betainc(shape, shape, (1 - np.corrcoef(a, b)[0, 1]) / 2) < 0.025
    return "wilcoxon" if are_correlated else "mann_whitney"


def run_tests(
    units: pl.DataFrame, order: Sequence[str], test: str, control: str | None, correction: Correction
) -> pl.DataFrame:
    """Test the groups of each ``within`` apart. ``units`` has within, group, unit, day and value."""
    rows = []
    for (within,), part in units.group_by("within", maintain_order=True):
        found = part.partition_by("group", as_dict=True)
        groups = {name: found[name,] for name in order if (name,) in found}
        rows += [{"within": within} | row for row in _tests(groups, test, control)]
    if not rows:
        raise UserError(
            "No two groups share a value of within=.",
            setting="within",
            remedy="Leave it out, or choose another column.",
        )
    # Tests across all groups are one family, and tests of pairs are another.
    tests = pl.DataFrame(rows, schema=COLUMNS).with_row_index()
    families = [
        family.with_columns(
            p_adjusted=group_tests.adjust_p_values(family["p_value"].to_numpy(), correction),
            smallest_p=group_tests.adjust_p_values(family["smallest_p"].to_numpy(), correction),
        )
        for family in tests.partition_by("test")
    ]
    return pl.concat(families).sort("index").drop("index").fill_nan(None)


def _tests(groups: dict[str, pl.DataFrame], test: str, control: str | None) -> Iterator[dict[str, Any]]:
    values = {name: units["value"].to_numpy() for name, units in groups.items()}
    if test == "kruskal_wallis" and len(groups) > 1:
        dunn = group_tests.dunn(values)
        yield {"test": test} | asdict(group_tests.kruskal_wallis(list(values.values())))
    for pair in combinations(groups, 2):
        if control is not None and control not in pair:
            continue
        a, b = reversed(pair) if pair[0] == control else pair
        first, second = values[a], values[b]
        if test in PAIRED:
            pairs = groups[a].join(groups[b], on="unit")
            first, second = pairs["value"].to_numpy(), pairs["value_right"].to_numpy()
            outcome = PAIRED[test](first, second) if len(pairs) else Outcome()
        elif test in UNPAIRED:
            outcome = UNPAIRED[test](first, second)
        elif test == "mixed":
            from zoo.stats.mixed_model import mixed_model

            outcome = mixed_model(first, second, groups[a]["day"].to_numpy(), groups[b]["day"].to_numpy())
        elif test == "mixed_slopes":
            from zoo.stats.random_slopes import random_slopes

            outcome = random_slopes(groups[a], groups[b])
        else:
            outcome = dunn(a, b)
        compared = {"group_a": a, "group_b": b, "n_a": len(first), "n_b": len(second)}
        yield {"test": "dunn" if test == "kruskal_wallis" else test} | compared | asdict(outcome)
