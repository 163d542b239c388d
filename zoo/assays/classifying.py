"""What ``classifier=`` adds to an assay's summary."""

import polars as pl

from zoo.pretrained.classifier import PROBABILITY, Classifier

PREDICTED = pl.col("prediction", f"^{PROBABILITY}.*$", "out_of_range")


def blank_dropped(table: pl.DataFrame) -> pl.DataFrame:
    """Only a ``kept`` row has a prediction."""
    return table.with_columns(pl.when("kept").then(PREDICTED).name.keep())


def class_shares(
    cells: pl.DataFrame, classifier: Classifier, voted: bool = False
) -> tuple[pl.DataFrame, list[str]]:
    """Each ``file``'s classes, from the ``prediction`` of its ``kept`` cells, and notes."""
    kept = cells.filter("kept")
    empty = classifier.shares(kept["prediction"].clear()).select(pl.lit("").alias("file"), pl.all())
    parts = [
        classifier.shares(
            rows["prediction"], voted, rows.get_column("out_of_range", default=None)
        ).with_columns(file=pl.lit(file))
        for (file,), rows in kept.group_by("file", maintain_order=True)
    ]
    notes = []
    if classifier.spec.training.get("simulated"):
        notes.append(
            f"{classifier.spec.name} learnt from simulated cells. Its classes say little of real ones."
        )
    if "out_of_range" in kept and (unlike := kept["out_of_range"].sum()):
        notes.append(f"{unlike} cells are unlike the training data (out_of_range). Distrust their classes.")
    return pl.concat([empty.clear(), *parts], how="diagonal_relaxed"), notes
