"""Tables of cells from experiments of known design, in which only the unit's own effect is shared."""

import numpy as np
import polars as pl

FEATURES = ["f0", "f1", "f2"]


def nested_cells(seed=0, units=6, files=3, cells=5, effect=0.0, pairing=None):
    """``units`` in each of two classes. With ``pairing``, the spread of donors that both classes share."""
    rng = np.random.default_rng(seed)
    donors = rng.normal(size=(units, len(FEATURES))) * (pairing or 0)
    rows = []
    for kind, label in enumerate(["ctrl", "drug"]):
        for unit in range(units):
            own = donors[unit] + rng.normal(size=len(FEATURES)) + effect * kind
            number = unit if pairing else kind * units + unit
            for field in range(files):
                centre = own + rng.normal(0, 0.3, len(FEATURES))
                for _ in range(cells + rng.integers(3) * (cells > 1)):
                    values = centre + rng.normal(0, 0.5, len(FEATURES))
                    rows.append((label, number, f"{label}_{unit}_{field}.tif", field + 1, *values))
    return pl.DataFrame(rows, ["label", "number", "picture", "place", *FEATURES], orient="row")


def _named(table):
    return table.with_columns(who=pl.format("K{}", "number"))


def _shuffled(table):
    return table.sample(fraction=1, shuffle=True, seed=0)


NUMBER = pl.col("number")
LAYOUTS = {
    "text": lambda table: _named(table).drop("place"),
    "integers": lambda table: table.with_columns(who=NUMBER + 1).drop("place"),
    "sparse integers, shuffled, no files": lambda table: _shuffled(
        table.with_columns(who=1000 + NUMBER * 7919 % 811).drop("picture", "place")
    ),
    "restarting in each class": lambda table: _shuffled(table.with_columns(who=NUMBER % 6).drop("place")),
    "restarting, no files": lambda table: table.with_columns(who=NUMBER % 6).drop("picture", "place"),
    "restarting, with numbered fields": lambda table: table.with_columns(who=NUMBER % 6),
    "decimals": lambda table: table.with_columns(who=20.1 + NUMBER / 10).drop("place"),
    "barcodes": lambda table: table.with_columns(who=123456789012345678 + NUMBER).drop("picture", "place"),
    "restarting, shuffled, no files": lambda table: _shuffled(
        table.with_columns(who=NUMBER % 6).drop("picture", "place")
    ),
    "with numbered fields": _named,
    "file names restart": lambda table: _named(table).with_columns(picture=pl.format("img{}.tif", "place")),
    "with a covariate": lambda table: _named(table).with_columns(
        kind=pl.when(NUMBER % 2 == 0).then(pl.lit("young")).otherwise(pl.lit("old")),
        years=30 + NUMBER**2 % 41,
    ),
    "with cell types": lambda table: _named(table).with_columns(
        kind=pl.format("type{}", pl.int_range(pl.len()).shuffle(seed=0) % 5)
    ),
}
"""Ways to write ``nested_cells`` down. In each, the unit is the column ``who``."""


def laid_out(layout, **design):
    return LAYOUTS[layout](nested_cells(**design)).drop("number")
