"""The settings of ``cytozoo compare``."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from zoo.errors import UserError
from zoo.settings import setting

TestName = Literal["mann_whitney", "welch", "paired_t", "wilcoxon", "kruskal_wallis", "mixed", "mixed_slopes"]


@dataclass(frozen=True)
class CompareSettings:
    __pydantic_config__: ClassVar = {"coerce_numbers_to_str": True}  # control=0 names the group "0"

    value: str | None = setting(None, "the column of numbers to compare")
    by: str | None = setting(None, "the column of groups, or folder; by default the pattern's, or label")
    pattern: str | None = setting(None, "a regular expression whose brackets make columns of the file's name")
    samples: str | None = setting(None, "a sample sheet, whose columns are added to the table")
    file: str | None = setting(None, "the column of file names, if it is not found by itself")
    unit: str | list[str] | None = setting(
        None, "the column(s) naming the independent sample; by default it is inferred"
    )
    aggregate: Literal["mean", "median", "sum", "min", "max"] = setting(
        "mean", "how a unit's rows combine: mean, median, sum, min or max"
    )
    test: TestName | None = setting(
        None,
        "mann_whitney (for two groups), kruskal_wallis (for more), welch, paired_t, wilcoxon, mixed, or "
        "mixed_slopes (a random intercept and slope for each unit)",
    )
    correction: Literal["holm", "bonferroni", "fdr_bh", "none"] = setting(
        "holm", "for several tests: holm, bonferroni, fdr_bh or none"
    )
    alpha: float = setting(0.05, "the level of significance", gt=0, lt=1)
    groups: list[str] = setting([], "the groups to compare, in order; by default all")
    control: str | None = setting(None, "compare each group with this one only")
    within: str | None = setting(None, "a column for each of whose values the groups are compared apart")
    where: dict[str, str] = setting({}, "where.COLUMN=VALUE uses only those rows")
    day: str | None = setting(None, "the column of the mixed model's random effect; by default day")
    only_kept: bool = setting(True, "leave out the rows that an assay marked as not kept")
    overwrite: bool = setting(False, "replace earlier results in the output folder")

    def __post_init__(self) -> None:
        if self.test == "mixed_slopes" and self.aggregate != "mean":
            raise UserError(
                "test=mixed_slopes models the rows' mean. Leave out aggregate=.", setting="aggregate"
            )
        if self.groups and self.control not in (None, *self.groups):
            raise UserError(f"Add the control, {self.control}, to groups=.", setting="groups")
