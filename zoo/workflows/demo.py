"""``cytozoo demo``: the zoo and the assays, on simulated data."""

from dataclasses import asdict, dataclass

import polars as pl

from zoo.io.files import PathLike
from zoo.report.page import Section
from zoo.settings import Overrides, configure, setting
from zoo.workflows.analyze import analyze
from zoo.workflows.crossval import crossval
from zoo.workflows.run import Result, Run
from zoo.workflows.simulate import simulate
from zoo.workflows.train import train


@dataclass(frozen=True)
class DemoSettings:
    seed: int = setting(0, "draws the simulated data", ge=0)
    overwrite: bool = setting(False, "replace earlier results in the output folder")


def demo(overrides: Overrides | None = None, output: PathLike | None = None) -> Result:
    settings = configure(DemoSettings, overrides)
    with Run("demo", output, asdict(settings), overwrite=settings.overwrite) as run:
        gru = asdict(settings) | {"trainer.max_epochs": 15}
        trained = train("gru", gru, run.folder / "train")
        folds = crossval("gru", gru, run.folder / "crossval")
        small = {"stacks": 3, "nuclei": 80, "frame_shape": (384, 384)}
        sample = simulate("nuclei", run.folder / "sample", **small, **asdict(settings)).folder
        truth = sample / "truth.csv"
        nuclei = analyze(
            "nuclei", sample / "stacks", run.folder / "nuclei", truth=truth, overwrite=settings.overwrite
        )
        steps = [
            ("Train a GRU on cell tracks", trained, _accuracy(trained)),
            ("Cross-validate it by run", folds, _accuracy(folds)),
            ("Count nuclei in stacks", nuclei, _count(nuclei, pl.read_csv(truth))),
        ]
        run.notes += ["All of these data and scores are simulated.", folds.metrics["audit"]["verdict"]]
        summary = pl.DataFrame(
            {"step": title, "result": text, "report": f"{result.folder.name}/report.html"}
            for title, result, text in steps
        )
        sections = [Section(title, [result.summary]) for title, result, _ in steps]
        return run.finish("cytozoo demo", summary, [Section("Steps", [summary]), *sections])


def _accuracy(result: Result) -> str:
    value, chance = (scores["balanced_accuracy"] for scores in (result.metrics, result.metrics["baseline"]))
    return f"balanced accuracy {value:.2f}, where chance is {chance:.2f}"


def _count(result: Result, truth: pl.DataFrame) -> str:
    return f"{result.tables['counts']['count'].sum()} counted, of {truth['count'].sum()}"
