"""Tracks for a model of features: a cell's frames become one sample."""

from dataclasses import dataclass, field, replace

import polars as pl

from zoo.io.tables.reading import Table
from zoo.processing.encoders.features import FeatureEncoder
from zoo.processing.samples import Samples

STATISTICS = ("mean", "min", "max")


@dataclass
class TrackSummaryEncoder(FeatureEncoder):
    """Each feature is a statistic, over a cell's frames, of one of the table's columns."""

    track: str = "cell_id"
    keys: list[str] = field(default_factory=list)
    """Where a table has these columns, ``track`` may start again with each of their values."""
    statistics: dict[str, list[str]] = field(default_factory=dict)
    """For each feature, its column and one of ``STATISTICS``."""

    def read_features(self, table: Table) -> Samples:
        if all(map(table.find, self.features)) and not table.find(self.track):  # summarised already
            return super().read_features(table)
        names = [*filter(table.find, self.keys), self.track]
        keys = [table.text(name).alias(f"key {place}") for place, name in enumerate(names)]
        columns = dict.fromkeys(column for column, _ in self.statistics.values())
        numbers = [table.numbers(column).alias(f"value {column}") for column in columns]
        summaries = {
            f"feature {name}": getattr(pl.col(f"value {column}"), statistic)()
            for name, (column, statistic) in self.statistics.items()
            if statistic in STATISTICS
        }
        cells = (
            pl.DataFrame([*keys, *numbers])
            .with_row_index("row", offset=1)
            .with_columns(untracked=pl.when(pl.col(keys[-1].name).is_null()).then("row"))
            .group_by(*(key.name for key in keys), "untracked", maintain_order=True)
            .agg(pl.first("row").cast(pl.Int64), **summaries)
        )
        text = cells.select(pl.col(f"feature {name}").cast(pl.String).alias(name) for name in self.features)
        samples = super().read_features(
            replace(table, cells=text, lines=table.lines.gather(cells["row"] - 1))
        )
        name = pl.concat_str(*(key.name for key in keys), "untracked", separator="/", ignore_nulls=True)
        untracked = pl.when(pl.col("untracked").is_not_null()).then(pl.lit(f"no {self.track}"))
        info = cells.with_columns(samples.info["reason"]).select(
            sample=name, row="row", cell_id=keys[-1].name, reason=pl.coalesce(untracked, "reason")
        )
        return samples.with_info(info)

    def steps(self) -> str:
        return f"{super().steps()} A feature's _mean, _min and _max are over the rows of one {self.track}."
