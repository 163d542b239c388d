"""``cytozoo train``."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl

from zoo.errors import UserError
from zoo.io.files import PathLike
from zoo.report.page import Section
from zoo.report.scores import learning_curves
from zoo.workflows.running.run import Result, Run
from zoo.workflows.training.config import Config, configure_experiment
from zoo.workflows.training.experiment import Experiment, Fitted, open_run
from zoo.workflows.training.overrides import HydraOverrides
from zoo.workflows.training.parallel import torch_threads
from zoo.workflows.training.saving import save_checkpoint
from zoo.workflows.training.splitting import split_id
from zoo.workflows.training.tracking import log_result, tracking


def train(
    experiment: str | None = None,
    overrides: HydraOverrides = None,
    output: PathLike | None = None,
    *,
    config_dir: PathLike | None = None,
) -> Result:
    """Train a model, score it on held-out data, and write it to ``output``/checkpoint."""
    return run_train(configure_experiment(experiment, overrides, config_dir), output)


def run_train(config: Config, output: PathLike | None) -> Result:
    with open_run("train", config, output) as run:
        run.reserve("checkpoint", "metrics.json", "predictions.csv", "splits.csv")
        experiment = Experiment(config)
        with tracking(config, run) as logger:
            summary, sections, metrics = train_and_score(experiment, run, logger)
            result = run.finish(f"Training of {experiment.name}", summary, sections, metrics)
            log_result(logger, result, experiment.name, result.checkpoint)
        return result


def train_and_score(
    experiment: Experiment, run: Run, logger: Any
) -> tuple[pl.DataFrame, list[Section], Config]:
    """Write the checkpoint and its tables into ``run``; give the summary, the report and the metrics."""
    splitter, scorer = experiment.splitter, experiment.scorer
    by_group = splitter.settings.by_group
    test = splitter.test()
    rest = np.setdiff1d(np.arange(len(splitter.labels)), test)
    validation = splitter.validation(rest, by_group) if experiment.is_network else rest[:0]
    run.table("splits", splitter.table(validation=validation, test=test))
    fingerprints = experiment.data.samples.take(rest).fingerprints()
    progress = _progress_file(run, experiment.identity(split_id(run.tables["splits"])))
    try:
        with torch_threads(experiment.config["threads"]):
            fitted = experiment.fit(
                np.setdiff1d(rest, validation), validation, by_group, logger=logger, progress=progress
            )
    except UserError:  # such as weights that diverged: the remedy is other settings, not to go on
        run.forget_progress()
        raise
    if len(test):
        predictions = experiment.predictions(fitted, test)
        scores = scorer.metrics(predictions)
        summary, sections = scorer.summary(scores), scorer.report(run, predictions, scores)
    else:
        experiment.data.notes.append("No samples were held out, so there are no scores.")
        scores, summary, sections = {}, pl.DataFrame({"training samples": len(rest)}), []
    if fitted.history.height:
        sections.append(Section("Training", [learning_curves(fitted.history)]))
    experiment.record(run)
    _save(experiment, fitted, scores, fingerprints, run)
    return (
        summary,
        sections,
        scores | {"simulated": experiment.data.is_simulated, "split": split_id(run.tables["splits"])},
    )


def _progress_file(run: Run, identity: str) -> Path:
    """Named after the settings and the data, so that only the same run goes on from it."""
    path = run.state / f"{identity}.ckpt"
    for earlier in run.state.glob("*.ckpt"):
        if (run.overwrite or run.resumes) and earlier != path:
            earlier.unlink()
        elif earlier != path:
            raise UserError(
                f"{run.folder} holds an interrupted run with other settings or data. Repeat its command to "
                "resume it, or add overwrite=true to discard it."
            )
    if path.exists() and _is_whole(path):
        run.folder_notes.append("Training went on from where it was interrupted.")
    elif path.exists():
        run.folder_notes.append("The saved progress was damaged, so training began again.")
        path.unlink()
    run.progress_files += [path, path.with_suffix(".partial")]
    return path


def _is_whole(progress: Path) -> bool:
    """torch writes a zip archive, but reads it without looking at the checksums."""
    with suppress(BadZipFile, NotImplementedError, ValueError, OSError), ZipFile(progress) as archive:
        return archive.testzip() is None
    return False


def _save(experiment: Experiment, fitted: Fitted, scores: Config, fingerprints: np.ndarray, run: Run) -> None:
    predictor = fitted.predictor
    training = predictor.spec.training | {"notes": list(dict.fromkeys(experiment.data.notes))}
    predictor.spec = replace(predictor.spec, scores=scores, training=training)
    if experiment.parent is not None:
        fingerprints = np.concatenate([fingerprints, experiment.parent.fingerprints])
    run.notes += save_checkpoint(run.path("checkpoint"), fitted, fingerprints)
