"""Large experiments for the app's benchmark, made in seconds."""

import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import tifffile

import zoo
from zoo.app.document import Document
from zoo.app.experiment import ANALYSED, ANALYSIS, RESULTS, TRAINING, Experiment
from zoo.app.phenotyping.scoring import start_scoring
from zoo.app.phenotyping.sorting import add_class, open_sorting
from zoo.io.crop_store import INDEX, CropStore
from zoo.io.files import RUN_RECORD, run_record, write_json
from zoo.io.tables.fcs import write_fcs

IMAGES, EVENTS = 10_000, 1_000_000
DOSES_UM = [0, 0, 0.1, 0.3, 1, 3, 10, 30]
WELLS = [f"{row}{column:02}" for row, column in product("ABCDEFGHIJKLMNOP", range(1, 25))]


def write_large_plate(folder: Path) -> Path:
    """Eight fields of 100 nuclei are analysed, sorted and scored. Their results then fill 384 wells."""
    (images := folder / "images").mkdir()
    wells = [WELLS[number % len(WELLS)] for number in range(IMAGES)]
    files = [str(images / f"{well}_f{number // len(WELLS) + 1}.tif") for number, well in enumerate(wells)]
    for file, dose in zip(files, DOSES_UM, strict=False):
        tifffile.imwrite(file, _draw_field(dose))
    doses = zip(WELLS, DOSES_UM * len(WELLS), strict=False)
    plate_map = [
        {"well": well}
        | ({"treatment": "drug", "dose": str(dose), "dose_unit": "uM"} if dose else {"treatment": "DMSO"})
        for well, dose in doses
    ]
    settings = {"segmenter": "threshold", "pattern": "{well}_f{field}", "crops": "true", "workers": "1"}
    settings |= {"readout": "mean_intensity_c1", "correct_illumination": "false"}
    document = Document("nuclei", [str(images)], settings, plate_map=plate_map)
    _sort_and_score(experiment := Experiment.create(folder / "plate", document))

    originals = [files[number % len(DOSES_UM)] for number in range(IMAGES)]
    for original, file in list(zip(originals, files, strict=True))[len(DOSES_UM) :]:
        shutil.copyfile(original, file)
    _repeat_results(experiment, pl.DataFrame({"file": originals, "_file": files, "_well": wells}))
    for place, file in product(("labels", "overlays", "rois", "crops"), files):
        (experiment.folder / place / Path(file).name).touch()  # as many as a run leaves
    return _mark_as_run(experiment)


def write_large_tube(folder: Path) -> Path:
    """A million simulated events of eight parameters, under two gates and a population."""
    random = np.random.default_rng(0)
    events = {name: random.normal(5e4, 1e4, EVENTS) for name in ("FSC-A", "FSC-H", "SSC-A")}
    for number in range(1, 6):
        events[f"FL{number}-A"] = random.normal(0, 100, EVENTS) + random.lognormal(5, 2, EVENTS)
    rules = {"gates.cells": "FSC-A, SSC-A in (2e4,2e4) (8e4,2e4) (8e4,7e4) (3e4,8e4)"}
    rules |= {"gates.single": "FSC-H in 3e4..", "populations.bright": "FL3-A in 1000.."}
    write_fcs(file := folder / "tube.fcs", pl.DataFrame(events))
    output = zoo.analyze("scatter", file, folder / "tube", **rules).folder
    return _mark_as_run(Experiment.create(output, Document("scatter", [str(file)], rules)))


def _draw_field(dose_um: float) -> np.ndarray:
    """The nuclei of its upper half are the larger."""
    y, x = np.indices((160, 160))
    is_nucleus = np.hypot(y % 16 - 8, x % 16 - 8) < np.where(y < 80, 5, 3.5)
    noise = np.random.default_rng(0).normal(10, 1, y.shape)
    return (noise + is_nucleus * (200 - 100 * dose_um / (1 + dose_um))).astype(np.uint8)


def _sort_and_score(experiment: Experiment) -> None:
    experiment.start()
    experiment.job.wait()
    sorting = open_sorting(experiment)
    is_large = sorting.cells.index["y_px"] < 80
    for name, rows in {"large": is_large, "small": ~is_large}.items():
        add_class(experiment, name)
        sorting.sort(rows.arg_true()[::20].to_list(), name)
    start_scoring(sorting)
    experiment.jobs[TRAINING].wait()
    experiment.job.wait()


def _repeat_results(experiment: Experiment, copies: pl.DataFrame) -> None:
    def repeat(table: pl.DataFrame) -> pl.DataFrame:
        rows = copies.join(table, "file", maintain_order="left_right")
        return rows.with_columns(file="_file", well="_well").select(table.columns)

    folder, random = experiment.folder, np.random.default_rng(0)
    tables = {name: repeat(table) for name, table in experiment.tables().items() if "file" in table}
    measures = pl.selectors.float() - pl.selectors.by_name("dose")
    tables["nuclei"] = tables["nuclei"].with_columns(measures * pl.Series(random.uniform(1, 2, 100 * IMAGES)))
    wells = experiment.table("wells")[[number % len(DOSES_UM) for number in range(len(WELLS))]]
    for name, table in (tables | {"wells": wells.with_columns(well=pl.Series(WELLS))}).items():
        table.write_csv(folder / f"{name}.csv")
    store, record = CropStore.at(folder), run_record(folder)
    replace(store, index=repeat(store.index)).write_index(folder / INDEX)
    inputs = [record["inputs"][0] | {"file": file} for file in copies["_file"]]
    write_json(folder / RUN_RECORD, record | {"inputs": inputs})


def _mark_as_run(experiment: Experiment) -> Path:
    """As the end of a run leaves it."""
    experiment.forget_survey()
    experiment.remember(ANALYSIS, experiment.stamp(*ANALYSED, RESULTS))
    experiment.tables()
    return experiment.folder
