"""The independent unit: the coarsest identifier that leaves replicates in the classes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl

from zoo.errors import listed
from zoo.stats.design import names
from zoo.stats.design.codes import (
    count_levels,
    cross,
    join,
    level_means,
    levels_within,
    name_sets,
    nests_in,
    rank_columns,
    to_codes,
)

SIGNIFICANT = 0.01
MOST_PREFIX_NUMBERS = 3


@dataclass(frozen=True)
class IndependentUnit:
    name: str
    """Its column, or those that together make it."""
    labels: pl.Series
    """Each row's unit, null where the table gives none."""
    reason: str


def infer_unit(
    identifiers: pl.DataFrame,
    labels: np.ndarray,
    values: np.ndarray | None = None,
    strata: np.ndarray | None = None,
    trusted: Collection[str] = (),
    files: pl.Series | None = None,
) -> IndependentUnit | None:
    """The unit, or None if no identifier leaves replicates in most classes.

    Args:
        identifiers: a column of text for each candidate.
        labels: each row's class, as codes from 0.
        values: (rows, measurements). They decide between identifiers of which neither nests in the other.
        strata: codes of the parts of the table that are analysed apart.
        trusted: identifiers that are known to name replicates, however few their levels.
        files: each row's file, where that is no identifier because it holds no other row.
    """
    strata = np.zeros(len(labels), np.int64) if strata is None else strata
    classes = cross(strata, labels)
    folders = [folder for column in identifiers for folder in _list_folders(column)]
    factors = [_Factor(column, classes, strata) for column in [*_join_well_axes(identifiers), *folders]]
    ranks = cache(lambda: rank_columns(values, len(labels)))  # most tables leave them nothing to decide
    unit = _choose_factor(factors, ranks, trusted)
    files = files if unit is None else unit.labels
    if files is not None and (prefixes := _list_prefixes(files)):
        factors += [_Factor(column, classes, strata) for column in prefixes]
        return _choose_factor(factors, ranks, trusted)
    return unit


def _choose_factor(
    factors: list["_Factor"], ranks: Callable[[], np.ndarray], trusted: Collection[str]
) -> IndependentUnit | None:
    usable = sorted((factor for factor in factors if factor.has_replicates), key=_Factor.preference)
    doubtful = [own for own in usable if own.name not in trusted and _may_be_covariate(own, usable)]
    sure = [factor for factor in usable if factor not in doubtful]
    usable = [own for own in usable if own in sure or _is_confounder(own, sure, ranks())]
    if not usable:
        return None
    rivals = _keep_coarsest(usable)
    chosen = rivals[0] if len(rivals) == 1 else _merge(rivals)
    chosen = chosen or max(rivals, key=lambda own: _merit(own, rivals, ranks()))
    return IndependentUnit(chosen.name, chosen.column, _explain(chosen, usable, rivals))


def _join_well_axes(identifiers: pl.DataFrame) -> pl.DataFrame:
    if not (axes := names.find_well_axes(identifiers.columns)):
        return identifiers
    wells = pl.concat_str(map(identifiers.get_column, axes), separator=" / ").alias(" and ".join(axes))
    return identifiers.with_columns(wells).drop(axes)


def _list_prefixes(files: pl.Series) -> list[pl.Series]:
    """The numbered beginnings that several files' names share, as P1_f1.tif and P1_f2.tif do."""
    if not _names_files(files):
        return []
    paths = files.drop_nulls().unique()
    stems = paths.str.replace(r".*[/\\]", "").str.replace(names.FILE_NAME, "")
    found = []
    for numbers in range(1, MOST_PREFIX_NUMBERS + 1):
        prefixes = stems.str.extract(rf"^((?:.*?\d[_ -]){{{numbers}}}).").str.head(-1)
        if not prefixes.has_nulls() and 1 < prefixes.n_unique() <= stems.n_unique() / 1.5:
            found.append(
                files.replace(paths, prefixes).alias(f"{files.name}'s prefix (such as {prefixes.min()!s})")
            )
    return found


