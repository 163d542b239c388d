"""``cytozoo train``."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl

from zoo.datamodules.splitting import split_id
from zoo.errors import UserError
from zoo.io.files import PathLike
from zoo.report.page import Section
from zoo.report.scores import learning_curves
from zoo.stats.splits import Split
from zoo.workflows.running.run import Result, Run
from zoo.workflows.running.verbs import verb
from zoo.workflows.training.config import Config, configure_experiment
from zoo.workflows.training.experiment import Experiment, Fitted, open_run
from zoo.workflows.training.overrides import HydraOverrides
from zoo.workflows.training.parallel import torch_threads
from zoo.workflows.training.saving import save_checkpoint
from zoo.workflows.training.tracking import log_result, tracking

if TYPE_CHECKING:
    from lightning.pytorch.loggers import Logger

REFIT_NOTE = (
    "The scores are those of a model that learnt from {} samples. The checkpoint was then trained again, "
    "on all {}, and has no test of its own. refit=false saves the scored model instead."
)


@verb
def train(
    experiment: str | None = None,
    overrides: HydraOverrides = None,
    output: PathLike | None = None,
    *,
    config_dir: PathLike | None = None,
) -> Result:
    """Train a model, and score it on a held-out test set.

    Args:
        experiment: An experiment's name, such as "gru".
        overrides: Hydra overrides, as a dict with dotted keys or a list of "key=value". In a dict,
            "data.path" may be a frame, (x, y) or (x, y, groups).
        output: The output folder; by default a new one in ``outputs/``.
        config_dir: A folder of your own configs and modules.

    Returns:
        The ``checkpoint``, its test ``metrics``, and the tables "predictions" and "splits".

    Examples:
        >>> model = zoo.load(zoo.train("logistic", {"data.path": "cells.csv"}).checkpoint)
    """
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
    experiment: Experiment, run: Run, logger: "Logger | None"
) -> tuple[pl.DataFrame, list[Section], Config]:
    """Write the checkpoint and its tables into ``run``; give the summary, the report and the metrics."""
    splitter, notes = experiment.splitter, list[str]()
    test, by_group = splitter.test(notes), splitter.settings.by_group
    split = experiment.draw_split(np.setdiff1d(np.arange(len(splitter.labels)), test), by_group)
    run.table("splits", splitter.table(validation=split.validation, test=test))
    name = split_id(run.tables["splits"])
    progress, refit_progress = _open_progress_files(run, experiment.identity(name))
    fitted = _fit(experiment, run, split, logger, progress)
    notes += fitted.notes
    summary, sections, scores = _score(experiment, run, fitted, test, notes)
    everything = experiment.choose_refit_samples(split.seen)
    if everything is not None:
        fitted = _fit(experiment, run, experiment.draw_split(everything, by_group), None, refit_progress)
        notes += [REFIT_NOTE.format(len(split.seen), len(everything)), *fitted.notes]
    experiment.record(run, notes)
    refitted = {"refitted": everything is not None}
    facts = refitted | {
        "fewest_groups": splitter.count_groups(fitted.split.seen, by_group),
        "notes": list(dict.fromkeys([*experiment.notes, *notes])),
    }
    run.notes += save_checkpoint(run.path("checkpoint"), experiment, fitted, scores, facts)
    about = {"simulated": experiment.data.is_simulated, "split": name, "kind": experiment.kind}
    return summary, sections, scores | refitted | about


def _fit(experiment: Experiment, run: Run, split: Split, logger: "Logger | None", progress: Path) -> Fitted:
    try:
        with torch_threads(experiment.config["threads"]):
            return experiment.fit(split, logger, progress)
    except UserError:  # such as weights that diverged: the remedy is other settings, not to go on
        run.forget_progress()
        raise


def _score(
    experiment: Experiment, run: Run, fitted: Fitted, test: np.ndarray, notes: list[str]
) -> tuple[pl.DataFrame, list[Section], Config]:
    curves = [Section("Training", [learning_curves(fitted.history)])] if fitted.history.height else []
    predictions, left_out = experiment.predictions(fitted, test) if len(test) else (pl.DataFrame(), [])
    notes += left_out
    if predictions.is_empty():
        notes.append("No samples were held out, so there are no scores.")
        return pl.DataFrame({"training samples": len(experiment.data.samples) - len(test)}), curves, {}
    scorer = experiment.scorer
    scores = scorer.metrics(predictions)
    return scorer.summary(scores), [*scorer.report(run, predictions, scores), *curves], scores


def _open_progress_files(run: Run, identity: str) -> list[Path]:
    """Of the scored fit and the refit. Named after the settings and data, so only the same run resumes."""
    paths = [run.state / f"{identity}{stage}.ckpt" for stage in ("", "-refit")]
    for earlier in set(run.state.glob("*.ckpt")) - set(paths):
        if not (run.overwrite or run.resumes):
            raise UserError(
                f"{run.folder} holds an interrupted run with other settings or data.",
                setting="overwrite",
                remedy="Repeat its command to resume it, or add overwrite=true to discard it.",
            )
        earlier.unlink()
    if damaged := [path for path in paths if path.exists() and not _is_whole(path)]:
        run.folder_notes.append("The saved progress was damaged, so training began again.")
    elif any(path.exists() for path in paths):
        run.folder_notes.append("Training went on from where it was interrupted.")
    for path in damaged:
        path.unlink()
    run.progress_files += [*paths, *(path.with_suffix(".partial") for path in paths)]
    return paths


def _is_whole(progress: Path) -> bool:
    """torch writes a zip archive, but reads it without looking at the checksums."""
    with suppress(BadZipFile, NotImplementedError, ValueError, OSError), ZipFile(progress) as archive:
        return archive.testzip() is None
    return False
