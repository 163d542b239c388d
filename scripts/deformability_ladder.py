"""The deformability paper's ladder of classifiers, HL60 against HL60 under cytochalasin D.

    python scripts/deformability_ladder.py OUTPUT [ANALYSIS]

The paper's own features and tracks come from $CYTOZOO_DATA. It published no outlines, so every rung also
runs on ANALYSIS, an output folder of `cytozoo analyze deformability`; by default, one of simulated video.
"""

import os
import sys
from pathlib import Path

import polars as pl

import zoo
from zoo.assays.deformability.features import PAPER_FEATURES
from zoo.workflows.running.run import Result

# Each rung's experiment, its features, and the paper's table that it can use.
RUNGS = {
    "one feature": ("logistic", ["ar_r1"], "hl60_features.csv"),
    "forest": ("random_forest", list(PAPER_FEATURES), "hl60_features.csv"),
    "SVM with moments": ("svm", None, None),
    "GRU": ("gru", None, "hl60_tracks.csv"),
    "LSTM": ("lstm", None, "hl60_tracks.csv"),
    "CNN-GRU": ("cnn_gru", None, None),
    "morphology alone": ("morphology_cnn", None, None),
}
QUICKER = {"morphology_cnn": {"trainer.max_epochs": 20}}


def simulated_analysis(output: Path) -> Path:
    film = {"runs": 5, "frames": 1200, "cells_per_frame": 3, "format": "avi", "seed": 100, "overwrite": True}
    recordings = zoo.simulate("deformability", output / "video", **film).folder / "recordings"
    return zoo.analyze("deformability", recordings, output / "analysis").folder


def cross_validate(rung: str, path: Path, output: Path, **more: object) -> Result:
    """``path`` is an analysis, or one of the paper's tables."""
    experiment, features, _ = RUNGS[rung]
    settings = {"data.path": path, "audit": False, "overwrite": True} | QUICKER.get(experiment, {})
    if path.is_file():
        settings["data.classes"] = ["hl60", "hl60d"]
    if features and (path.is_dir() or len(features) == 1):
        settings["data.features"] = features
    return zoo.crossval(experiment, settings | more, output)


def score(result: Result) -> dict[str, object]:
    predictions, metrics = result.tables["predictions"], result.metrics
    lower, upper = metrics["intervals"]["balanced_accuracy"]
    return {
        "split": "by group" if "group" in predictions and predictions["group"].count() else "at random",
        "cells": metrics["samples"],
        "balanced_accuracy": metrics["balanced_accuracy"],
        "lower": lower,
        "upper": upper,
    }


def main(output: Path, analysis: Path | None = None) -> None:
    name, analysis = ("yours", analysis) if analysis else ("simulated", simulated_analysis(output))
    real = os.environ.get("CYTOZOO_DATA")
    rows = []
    for rung, (experiment, _, table) in RUNGS.items():
        paths = {name: analysis} | ({"real": Path(real, "deformability", table)} if real and table else {})
        for data, path in paths.items():
            result = cross_validate(rung, path, output / data / experiment)
            rows.append({"data": data, "rung": rung} | score(result))
    ladder = pl.DataFrame(rows).sort("data", maintain_order=True)
    ladder.write_csv(output / "ladder.csv")
    with pl.Config(tbl_rows=-1, float_precision=3):
        print(ladder)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