def _list_folders(files: pl.Series) -> list[pl.Series]:
    """The folder of each file that a column names, and the one above: a mouse may be written nowhere else."""
    if not _names_files(files):
        return []
    paths = files.drop_nulls().unique()
    above = paths.str.replace_all("\\", "/", literal=True).str.replace_all(names.SUBSET_FOLDER, "$1")
    folders = []
    for name in ("folder", "upper folder"):
        above = above.str.replace("/?[^/]*$", "")
        if above.n_unique() > 1:
            folders.append(files.replace(paths, above).alias(f"{files.name}'s {name}"))
    return folders


def _names_files(column: pl.Series) -> bool:
    return bool(column.head(200).str.contains(names.FILE_NAME).all(ignore_nulls=False))


class _Factor:
    def __init__(self, column: pl.Series, classes: np.ndarray, strata: np.ndarray) -> None:
        self.column, self.name, self.classes, self.strata = column, column.name, classes, strata
        self.codes = cross(strata, to_codes(column))
        self.cells = cross(classes, self.codes)
        """Levels told apart by class, since numbers may start again in each."""
        self.replicates = levels_within(self.cells, classes)
        self.is_subject = names.stem(self.name) in names.SUBJECTS
        self.is_subsample = names.stem(self.name) in names.SUBSAMPLES | {"cell"}

    @property
    def has_replicates(self) -> bool:
        return bool((self.replicates > 1).mean() > 0.5)

    @cached_property
    def is_crossed(self) -> bool:
        """Most of its levels occur in several classes."""
        return bool((levels_within(self.classes, self.codes) > 1).mean() > 0.5)

    @cached_property
    def is_serial(self) -> bool:
        """Its levels are told apart by a number or a letter, as in rep1 and rep2."""
        levels = self.column.drop_nulls().unique()
        numbers = levels.cast(pl.Float64, strict=False)
        if not numbers.has_nulls():  # three seeding densities are not
            return names.is_identifier(self.name) or bool(np.ptp(numbers.to_numpy()) < len(levels))
        return levels.str.replace_all(r"\d+|(\b|_)[A-Za-z]$", "").n_unique() == 1

    @property
    def is_file(self) -> bool:
        return names.stem(self.name) in ("file", "recording", "image", "table") or _names_files(self.column)

    def holds(self, other: "_Factor") -> bool:
        return nests_in(other.cells, self.cells)

    def preference(self) -> tuple[int, bool, int, bool, bool, bool, str]:
        """Coarsest first. The rest only chooses among columns that say the same."""
        is_known = names.is_identifier(self.name) and self.name not in ("file", "recording")
        return (
            count_levels(self.cells),
            not self.is_subject,
            count_levels(self.codes),
            not is_known,
            self.name.endswith("folder"),
            not self.is_serial,
            self.name,
        )


def _may_be_covariate(factor: _Factor, factors: list[_Factor]) -> bool:
    """A sex, a site or a field's number cuts across the classes as paired donors do, but is no replicate."""
    is_shared = factor.is_crossed or count_levels(factor.classes) == count_levels(factor.strata)
    if factor.is_subject or not is_shared:
        return False
    inner = [other for other in factors if factor.holds(other) and not other.holds(factor)]
    if factor.is_crossed and any(other.is_subject and not other.is_crossed for other in inner):
        return True
    is_place = names.stem(factor.name) in ("field", "fov", "site", "tile", "position")
    if is_place and inner:
        return True
    # Unless it is the unit, its files would be, so one level fewer will do.
    holds_only_files = bool(inner) and all(other.is_file for other in inner)
    is_flag = set(factor.column.unique().head(3)) == {"0", "1"}
    return bool(factor.replicates.max() <= 3 - factor.is_serial - (holds_only_files and not is_flag))


