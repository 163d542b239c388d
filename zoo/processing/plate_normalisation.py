"""Normalising each plate or day to its own controls: robust z-scores, from their median and MAD."""

from dataclasses import replace

import numpy as np
import polars as pl

from zoo.io.tables.reading import Table
from zoo.processing.samples import Samples
from zoo.stats.dispersion import SD_PER_MAD

BATCH, IS_CONTROL, WELL = "_batch", "_is_control", "_control_well"
FEWEST_CONTROLS = 3


def mark_controls(samples: Samples, table: Table, by: str, column: str, controls: list[str]) -> Samples:
    """``samples`` of ``table`` with what ``normalise_to_controls`` needs to know of each."""
    wells = table.find("well", "metadata_well", "file")
    marks = pl.DataFrame(
        {
            BATCH: _spell_alike(table.setting(by)),
            IS_CONTROL: _spell_alike(table.setting(column)).is_in(
                _spell_alike(pl.Series(controls)).to_list()
            ),
        }
    ).with_columns((table.text(wells) if wells else pl.lit(str(table.path))).alias(WELL))
    return samples.with_info(samples.info.hstack(marks[samples.info["row"] - 1]))


def normalise_to_controls(samples: Samples, by: str, controls: list[str]) -> Samples:
    """All the marked samples of an experiment at once, since a plate may span several files."""
    values = np.array(samples.inputs, np.float32)
    info = samples.info.with_row_index("_place").with_columns(
        pl.col(IS_CONTROL).fill_null(False) & samples.usable
    )
    lacking = list[str]()
    for (name,), batch in info.drop_nulls(BATCH).group_by(BATCH):
        if batch[IS_CONTROL].sum() < FEWEST_CONTROLS:
            lacking.append(name)
        else:
            values[batch["_place"]] = _score_batch(values[batch["_place"]], batch)
    reason = (
        pl.when(pl.col(BATCH).is_null())
        .then(pl.lit(f"no {by}"))
        .when(pl.col(BATCH).is_in(lacking))
        .then(
            pl.lit(f"its {by} has under {FEWEST_CONTROLS} controls ({', '.join(controls)}) to normalise to")
        )
    )
    info = info.with_columns(reason=pl.coalesce("reason", reason)).drop("_place", BATCH, IS_CONTROL, WELL)
    return replace(samples, inputs=values, info=info)


def _score_batch(values: np.ndarray, batch: pl.DataFrame) -> np.ndarray:
    """A control well is centred on the other control wells.

    Centred on itself it would lack the noise between wells, by which a model could then tell the controls.
    """
    is_control = batch[IS_CONTROL].to_numpy()
    wells = batch[WELL].rank("dense").fill_null(0).to_numpy()
    controls, control_wells = values[is_control], wells[is_control]
    centre = np.median(controls, axis=0)
    spread = SD_PER_MAD * np.median(np.abs(controls - centre), axis=0)
    spread = np.where(spread > 0, spread, controls.std(axis=0))  # a count may be 0 in most cells
    centred = values - centre
    for well in np.unique(control_wells) if np.ptp(control_wells) else ():
        own = is_control & (wells == well)
        centred[own] = values[own] - np.median(controls[control_wells != well], axis=0)
    return centred / np.where(spread > 0, spread, 1)


def _spell_alike(names: pl.Series) -> pl.Series:
    """What is one label is one control, or one plate."""
    return names.str.normalize("NFKC").str.to_lowercase().str.replace(r"\.0?$", "")
