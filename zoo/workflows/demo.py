"""``cytozoo demo``: the zoo and the assays, on simulated data."""

from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from zoo.assays.base import assay_names
from zoo.assays.viewing import find_viewer
from zoo.io.files import PathLike
from zoo.pretrained.catalogue import catalogue
from zoo.report.page import Link, Section
from zoo.settings import Overrides, configure, setting
from zoo.workflows.analyze import analyze
from zoo.workflows.crossval import crossval
from zoo.workflows.running.run import Result, Run
from zoo.workflows.simulate import simulate
from zoo.workflows.train import train

ZOO = "`cytozoo info CHECKPOINT` describes one, and `cytozoo predict` applies it."


@dataclass(frozen=True)
class DemoSettings:
    seed: int = setting(0, "draws the simulated data", ge=0)
    overwrite: bool = setting(False, "replace earlier results in the output folder")


def demo(overrides: Overrides | None = None, output: PathLike | None = None) -> Result:
    settings = configure(DemoSettings, overrides)
    with Run("demo", output, asdict(settings), overwrite=settings.overwrite) as run:
        run.claim("train", "crossval", "samples", *assay_names())
        gru = {"seed": settings.seed, "overwrite": True, "trainer.max_epochs": 15}
        trained = train("gru", gru, run.folder / "train")
        folds = crossval("gru", gru, run.folder / "crossval")
        steps = [
            ("Train a GRU on cell tracks", trained, _accuracy(trained)),
            ("Cross-validate it by run", folds, _accuracy(folds)),
        ]
        for assay in assay_names():
            result = _sample(assay, run.folder, settings)
            steps.append((f"Analyse {assay}", result, ", ".join(f"{name}.csv" for name in result.tables)))
        run.notes += ["All of these data and scores are simulated.", folds.metrics["audit"]["verdict"]]
        summary = pl.DataFrame(
            {"step": title, "report": f"{result.folder.name}/report.html", "result": text}
            for title, result, text in steps
        )
        sections = [
            Section(title, [Link("Its whole report", report), result.summary])
            for (title, result, _), report in zip(steps, summary["report"], strict=True)
        ]
        models = [{"checkpoint": own["name"], "what it does": own["description"]} for own in catalogue()]
        sections.append(Section("The zoo", [ZOO, pl.DataFrame(models)]))
        return run.finish("cytozoo demo", summary, sections)


def _sample(assay: str, folder: Path, settings: DemoSettings) -> Result:
    sample = find_viewer(assay).sample
    raw = simulate(assay, folder / "samples" / assay, **sample.simulation, seed=settings.seed, overwrite=True)
    given = {name: value.format(folder=raw.folder) for name, value in sample.settings.items()}
    return analyze(assay, raw.folder / sample.inputs, folder / assay, overwrite=True, **given)


def _accuracy(result: Result) -> str:
    value, chance = (scores["balanced_accuracy"] for scores in (result.metrics, result.metrics["baseline"]))
    return f"balanced accuracy {value:.2f}, where chance is {chance:.2f}"
