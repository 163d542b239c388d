"""The smallest assay: a file holds numbers, or a word that makes its analysis misbehave."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from zoo.assays import base
from zoo.errors import UserError
from zoo.settings import setting


@dataclass(frozen=True)
class Settings(base.AssaySettings):
    scale: float = setting(1.0, "multiplies every number", gt=0)
    offset: str | None = base.path_setting(None, "a file with a number to add")
    side_folder: str = setting("labels", "where side files go")
    heading: str = base.summary_setting("total", "names the summary's column")


def analyze(source, settings, folder):
    words = source.path.read_text("utf-8").split()
    with source.path.with_suffix(".visits").open("a", encoding="utf-8") as visits:
        print(os.getpid(), os.environ.get("OMP_NUM_THREADS"), file=visits)
    (side_file := folder / settings.side_folder / f"{source.stem}.txt").parent.mkdir(parents=True)
    side_file.write_text("half written")
    if "refuse" in words:
        raise UserError(f"{source.path} is refused.", setting="scale")
    if "crash" in words:
        os._exit(1)
    while "stall" in words and not source.path.with_suffix(".go").exists():
        time.sleep(0.02)
    offset = float(Path(settings.offset).read_text("utf-8")) if settings.offset else 0
    values = np.array([float(word) for word in words if word != "stall"]) * settings.scale + offset
    side_file.write_text(str(values.sum()))
    notes = [] if len(values) else ["It is empty."]
    return base.Findings({"values": pl.DataFrame({"value": values})}, {"file": values}, notes)


def summarize(batch):
    files = batch.samples["file"]
    sums = [batch.previews(file)["file"].sum() for file in files]
    totals = pl.DataFrame({"file": files, batch.settings.heading: sums})
    return base.Summary(totals, {"totals": totals})


def sections(batch, summary):
    from zoo.report.page import Section

    return [Section("Totals", [batch.tables["totals"]])]


def simulate(settings, folder):
    number = np.random.default_rng(settings.seed).integers(1000)
    (folder / "raw").mkdir()
    (folder / "raw" / "a.txt").write_text(str(number))
    return {"truth": pl.DataFrame({"file": ["raw/a.txt"], "total": [number]})}


ASSAY = base.Assay("Toy", Settings, {".txt"}, analyze, summarize)
SIMULATOR = base.Simulator("Simulated toy", base.SimulatorSettings, simulate)


def install(folder):
    """Put the assay where cytozoo looks for one, with no change to cytozoo."""
    import zoo.assays

    (package := folder / "assays" / "toy").mkdir(parents=True)
    for module in (package / "pipeline.py", package / "simulator.py", package / "report.py"):
        module.write_text(f"from {__name__} import *")
    (package / "__init__.py").touch()
    return {zoo.assays: str(package.parent)}
