"""``cytozoo crossval``."""

import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from zoo.datamodules.splitting import NO_FOLD, split_id
from zoo.io.files import PathLike
from zoo.report.page import Section
from zoo.report.scores import audit_bars, learning_curves
from zoo.stats.audit import shortcut_audit
from zoo.workflows.running.run import Result, Run
from zoo.workflows.running.verbs import verb
from zoo.workflows.training.config import Config, configure_experiment
from zoo.workflows.training.experiment import Experiment, open_run
from zoo.workflows.training.overrides import HydraOverrides
from zoo.workflows.training.parallel import parallel_map, torch_threads, workers_and_threads
from zoo.workflows.training.tracking import is_wandb, log_history, log_result, tracking

TRIAL_NOTE = "It is one trial of a sweep. Its scores are cross-validated, and flatter it if it was the best."


@dataclass(frozen=True)
class OutOfFold:
    predictions: pl.DataFrame
    history: pl.DataFrame
    notes: list[str]


@verb
def crossval(
    experiment: str | Sequence[str] | None = None,
    overrides: HydraOverrides = None,
    output: PathLike | None = None,
    *,
    config_dir: PathLike | None = None,
) -> Result:
    """Score an experiment by stratified, grouped k-fold cross-validation.

    Args:
        experiment: An experiment's name, such as "gru". A list of names compares them on the same folds, as
            ``-m`` does; then "key=a,b" in a list of overrides is also tried with each value.
        overrides: Hydra overrides, as a dict with dotted keys or a list of "key=value". In a dict,
            "data.path" may be a frame, (x, y) or (x, y, groups).
        output: The output folder; by default a new one in ``outputs/``.
        config_dir: A folder of your own configs and modules.

    Returns:
        The pooled ``metrics``, and the tables "predictions" (out of fold) and "splits". For a list of
            experiments, the tables "runs" and "differences".

    Examples:
        >>> scores = zoo.crossval("logistic", {"data.path": "cells.csv", "split.folds": 3}).metrics
    """
    if not isinstance(experiment, str | None):
        from zoo.workflows.multirun import multirun

        return multirun("crossval", overrides, output, config_dir, experiment)
    return run_crossval(configure_experiment(experiment, overrides, config_dir), output)


def run_crossval(config: Config, output: PathLike | None) -> Result:
    if output is None and (trials := config["sweep"]["trials_folder"]):
        output = Path(trials, os.environ.get("WANDB_RUN_ID") or uuid.uuid4().hex[:8])
    with open_run("crossval", config, output) as run:
        run.reserve("metrics.json", "predictions.csv", "splits.csv")
        experiment = Experiment(config)
        splitter, scorer = experiment.splitter, experiment.scorer
        by_group = splitter.settings.by_group
        ways = [by_group, not by_group] if config["audit"] and splitter.groups is not None else [by_group]
        notes = list[str]()
        folds = {way: splitter.folds(way, notes) for way in ways}
        with tracking(config, run) as logger:
            main, *other = predict_out_of_fold(experiment, folds)
            run.table("splits", splitter.table(folds=folds[by_group]))
            metrics = scorer.metrics(main.predictions)
            by_fold = map(scorer.scores, main.predictions.sort("fold").partition_by("fold"))
            names = ("samples", *metrics["intervals"])
            metrics |= {
                "folds": [{name: fold.get(name) for name in names} for fold in by_fold],
                "grouped": by_group and splitter.groups is not None,
                "simulated": experiment.data.is_simulated,
                "split": split_id(run.tables["splits"]),
                "kind": experiment.kind,
            }
            group = pl.col("group") if "group" in main.predictions else pl.lit(None, pl.String)
            sections = scorer.report(run, main.predictions.with_columns(group=group), metrics)
            curves = [learning_curves(main.history)] if main.history.height else []
            sections.append(
                Section("Folds", [pl.DataFrame(metrics["folds"]).with_row_index("fold"), *curves])
            )
            experiment.record(run, notes + main.notes)
            if other:
                pair = [metrics, scorer.metrics(other[0].predictions)]
                grouped, random = pair if by_group else pair[::-1]
                audit = metrics["audit"] = shortcut_audit(
                    grouped, random, scorer.objective, scorer.higher_is_better
                )
                run.notes.append(audit["verdict"])
                bars = audit_bars(audit, metrics["baseline"].get(scorer.objective))
                sections.insert(1, Section("Shortcut audit", [audit["verdict"], bars]))
            if has_model := config["sweep"]["trials_folder"] and is_wandb(logger):
                _save_trials_model(experiment, run, folds[by_group], metrics)
            result = run.finish(
                f"Cross-validation of {experiment.name}", scorer.summary(metrics), sections, metrics
            )
            log_history(logger, main.history)
            log_result(logger, result, experiment.name, result.checkpoint if has_model else None)
        return result


def _save_trials_model(experiment: Experiment, run: Run, folds: np.ndarray, scores: Config) -> None:
    """For W&B's artifact. It learns from all the folds, and so from none of the sweep's test set."""
    from zoo.workflows.training.saving import save_checkpoint

    by_group, known = experiment.splitter.settings.by_group, np.flatnonzero(folds != NO_FOLD)
    with torch_threads(experiment.config["threads"]):
        fitted = experiment.fit(experiment.draw_split(known, by_group))
    facts = {
        "refitted": True,
        "fewest_groups": experiment.splitter.count_groups(known, by_group),
        "notes": [*experiment.notes, TRIAL_NOTE],
    }
    run.notes += save_checkpoint(run.path("checkpoint"), experiment, fitted, scores, facts)


def predict_out_of_fold(experiment: Experiment, folds: dict[bool, np.ndarray]) -> list[OutOfFold]:
    """Predictions in the samples' order, and mean losses by epoch, for ``folds`` drawn by group or not."""
    parts = [(way, int(fold)) for way in folds for fold in np.unique(folds[way]) if fold != NO_FOLD]
    workers, threads = workers_and_threads(experiment.config, len(parts))
    jobs = [(experiment, folds[way], way, fold, threads) for way, fold in parts]
    outcomes = dict(
        zip(
            parts,
            parallel_map(_predict_fold, jobs, workers, "Folds", in_threads=not experiment.is_network),
            strict=True,
        )
    )
    order = experiment.data.samples.info.select("sample")
    return [_pool_folds([outcomes[part] for part in parts if part[0] == way], order) for way in folds]


def _predict_fold(
    experiment: Experiment, folds: np.ndarray, by_group: bool, fold: int, threads: int
) -> OutOfFold:
    rest = np.flatnonzero((folds != fold) & (folds != NO_FOLD))
    with torch_threads(threads):
        fitted = experiment.fit(experiment.draw_split(rest, by_group))
        predictions, notes = experiment.predictions(fitted, np.flatnonzero(folds == fold))
    return OutOfFold(predictions.with_columns(fold=pl.lit(fold)), fitted.history, fitted.notes + notes)


def _pool_folds(folds: list[OutOfFold], order: pl.DataFrame) -> OutOfFold:
    predictions = pl.concat([fold.predictions for fold in folds], how="diagonal_relaxed")
    history = pl.concat([fold.history for fold in folds], how="diagonal_relaxed")
    return OutOfFold(
        order.join(predictions, "sample", maintain_order="left_right"),
        history.group_by("epoch").mean().sort("epoch") if history.height else history,
        [note for fold in folds for note in fold.notes],
    )