def _is_confounder(factor: _Factor, sure: list[_Factor], ranks: np.ndarray) -> bool:
    """Whether the classes' difference varies between its levels by more than the units in them explain."""
    inner = next((other.cells for other in sure if factor.holds(other)), np.arange(len(ranks)))
    return _dependence(factor, inner, ranks)[0] < SIGNIFICANT


def _keep_coarsest(factors: list[_Factor]) -> list[_Factor]:
    rivals: list[_Factor] = []
    for factor in factors:
        if not any(rival.holds(factor) for rival in rivals):
            rivals.append(factor)
    return rivals


def _merge(rivals: list[_Factor]) -> _Factor | None:
    """Litters that share cages: rows that are linked by either make one unit, if that leaves replicates."""
    nested = [rival for rival in rivals if not rival.is_crossed]
    if len(nested) < 2:
        return None
    first, codes = nested[0], nested[0].codes
    for other in nested[1:]:
        codes = join(codes, other.codes)
    column = name_sets(first.column, codes).alias(" and ".join(own.name for own in nested))
    merged = _Factor(column, first.classes, first.strata)
    return merged if merged.has_replicates else None


def _merit(factor: _Factor, rivals: list[_Factor], ranks: np.ndarray) -> tuple[bool, int, bool, float]:
    """Of crossed identifiers, such as a mouse and a field's number, the one that the values depend on."""
    if len(rivals) == 1:
        return True, 0, True, 0
    cells = factor.cells
    for other in (rival for rival in rivals if rival is not factor):
        cells = cross(cells, other.cells)
        ranks = ranks - level_means(ranks, other.cells)[other.cells] if ranks.size else ranks
    p_value, mean_square = _dependence(factor, cells, ranks)
    return p_value < SIGNIFICANT, factor.is_subject - factor.is_subsample, not factor.is_crossed, mean_square


def _dependence(factor: _Factor, inner: np.ndarray, ranks: np.ndarray) -> tuple[float, float]:
    """A nested analysis of variance on the means of ``inner``: the p-value, and the factor's mean square.

    For a factor that is crossed with the classes the test is of the interaction, since a shift that all
    classes share cannot pass for a difference between them.
    """
    from scipy.special import fdtrc

    if not ranks.size:
        return 1, 0
    rows = np.empty(count_levels(inner), np.int64)
    rows[inner] = np.arange(len(inner))
    means = level_means(ranks, inner)
    cells, classes, codes = factor.cells[rows], factor.classes[rows], factor.codes[rows]
    fitted = level_means(means, cells)[cells]
    effects = fitted - level_means(means, classes)[classes]
    freedom, residual_freedom = count_levels(cells) - count_levels(classes), len(rows) - count_levels(cells)
    mean_square = float((effects**2).sum() / freedom)
    if factor.is_crossed:
        freedom -= count_levels(codes) - count_levels(factor.strata)
        for shared in (codes, classes) * 10:
            effects = effects - level_means(effects, shared)[shared]
    if min(freedom, residual_freedom) < 1:
        return 1, mean_square
    residual = ((means - fitted) ** 2).sum(axis=0) / residual_freedom
    ratios = (effects**2).sum(axis=0) / freedom / (residual + 1e-12)
    return float(fdtrc(freedom, residual_freedom, ratios.max()) * len(ratios)), mean_square


def _explain(chosen: _Factor, usable: list[_Factor], rivals: list[_Factor]) -> str:
    low, high = chosen.replicates.min(), chosen.replicates.max()
    count = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    each = " in each class" * (len(chosen.replicates) > 1)
    reason = f"it is the coarsest column that leaves replicates ({count}{each})"
    inner = [other.name for other in usable if chosen.holds(other) and not other.holds(chosen)]
    if inner:
        reason += f", and each {listed(inner, most=3)} lies within one {chosen.name}"
    if chosen in rivals and (others := [rival.name for rival in rivals if rival is not chosen]):
        reason += f"; {listed(others, most=3)} cuts across it"
    return reason
