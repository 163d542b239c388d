"""Which cells are of which class and which batch, and which of the two their embeddings follow."""

from dataclasses import asdict, dataclass

import numpy as np
import polars as pl

from zoo.errors import UserError, nearest
from zoo.io.tables.reading import name_key
from zoo.stats.batch_effects import GroupingEffect, measure_batch_effect, measure_biology
from zoo.stats.design.codes import nests_in, to_codes

BIOLOGY = ("label", "treatment_and_dose", "treatment", "condition", "class")
BATCHES = ("batch", "day", "plate", "replicate", "run", "well", "field", "file")
SIGNIFICANCE = 0.05
VERDICTS = {
    "batches": "The map shows batches ({batch}) more than biology ({biology}).",
    "biology": "The map shows biology ({biology}) more than batches ({batch}).",
    "neither": "Neither biology ({biology}) nor batches ({batch}) clearly shape the map.",
    "confounded": "Biology ({biology}) and batches ({batch}) cannot be told apart: no class has two batches.",
    "unknown": "Whether the map shows batches more than biology cannot be told without both, with two cells "
    "or more in each on average. Put the files in LABEL/RUN/ folders, or give samples=SHEET, "
    "and name its columns with biology= and batch=.",
}


def name_doses(cells: pl.DataFrame) -> pl.DataFrame:
    """A drug's doses differ by biology, and would otherwise be taken for a difference between its wells."""
    if not {"treatment", "dose"} <= set(cells.columns) or cells["dose"].drop_nulls().n_unique() < 2:
        return cells
    parts = [name for name in ("treatment", "dose", "dose_unit") if name in cells]
    named = pl.concat_str(parts, separator=" ", ignore_nulls=True)
    return cells.with_columns(treatment_and_dose=pl.when(pl.col("treatment").is_not_null()).then(named))


@dataclass(frozen=True)
class Factors:
    """The columns of the cells' table that hold their class and their batches."""

    biology: str | None
    batches: list[str]

    @classmethod
    def of(cls, cells: pl.DataFrame, biology: str | None, batch: str | None) -> "Factors":
        """The columns named, or else the usual ones that vary and that cells share."""
        columns = {name_key(name): name for name in cells.columns}

        def choose(given: str | None, setting: str, usual: tuple[str, ...], taken: str | None) -> list[str]:
            if given is not None and name_key(given) not in columns:
                raise UserError(
                    f"{setting}={given}: no such column. {nearest(given, cells.columns)}", setting=setting
                )
            if given is not None:
                return [columns[name_key(given)]]
            present = (
                columns[key]
                for key in map(name_key, usual)
                if key in columns and key != name_key(taken or "")
            )
            return [
                name for name in present if 1 < cells[name].drop_nulls().n_unique() <= cells[name].count() / 2
            ]

        chosen = next(iter(choose(biology, "biology", BIOLOGY, batch)), None)
        return cls(chosen, choose(batch, "batch", BATCHES, chosen))


@dataclass(frozen=True)
class BatchVerdict:
    shows: str
    """A key of ``VERDICTS``."""
    biology: str | None
    batch: str | None
    """Of several columns, the one that explains most."""
    effects: pl.DataFrame

    @property
    def verdict(self) -> str:
        return VERDICTS[self.shows].format(biology=self.biology, batch=self.batch)


def weigh_batches(scores: np.ndarray, cells: pl.DataFrame, design: Factors, seed: int) -> BatchVerdict:
    """``scores`` and ``cells`` have a row for each of a random sample of the cells."""

    def take_known(batch: str | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        pair = [cells[name] if name else pl.zeros(len(cells), eager=True) for name in (design.biology, batch)]
        is_known = pair[0].is_not_null() & pair[1].is_not_null()
        return (
            scores[is_known.to_numpy()],
            to_codes(pair[0].filter(is_known)),
            to_codes(pair[1].filter(is_known)),
        )

    found: dict[str, GroupingEffect] = {}
    confounded = None
    for name in design.batches:
        known, classes, batches = take_known(name)
        if len(known) > 2 and not nests_in(classes, batches):
            found[name] = measure_batch_effect(known, batches, classes, seed)
        elif design.biology:
            confounded = name
    batch = max(found, key=lambda name: found[name].excess, default=None)
    rows = [{"column": name, "role": "batch"} | asdict(effect) for name, effect in found.items()]
    shows = "confounded" if confounded and not found else "unknown"
    if design.biology and len((coded := take_known(batch))[0]) > 2:
        biology = measure_biology(*coded, seed)
        rows.insert(0, {"column": design.biology, "role": "biology"} | asdict(biology))
        shows = _judge(biology, found[batch]) if batch else shows
    return BatchVerdict(shows, design.biology, batch or confounded, pl.DataFrame(rows))


def _judge(biology: GroupingEffect, batch: GroupingEffect) -> str:
    """A few batches allow too few permutations for a small p, so classes that dwarf real batches win too."""
    if batch.excess > biology.excess:
        return "batches" if batch.p_value < SIGNIFICANCE else "neither"
    return (
        "biology"
        if biology.p_value < SIGNIFICANCE or biology.excess > 2 * batch.variance_explained
        else "neither"
    )
