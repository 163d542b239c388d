"""Predicts classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self, cast

import numpy as np
import polars as pl

from zoo.errors import UserError
from zoo.models.tree import tree_of
from zoo.pretrained.embeddings import EmbeddingPredictor
from zoo.pretrained.modules import build_module
from zoo.pretrained.predictor import E
from zoo.pretrained.tuning import Tuning, inherit_head
from zoo.processing.samples import Samples
from zoo.stats.hierarchy import Vote, vote
from zoo.stats.shares import corrected_shares

PROBABILITY = "probability_"
UNDECIDED = "undecided"
FEWEST_GROUPS_TO_CORRECT = 3


class Classifier(EmbeddingPredictor[E]):
    """``predict`` gives a row for each sample: prediction, each class's probability, and out_of_range.

    Examples:
        >>> model = zoo.load("morphology_cnn.jurkat")
        >>> shares = model.shares(model.predict(np.full((8, 2, 40, 40), 600))["prediction"])
    """

    @property
    def voting(self) -> Vote:
        return self.spec.thresholds.get("vote", "mean")

    def with_classes(self, classes: Sequence[str]) -> Self:
        """Make a model for other classes, to be trained. In the last layer, only new ones start afresh.

        Args:
            classes: Their names. A class's number is its place among them.

        Returns:
            Another model, with a ``module`` of its own.

        Examples:
            >>> model = zoo.load("morphology_cnn.jurkat").with_classes(["live", "dead"])
        """
        spec, names = self.spec, list(map(str, classes))
        if spec.task is None or tree_of(spec.architecture):
            raise UserError(
                f"{spec.name} has no single last layer to replace.",
                remedy=f"Use zoo.train{'' if spec.task is None else ' with init='}.",
            )
        if isinstance(classes, str) or len(set(names)) < max(2, len(names)):
            raise UserError(f"Give a list of two classes or more, each once, and not {classes!r}.")
        module, wider = (
            build_module(replace(spec, n_outputs=len(names) + more), self.trust) for more in (0, 1)
        )
        rows = [spec.classes.index(name) if name in spec.classes else None for name in names]
        module.load_weights(inherit_head(module.weights(), wider.weights(), self.module.weights(), rows))
        spec = replace(
            spec, classes=names, n_outputs=len(names), datamodule=spec.datamodule | {"classes": None}
        )
        other = type(self)(spec, self.encoder, module.run, module, None, self.trust)
        cast(Tuning, other._lend(module, self.fingerprints).tuning).is_changed = True
        return other

    def table(self, samples: Samples) -> pl.DataFrame:
        """Where the samples are views of cells, each also gets its cell's verdict."""
        table = super().table(samples)
        if (cells := cell_codes(table)) is None:
            return table
        table = table.with_columns(_cell=cells)
        verdicts = self.vote(table.drop_nulls("prediction"), ["_cell"])
        verdicts = verdicts.select("_cell", cell_prediction="prediction", cell_confidence="confidence")
        table = table.join(verdicts, "_cell", "left", maintain_order="left")
        return table.select(pl.exclude("_cell", "reason"), pl.col("^reason$"))

    def vote(self, views: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
        """A row for each cell that the columns ``by`` name, from the predictions for its views."""
        views = views.with_columns(_code=pl.struct(by).rank("dense").cast(pl.Int64) - 1)
        probabilities = self.pool_views(probabilities_of(views), views["_code"].to_numpy())
        cells = views.group_by("_code").agg(pl.first(*by), pl.mean("out_of_range") > 0.5).sort("_code")
        named = self._tabulate_probabilities(probabilities)
        named.insert_column(1, pl.Series("confidence", probabilities.max(axis=1)))
        return cells.select(by).hstack(named).with_columns(cells["out_of_range"])

    def pool_views(self, probabilities: np.ndarray, cells: np.ndarray) -> np.ndarray:
        root = tree_of(self.spec.architecture)
        routes = [node.routes(self.classes) for node in root.nodes] if root else []
        return vote(probabilities, cells, self.voting, routes)

    def shares(
        self, predictions: pl.Series, voted: bool = False, out_of_range: pl.Series | None = None
    ) -> pl.DataFrame:
        """Estimate the classes' prevalence, corrected by the test set's confusion matrix.

        Args:
            predictions: A class for each sample.
            voted: Whether these are votes of a cell's views, which err less than single views.
            out_of_range: Which samples are unlike the training data, and so unlike the test data.

        Returns:
            A row for each class, with its ``share``. A model with scores adds ``corrected_share`` and its 95%
                confidence interval, which are null where the confusion matrix cannot bear a correction.
        """
        counts = np.array([(predictions == name).sum() for name in self.classes])
        shares = pl.DataFrame(
            {"class": self.classes, "predicted": counts, "share": counts / max(1, counts.sum())}
        )
        scores = self.spec.scores.get("voting", self.spec.scores) if voted else self.spec.scores
        confusion = np.array(scores.get("confusion_matrix", [[0]]))
        if not (counts.any() and confusion.sum(axis=1).all()):
            return shares
        corrected, limits = corrected_shares(counts, confusion)
        if not self._errs_as_tested(out_of_range):
            corrected[:] = limits[:] = np.nan
        columns = {"corrected_share": corrected, "lower": limits[:, 0], "upper": limits[:, 1]}
        return shares.hstack(pl.DataFrame(columns, nan_to_null=True))

    def _errs_as_tested(self, out_of_range: pl.Series | None) -> bool:
        training = self.spec.training
        # Scored with one group of a class and refitted with two, it makes other errors than those counted.
        if training.get("refitted") and training["fewest_groups"] < FEWEST_GROUPS_TO_CORRECT:
            return False
        return out_of_range is None or out_of_range.sum() <= out_of_range.count() / 2

    def _columns(self, samples: Samples) -> pl.DataFrame:
        probabilities, outside = self.outputs(samples.inputs)
        table = self._tabulate_probabilities(probabilities)
        return table.with_columns(_place=np.arange(len(samples)), out_of_range=outside)

    def _tabulate_probabilities(self, probabilities: np.ndarray) -> pl.DataFrame:
        columns = {
            PROBABILITY + name: probabilities[:, at].astype("f4") for at, name in enumerate(self.classes)
        }
        return pl.DataFrame(
            {"prediction": pl.Series(self.classes).gather(probabilities.argmax(axis=1)), **columns}
        )


def probabilities_of(predictions: pl.DataFrame) -> np.ndarray:
    return predictions.select(pl.selectors.starts_with(PROBABILITY)).to_numpy().astype(np.float64)


def cell_codes(info: pl.DataFrame) -> np.ndarray | None:
    """Each view's cell, as integers from 0; None unless the samples are views of cells."""
    if "cell" not in info:
        return None
    names = [name for name in ("file", "label", "cell") if name in info]
    lone = pl.when(pl.col("cell").is_null()).then(pl.int_range(pl.len()))
    return info.select(pl.struct(*names, lone=lone).rank("dense")).to_series().to_numpy().astype(np.int64) - 1


def shared_cells(info: pl.DataFrame) -> np.ndarray | None:
    """``cell_codes``, if any cell has more than one view."""
    cells = cell_codes(info)
    return cells if cells is not None and cells.max(initial=0) + 1 < len(cells) else None


def withhold_verdicts(predictions: pl.DataFrame, min_confidence: float) -> pl.DataFrame:
    """Withholds each verdict, of a sample or of its cell, whose probability is lower."""
    confidences = {"prediction": pl.max_horizontal(pl.selectors.starts_with(PROBABILITY))}
    if "cell_confidence" in predictions:
        confidences["cell_prediction"] = pl.col("cell_confidence")
    return predictions.with_columns(
        pl.when(confidence < min_confidence).then(pl.lit(UNDECIDED)).otherwise(name).alias(name)
        for name, confidence in confidences.items()
    )
