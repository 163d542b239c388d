"""``cytozoo sweep``: search on folds, then refit the best trial and score it once on held-out data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import polars as pl

from zoo.errors import UserError
from zoo.io.files import RUN_RECORD, PathLike, atomic_write
from zoo.io.tables.reading import write_table
from zoo.report.page import Section, flatten_settings
from zoo.report.scores import trial_scores
from zoo.settings import configure, setting
from zoo.workflows.running.command_line import command_line
from zoo.workflows.running.output_folder import OutputFolder
from zoo.workflows.running.run import OVERWRITE, Result, Run
from zoo.workflows.running.verbs import verb
from zoo.workflows.sweeping.search_space import search_space
from zoo.workflows.sweeping.trials import STUDY, Search, Trial, optuna_trials, wandb_sweep, wandb_trials
from zoo.workflows.train import train_and_score
from zoo.workflows.training.config import Config, as_experiment, compose, hydra_arguments, to_plain
from zoo.workflows.training.experiment import Experiment, open_run
from zoo.workflows.training.overrides import PATH_KEYS, HydraOverrides, spell
from zoo.workflows.training.tracking import log_result, tracking

WANDB_STEPS = (
    "In {}, run `wandb sweep sweep.yaml`, then the `wandb agent` command that it prints, with --count {}. "
    "When the trials are done, run this command again to refit the best, and score it on the held-out data."
)


@dataclass(frozen=True)
class SweepSettings:
    backend: Literal["optuna", "wandb"] = setting("optuna", "who runs the trials")
    trials: int = setting(20, "how many in all", ge=1)


@verb
def sweep(
    experiment: str | None = None,
    overrides: HydraOverrides = None,
    output: PathLike | None = None,
    *,
    config_dir: PathLike | None = None,
) -> Result:
    """Search an experiment's hyperparameters. In the same ``output`` it resumes from the finished trials.

    Args:
        experiment: An experiment's name, such as "gru".
        overrides: Hydra overrides, as a dict with dotted keys or a list of "key=value". In a dict,
            "data.path" may be a frame, (x, y) or (x, y, groups).
        output: The output folder; by default a new one in ``outputs/``.
        config_dir: A folder of your own configs and modules.

    Returns:
        What ``train`` returns for the best trial, and the table "trials".

    Examples:
        >>> best = zoo.sweep("logistic", {"data.path": "cells.csv", "sweep.trials": 2}).checkpoint
    """
    arguments = hydra_arguments(experiment, overrides, config_dir)
    config = to_plain(compose(arguments))
    settings = configure(SweepSettings, {key: config["sweep"][key] for key in ("backend", "trials")})
    space = search_space(config, arguments)
    with open_run("sweep", config, output, resumes=True) as run:
        run.reserve("checkpoint", "trials.csv", "sweep.yaml", "metrics.json", "predictions.csv", "conf")
        base = Experiment(config)
        scorer, notes = base.scorer, list[str]()
        arguments = [*arguments, *_trial_arguments(config, _hold_out(base, run, notes))]
        search = Search(run.folder.absolute(), arguments, space, scorer.objective, scorer.higher_is_better)
        if settings.backend == "wandb":
            run.path("sweep.yaml").write_text(wandb_sweep(search, config, config_dir), "utf-8")
        trials = wandb_trials(search) if settings.backend == "wandb" else optuna_trials(search, config)
        if trials:
            return _refit(search, trials, run)
        base.record(run, notes)
        run.notes.append(WANDB_STEPS.format(run.folder, settings.trials))
        summary = pl.DataFrame({"setting": list(space), "searched over": list(map(str, space.values()))})
        return run.finish(f"Sweep of {base.name}", summary, [Section("Search space", [summary])])


def _hold_out(experiment: Experiment, run: Run, notes: list[str]) -> Path:
    """Save the test set and the folds that every trial shares. Refuse a folder that holds another sweep."""
    splits, stamp = run.folder / "sweep_splits.csv", run.state / "sweep"
    identity = experiment.identity(experiment.config["sweep"]["space"])
    if not stamp.exists():
        run.reserve(splits.name, STUDY, "trials")
        run.set_aside(splits.name, STUDY, f"{STUDY}-journal")
    elif stamp.read_bytes() != identity.encode():
        if not run.overwrite:
            problem = f"{run.folder} holds a sweep with other settings or data."
            raise UserError(problem, setting="overwrite", remedy=OVERWRITE)
        for record in list(run.folder.glob(f"trials/*/{RUN_RECORD}")):
            OutputFolder(record.parent).remove_results()
    if run.overwrite:
        for name in (f"{STUDY}-journal", STUDY):
            (run.folder / name).unlink(missing_ok=True)
    splitter = experiment.splitter
    test = splitter.test(notes)
    table = splitter.table(test=test, folds=splitter.folds(splitter.settings.by_group, notes, without=test))
    with atomic_write(stamp) as temporary:
        temporary.write_bytes(identity.encode())
    write_table(splits, table)
    return splits


def _trial_arguments(config: Config, splits: Path) -> list[str]:
    """With absolute paths, since an agent may be started in any folder."""
    settings = flatten_settings(config)
    paths = {key: settings.get(key) for key in PATH_KEYS} | {"split.file": splits}
    found = {key: Path(path).absolute() for key, path in paths.items() if path and Path(path).exists()}
    return ["audit=false", *(f"{key}={spell(path)}" for key, path in found.items())]


def _refit(search: Search, trials: list[Trial], run: Run) -> Result:
    scored = [trial for trial in trials if trial.score is not None]
    if not scored:
        raise UserError(f"Every trial failed. The first said: {trials[0].error}")
    best = (max if search.higher_is_better else min)(scored, key=lambda trial: trial.score or 0)
    rows = [trial.to_row(search.objective) for trial in trials]
    table = pl.DataFrame(rows, infer_schema_length=None, strict=False)
    run.table("trials", table)
    arguments = search.arguments_with(best.settings)
    (folder := run.path("conf") / "experiment").mkdir(parents=True)
    (folder / "best.yaml").write_text(
        as_experiment(arguments, without=["split.file", "audit", "overwrite", "sweep"]), "utf-8"
    )
    experiment = Experiment(to_plain(compose(arguments)))
    with tracking(experiment.config, run) as logger:
        summary, sections, metrics = train_and_score(experiment, run, logger)
        chosen = " ".join(arguments[len(search.arguments) :])
        reuse = command_line(["train", "--config-dir", str(run.folder / "conf"), "experiment=best"])
        run.notes.append(
            f"The best of {len(trials)} trials has {chosen}, and {best.score:.3g} on the folds, "
            "which flatters it. The scores shown are on held-out data."
        )
        run.folder_notes.append(f"To use it: {reuse}")
        ranked = table.sort(search.objective, descending=search.higher_is_better, nulls_last=True)
        sections.append(Section("Trials", [trial_scores(table.drop("error"), search.objective), ranked]))
        metrics["best_trial"] = {"trial": best.name, "settings": best.settings, "cross_validated": best.score}
        result = run.finish(f"Sweep of {experiment.name}", summary, sections, metrics)
        log_result(logger, result, experiment.name, result.checkpoint)
    return result
