"""``cytozoo demo``: the zoo and the assays, on simulated data."""

from dataclasses import asdict, dataclass

import polars as pl

from zoo.io.files import PathLike
from zoo.report.page import Section
from zoo.settings import Overrides, configure, setting
from zoo.workflows.crossval import crossval
from zoo.workflows.run import Result, Run
from zoo.workflows.train import train


@dataclass(frozen=True)
class DemoSettings:
    seed: int = setting(0, "draws the simulated data", ge=0)
    overwrite: bool = setting(False, "replace earlier results in the output folder")


def demo(overrides: Overrides | None = None, output: PathLike | None = None) -> Result:
    settings = configure(DemoSettings, overrides)
    with Run("demo", output, asdict(settings), overwrite=settings.overwrite) as run:
        gru = {"seed": settings.seed, "trainer.max_epochs": 10}
        steps = {
            "train": train("gru", gru, run.path("train")),
            "crossval": crossval("gru", gru, run.path("crossval")),
        }
        run.notes += [
            "All of these data and scores are simulated.",
            steps["crossval"].metrics["audit"]["verdict"],
        ]
        summary = pl.concat(
            result.summary.head(1).insert_column(0, pl.Series("step", [name]))
            for name, result in steps.items()
        )
        sections = [
            Section(name, [f"The full report is {name}/report.html.", result.summary])
            for name, result in steps.items()
        ]
        return run.finish("cytozoo demo", summary, sections)
