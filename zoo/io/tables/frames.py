"""Tables that a caller holds in memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from zoo.errors import UserError, listed

_OPAQUE = (pl.Object, pl.Binary)


def is_frame(data: Any) -> bool:
    """Whether it has named columns: a Polars or pandas frame, or a structured array."""
    is_structured = isinstance(data, np.ndarray) and data.dtype.names is not None
    return is_structured or isinstance(data, pl.LazyFrame) or hasattr(data, "columns")


def to_polars(data: Any) -> pl.DataFrame:
    """From any frame, or a dict of columns. NaN is a missing value."""
    if isinstance(data, Mapping):
        columns = {str(name): _list_values(data[name]) for name in data}
        data = pl.DataFrame(columns, strict=False)
    elif hasattr(data, "reset_index"):
        data = _from_pandas(data)
    frame = data.collect() if isinstance(data, pl.LazyFrame) else pl.DataFrame(data)
    if nested := [name for name, kind in frame.schema.items() if kind.is_nested() or kind in _OPAQUE]:
        raise UserError(f"The column {listed(nested)} holds lists or objects.", remedy="Leave it out.")
    return frame.with_columns(pl.selectors.float().fill_nan(None), pl.selectors.duration().dt.to_string())


def _from_pandas(frame: Any) -> pl.DataFrame:
    """The index becomes a column, unless it only numbers the rows or repeats one."""
    names = frame.index.names
    is_numbering = names == [None] and frame.index.dtype.kind in "iu"
    frame = frame.reset_index(drop=is_numbering or set(names) <= set(frame.columns)).rename(columns=str)
    if frame.columns.has_duplicates:
        raise UserError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]}. Rename one.")
    return pl.from_pandas(frame.astype({name: "string" for name in frame if frame[name].dtype.kind == "O"}))


def _list_values(column: Any) -> Any:
    values = np.atleast_1d(np.asarray(column, None if hasattr(column, "dtype") else object))
    if values.dtype != object:
        return values
    return [None if isinstance(value, float) and value != value else value for value in values.tolist()]
