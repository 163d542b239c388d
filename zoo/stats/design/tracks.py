"""Whether a table's rows are frames of tracked cells, and not cells."""

import numpy as np
import polars as pl

from zoo.stats.design import names

TRACKS = {"cell", "track", "tracklet", "particle", "trajectory", "spot_track", "track_objects_label"}
LEAST_AUTOCORRELATION = 0.3


def find_track_column(columns: pl.DataFrame) -> str | None:
    """The column that would number the tracks, if another gives the time. Views of a cell vote instead."""
    stems = {names.stem(name).rstrip("_0123456789"): name for name in columns.columns}
    if "view" in stems or not any(map(names.is_time, columns.columns)):
        return None
    return next((stems[stem] for stem in sorted(TRACKS, reverse=True) if stem in stems), None)


def has_tracks(columns: pl.DataFrame, keys: list[str], track: str, measurements: list[str]) -> bool:
    """Each cell is seen once at a time, and resembles itself. Cells numbered afresh in each frame do not.

    Args:
        columns: the table, with numbers as numbers.
        keys: the columns within whose levels ``track`` is unique.
        track: the column that numbers the cells.
        measurements: the columns in which a cell may resemble itself.
    """
    times = list(filter(names.is_time, columns.columns))
    rows = columns.drop_nulls(track)
    cells = rows.select(*keys, track).n_unique()
    if not measurements or cells > len(rows) / 2 or rows.select(*keys, track, *times).is_duplicated().any():
        return False
    centred = pl.col(measurements) - pl.col(measurements).mean().over(keys or pl.lit(0))
    rows = rows.with_columns(centred).sort(times)
    previous = rows.select(pl.col(measurements).shift().over(*keys, track))
    likeness = [pl.select(pl.corr(rows[name], previous[name])).item() for name in measurements]
    return bool((np.array(likeness, float) > LEAST_AUTOCORRELATION).any())
