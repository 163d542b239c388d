"""Rebuilds growth_cnn.melanoma from $CYTOZOO_DATA/spheroids/melanoma_growth.csv, in a few seconds.

python scripts/rebuild_growth_cnn_melanoma.py OUTPUT
"""

import os
import sys
import tempfile
from pathlib import Path

import polars as pl

import zoo

SETTINGS = {
    "tag": "melanoma",
    "split.test": 0.25,
    "refit": False,
    "data.from_hours": 48,  # before that, the cells are still gathering
    "card.description": "Forecasts nine days of growth from five scans 6 h apart, for spheroids of the "
    "melanoma lines WM793b and WM983b, seeded with 2,500 to 10,000 cells.",
    "card.source": "melanoma spheroids (Browning et al. 2021)",
    "card.licence": "CC BY 4.0",
}


def write_curves(path: Path) -> Path:
    """Without the wells of 1,250 cells, in which the instrument often lost the spheroid."""
    curves = pl.read_csv(Path(os.environ["CYTOZOO_DATA"], "spheroids/melanoma_growth.csv"))
    curves.filter(pl.col("cells_seeded") > 1250).write_csv(path)
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        curves = write_curves(Path(folder, "melanoma.csv"))
        print(zoo.train("growth_cnn", SETTINGS | {"data.path": curves}, sys.argv[1]).summary)
