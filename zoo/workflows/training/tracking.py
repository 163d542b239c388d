"""Loggers. CSV gets the curves; Weights & Biases also gets the config, the scores and the checkpoint."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import polars as pl

from zoo.errors import UserError
from zoo.report.page import flatten_settings
from zoo.workflows.running.run import Result, Run
from zoo.workflows.training.building import build_target, import_target, is_network
from zoo.workflows.training.config import Config
from zoo.workflows.training.launchers import claim_rank_zero

if TYPE_CHECKING:
    from lightning.pytorch.loggers import Logger, WandbLogger

CSV_LOGGER = "lightning.pytorch.loggers.CSVLogger"
WANDB_LOGGER = "lightning.pytorch.loggers.WandbLogger"


@contextmanager
def tracking(config: Config, run: Run) -> Iterator["Logger | None"]:
    """One logger for the whole command, so that a W&B trial is one run however many folds it has."""
    # A scikit-learn model has no curves to write.
    if not config.get("logger") or (
        config["logger"].get("_target_") == CSV_LOGGER and not is_network(config)
    ):
        yield None
        return
    from lightning.pytorch.loggers import CSVLogger

    claim_rank_zero()
    is_csv = import_target(config["logger"], "logger") is CSVLogger
    # Absolute, since W&B's service keeps the working folder that it first started in.
    folder = (run.path("logs") if is_csv else run.folder).absolute()
    logger = build_target({"save_dir": str(folder)} | config["logger"], "logger")
    if not is_wandb(logger):
        yield logger
        return
    import wandb

    try:
        # Flat keys, as an agent gives them. It has already set, and locked, those that it sweeps.
        settings, given = logger.experiment.config, flatten_settings(config)
        settings.update({key: value for key, value in given.items() if key not in settings})
    except wandb.Error as error:
        raise UserError(f"W&B: {error} Run `wandb login`, or add logger.offline=true.") from None
    try:
        yield logger
    except BaseException:
        wandb.finish(exit_code=1)
        raise
    wandb.finish()


def log_history(logger: "Logger | None", history: pl.DataFrame) -> None:
    if logger is not None and history.height:
        for row in history.iter_rows(named=True):
            logger.log_metrics(row, step=row["epoch"])
        logger.save()


def is_wandb(logger: "Logger | None") -> TypeGuard["WandbLogger"]:
    if logger is None:
        return False
    from lightning.pytorch.loggers import WandbLogger

    return isinstance(logger, WandbLogger)


def log_result(logger: "Logger | None", result: Result, name: str, checkpoint: Path | None = None) -> None:
    if not is_wandb(logger):
        return
    import wandb

    metrics, flat = result.metrics, flatten_settings(result.metrics)
    logged: dict[str, Any] = {key: value for key, value in flat.items() if isinstance(value, int | float)}
    if "confusion_matrix" in metrics:
        classes, counts = metrics["classes"], chain.from_iterable(metrics["confusion_matrix"])
        cells = [[*pair, count] for pair, count in zip(product(classes, classes), counts, strict=True)]
        columns = ["Actual", "Predicted", "nPredictions"]
        table = wandb.Table(columns=list[Any](columns), data=cells)
        logged["confusion_matrix"] = wandb.plot_table(
            "wandb/confusion_matrix/v1", table, {key: key for key in columns}
        )
    if targets := metrics.get("rare", {}).get("targets"):
        xs, ys = ([own["curve"][key] for own in targets.values()] for key in ("false_positive_rate", "yield"))
        logged["roc"] = wandb.plot.line_series(xs, ys, list(targets), "ROC", "false positive rate")
    logger.experiment.log(logged)
    if checkpoint is not None:
        safe_name = re.sub(r"[^\w.]", "-", name, flags=re.ASCII)
        logger.experiment.log_artifact(str(checkpoint), safe_name, type="model")
