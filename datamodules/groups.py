"""Which samples belong together, and so must stay on one side of a split."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from zoo.errors import UserError, nearest
from zoo.processing.samples import Samples
from zoo.stats.splits import fewest_groups

LEVELS = ("group", "day", "replicate", "run", "well", "field", "recording")


def with_groups(samples: Samples, choice: str | None, levels: Sequence[str]) -> tuple[Samples, list[str]]:
    """``samples`` with a ``group`` column and no other level, and what the user should know of it."""
    info, notes = samples.info, list[str]()
    present = [level for level in levels if level in info and info[level].count()]
    if choice == "auto":
        choice = _coarsest(samples, present, notes)
    elif choice is not None and choice not in info:
        raise UserError(f"data.group: the data have no '{choice}'. {nearest(choice, [*present, 'null'])}")
    if choice is not None and (gaps := info[choice].null_count()):
        raise UserError(f"{gaps} samples have no {choice}. Fill it in, or choose another data.group.")
    if "day" in present and _is_confounded(info, "day"):
        notes.append(
            "Label and day are confounded: no day has more than one class, "
            "so a model may tell the days apart "
            "instead of the classes. Measure several classes on each day."
        )
    group = [] if choice is None else [info[choice].cast(pl.String).alias("group")]
    spent = {*levels, choice or "group"} - {"well", "label", "file"}
    return samples.with_info(info.drop(spent, strict=False).with_columns(group)), notes


def _coarsest(samples: Samples, levels: list[str], notes: list[str]) -> str | None:
    """The level with fewest groups that still leaves every class on both sides of a split."""
    info, labels = samples.info, samples.codes("label")
    labels = np.zeros(len(samples), np.int64) if labels is None else labels
    complete = [level for level in levels if not info[level].has_nulls()]
    if gappy := [level for level in levels if level not in complete]:
        notes.append(f"Some samples have no {gappy[0]}, so it cannot group them.")
    by_size = sorted(complete, key=lambda level: info[level].n_unique())
    for level in by_size:
        if fewest_groups(labels, samples.codes(level)) >= 2:
            if info[level].n_unique() < len(samples):
                notes.append(f"Samples are grouped by {level}. data.group chooses another column.")
            return level
    # With nothing usable the finest level stays, so that the split can say what is lacking.
    return by_size[-1] if by_size else None


def _is_confounded(info: pl.DataFrame, level: str) -> bool:
    if "label" not in info or info["label"].n_unique() < 2:
        return False
    return info.select(level, "label").n_unique() == info[level].n_unique()
