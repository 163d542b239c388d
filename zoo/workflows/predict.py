"""``cytozoo predict``. Nothing here may import torch or matplotlib: they take longer than the job."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from typing import TYPE_CHECKING, cast

import polars as pl

from zoo.io.files import InputFile, PathLike, list_paths
from zoo.pretrained.classifier import Classifier, cell_codes, withhold_verdicts
from zoo.pretrained.predictor import Predictor
from zoo.processing.quality.flags import describe_flags
from zoo.processing.samples import Samples, concatenate
from zoo.report.page import Section
from zoo.report.quality import MOST_THUMBNAILS, report_flagged
from zoo.settings import Overrides, configure, setting
from zoo.workflows.checkpoint_inputs import CheckpointSettings, input_files, load_for, read_inputs
from zoo.workflows.key_columns import restore_keys
from zoo.workflows.running.given_data import Data, Model
from zoo.workflows.running.run import Result, Run
from zoo.workflows.running.verbs import verb

if TYPE_CHECKING:
    from zoo.pretrained.segmenter import Segmenter

FILES_PER_BATCH = 128


@dataclass(frozen=True)
class PredictSettings(CheckpointSettings):
    min_confidence: float = setting(0.0, "a classifier leaves a sample undecided below this", ge=0, le=1)


@verb
def predict(
    checkpoint: Model,
    inputs: Data,
    overrides: Overrides | None = None,
    output: PathLike | None = None,
) -> Result:
    """Apply a checkpoint to files.

    Args:
        checkpoint: A shipped checkpoint's name, a checkpoint's folder, or a loaded model.
        inputs: Files, folders, which are searched recursively, arrays or frames.
        overrides: The command's settings, such as "min_confidence".
        output: The output folder; by default a new one in ``outputs/``.

    Returns:
        The table "predictions", and a classifier's "shares". A segmenter also writes ``labels/``.

    Examples:
        >>> counts = zoo.predict("unet.nuclei", "images").tables["predictions"]["count"]
    """
    settings = configure(PredictSettings, overrides)
    with Run("predict", output, asdict(settings), overwrite=settings.overwrite) as run:
        predictor = load_for(run, checkpoint, settings)
        files = input_files(predictor, list_paths(inputs))
        read, is_segmenter = read_inputs(run, predictor, files, with_keys=True), predictor.spec.is_segmenter
        thumbnails: dict[str, bytes] = {}
        tables = list(
            _label_images(cast("Segmenter", predictor), read, run, thumbnails)
            if is_segmenter
            else _tabulate(predictor, read)
        )
        predictions = pl.concat(tables, how="diagonal_relaxed").select("file", pl.exclude("file", "row"))
        sections = []
        if isinstance(predictor, Classifier):
            summary, section = _report_shares(predictor, predictions, run)
            sections.append(section)
            predictions = withhold_verdicts(predictions, settings.min_confidence)
        elif is_segmenter:
            summary = predictions.select("file", "count")
            run.notes += describe_flags(predictions["flags"])
            sections += report_flagged(predictions, lambda row: thumbnails[row["file"]])
        elif predictor.spec.kind == "regression":
            summary = predictions.group_by("file", maintain_order=True).agg(
                samples=pl.count("prediction"), median=pl.median("prediction")
            )
        else:
            last = predictions.unique(["file", "sample"], keep="last", maintain_order=True)
            summary = last.select("sample", "hours", "prediction")
        run.notes += _list_cautions(predictions)
        run.table("predictions", predictions := restore_keys(predictions))
        sections.append(Section("Predictions", [predictions]))
        return run.finish(f"Predictions of {predictor.spec.name}", summary, sections)


def _tabulate(predictor: Predictor, files: Iterator[tuple[InputFile, Samples]]) -> Iterator[pl.DataFrame]:
    while batch := [samples for _, samples in islice(files, FILES_PER_BATCH)]:
        yield predictor.table(concatenate(batch))


def _label_images(
    predictor: "Segmenter", files: Iterator[tuple[InputFile, Samples]], run: Run, thumbnails: dict[str, bytes]
) -> Iterator[pl.DataFrame]:
    """Adds the ``thumbnails`` of as many flagged images as the report may show."""
    from zoo.io.images import write_labels
    from zoo.processing.quality.thumbnails import draw_thumbnail

    folder, tally = run.path("labels"), Counter[str | None]()
    for file, samples in files:
        labels, (_, flag) = predictor.assess(stack := samples.inputs[0][None])
        write_labels(folder / (name := f"{file.stem}.tif"), labels[0])
        tally[flag] += 1
        if flag and tally[flag] <= MOST_THUMBNAILS:
            thumbnails[str(file.path)] = draw_thumbnail(stack, labels).tobytes()
        row = {"file": str(file.path), "labels": f"labels/{name}", "count": int(labels.max()), "flags": flag}
        yield pl.DataFrame(row, schema_overrides={"flags": pl.String})


def _list_cautions(predictions: pl.DataFrame) -> Iterator[str]:
    def samples_where(condition: pl.Expr) -> int:
        return predictions.filter(condition).select("file", "sample").n_unique()

    if "reason" in predictions and (count := samples_where(pl.col("reason").is_not_null())):
        yield f"Samples that have no prediction: {count:,}. The column reason says why."
    if "out_of_range" in predictions and (count := samples_where(pl.col("out_of_range"))):
        yield f"Samples unlike the training data (out_of_range): {count:,}. Distrust their predictions."


def _report_shares(
    predictor: Classifier, predictions: pl.DataFrame, run: Run
) -> tuple[pl.DataFrame, Section]:
    verdicts, is_voted = predictions["prediction"], False
    if "cell_prediction" in predictions:
        is_first = pl.Series(cell_codes(predictions)).is_first_distinct()
        verdicts = predictions["cell_prediction"].filter(is_first)
        is_voted = len(predictions) > 2 * len(verdicts)
    shares = predictor.shares(verdicts, is_voted, predictions["out_of_range"])
    text = "The model has no scores, so its errors cannot be allowed for."
    if "corrected_share" in shares:
        text = "The corrected share, with its 95% interval, undoes the model's errors on its test data."
        if shares["corrected_share"].has_nulls():
            run.notes.append(
                "To correct the shares, the model errs too much, or was tested on too few cells like these."
            )
    run.table("shares", shares)
    return shares, Section("Classes", [text, shares])
