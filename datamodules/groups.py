"""Which samples belong together, and so must stay on one side of a split to prevent leakage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from zoo.errors import UserError, listed, nearest
from zoo.pretrained.classifier import shared_cells
from zoo.stats.design import names
from zoo.stats.design.codes import count_levels, join, levels_within, name_sets, nests_in, to_codes
from zoo.stats.design.unit import infer_unit
from zoo.stats.splits import fewest_groups

LEVELS = ("group", "day", "replicate", "run", "well", "field", "recording")
IDENTIFIER = "identifier:"
"""Begins the name, in ``info``, of a table's own column that could group its samples."""
VALUES = "_values"
"""In ``info``, until the groups are known: the measurements of a table's row."""
ENOUGH_GROUPS = 3


@dataclass(frozen=True)
class Evidence:
    """What is known of each sample, besides its row of ``info``."""

    labels: np.ndarray
    values: np.ndarray | None
    copies: np.ndarray | None


def assign_groups(
    info: pl.DataFrame, choice: str | None, levels: Sequence[str], evidence: Evidence
) -> tuple[pl.DataFrame, list[str]]:
    """``info`` with a ``group`` column in place of its identifiers, and what the user should know of it."""
    notes = list[str]()
    present = [level for level in levels if level in info and info[level].count()]
    found = [name for name in info.columns if name.startswith(IDENTIFIER)]
    identifiers = pl.DataFrame(
        {name.removeprefix(IDENTIFIER): info[name].cast(pl.String) for name in [*found, *present]}
    )
    if choice == "auto":
        groups = _infer_groups(info, identifiers, present, evidence, notes)
    else:
        groups = None if choice is None else _named_groups(info, choice, identifiers.columns)
    notes += _describe_confounding(identifiers, evidence.labels)
    if evidence.copies is not None and choice is not None:
        groups = _keep_copies_together(groups, info["sample"], evidence, notes)
    spent = {*levels, *found, VALUES, choice or "group"} - {"well", "label", "file"}
    return info.drop(spent, strict=False).with_columns([] if groups is None else groups.alias("group")), notes


def _named_groups(info: pl.DataFrame, choice: str, options: list[str]) -> pl.Series:
    if choice not in info:
        raise UserError(f"data.group: the data have no '{choice}'. {nearest(choice, [*options, 'null'])}")
    if gaps := info[choice].null_count():
        raise UserError(f"{gaps} samples have no {choice}. Fill it in, or choose another data.group.")
    return info[choice].cast(pl.String)


def _infer_groups(
    info: pl.DataFrame, identifiers: pl.DataFrame, levels: list[str], evidence: Evidence, notes: list[str]
) -> pl.Series | None:
    trusted = [level for level in levels if level != "field"]
    files = info["file"] if "file" in info and info["file"].is_unique().all() else None
    unit = infer_unit(identifiers, evidence.labels, evidence.values, trusted=trusted, files=files)
    if unit is None:  # the finest level stays, so that the split can say what is lacking
        complete = [identifiers[level] for level in levels if not identifiers[level].has_nulls()]
        return max(complete, key=pl.Series.n_unique, default=None)
    if unit.labels.n_unique() < len(info):
        notes.append(f"Samples are grouped by {unit.name}: {unit.reason}. data.group chooses another column.")
    if gaps := unit.labels.null_count():
        notes.append(f"The {gaps} samples that have no {unit.name} are kept together, as one group.")
    groups = unit.labels.fill_null(f"no {unit.name}")
    is_lone = (levels_within(to_codes(groups), evidence.labels) < 2)[evidence.labels]
    if not is_lone.any():
        return groups
    lone = info["label"].filter(is_lone).unique().sort()
    finer = infer_unit(identifiers.filter(is_lone), to_codes(pl.Series(evidence.labels[is_lone])))
    notes.append(
        f"Too few groups to split {listed(lone)} by {unit.name}. It is split "
        f"{f'by {finer.name}' if finer else 'at random'}, so its recall may only reflect that {unit.name}."
    )
    cells = shared_cells(info)
    own = info["sample"] if cells is None else name_sets(info["sample"], cells)
    parts = finer.labels.fill_null("") if finer else own.filter(is_lone)
    return groups.clone().scatter(np.flatnonzero(is_lone), groups.filter(is_lone) + " / " + parts)


def _keep_copies_together(
    groups: pl.Series | None, samples: pl.Series, evidence: Evidence, notes: list[str]
) -> pl.Series | None:
    """Groups that share copies become one. If too few would be left, the copies alone change their group."""
    copies, labels = evidence.copies, evidence.labels
    assert copies is not None
    found = f"{len(copies) - count_levels(copies):,} samples are copies of others"
    if groups is None or (had := fewest_groups(labels, codes := to_codes(groups))) < 2:
        notes.append(f"{found}, and stay on their side of each split.")  # the splitter sees to it
        return groups
    if nests_in(copies, codes):
        return groups
    for sets, needed in ((join(codes, copies), min(had, ENOUGH_GROUPS)), (copies, 2)):
        if fewest_groups(labels, to_codes(joined := name_sets(groups, sets))) >= needed:
            notes.append(f"{found} in other groups. Each takes the group of its original.")
            return joined
    notes.append(
        f"But {found} in other groups, so those are no replicates. Each sample is grouped with its copies "
        "instead, and the scores may only reflect the run."
    )
    return name_sets(samples, copies)


def _describe_confounding(identifiers: pl.DataFrame, labels: np.ndarray) -> list[str]:
    """A day matters whenever it holds one class; a patient, when a class has no other."""
    notes = []
    for column in identifiers if count_levels(labels) > 1 else []:
        name, codes = column.name, to_codes(column)
        is_alone = names.stem(name) in names.SUBJECTS and fewest_groups(labels, codes) < 2
        if (name == "day" or is_alone) and nests_in(codes, labels):
            notes.append(
                f"Label and {name} are confounded: no {name} has more than one class, "
                f"so a model may recognise the {name} instead of the class."
            )
    return notes
