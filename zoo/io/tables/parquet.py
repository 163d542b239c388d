"""Parquet files, by Arrow's reader: on a damaged one that of Polars may panic, or end the process."""

from pathlib import Path

import polars as pl

from zoo.io import limits


def read_parquet(path: Path) -> tuple[pl.DataFrame, dict[bytes, bytes]]:
    """Its table and its metadata. Call it within ``report_damage``."""
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as content:
        file = ParquetFile(content, page_checksum_verification=True)
        limits.check_table(path, rows := file.metadata.num_rows, len(file.schema_arrow))
        cells = file.read(use_threads=False)
    cells.validate(full=True)
    if len(cells) != rows:
        raise ValueError(f"it holds {len(cells):,} of its {rows:,} rows")
    return pl.DataFrame(cells), file.metadata.metadata or {}
