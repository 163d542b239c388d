"""Store what this version writes, for later versions to open: python tests/released/store.py FOLDER.

Run it once for a release, and never change what it stored. Everything is simulated.
"""

import contextlib
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import tifffile

import zoo
from tests import tiny
from tests.outlines import ellipses, stained
from zoo.app.document import Document
from zoo.app.experiment import Experiment
from zoo.assays.deformability.simulator.tracks import simulate_tracks
from zoo.assays.spheroids.simulator.growth import simulate_curves
from zoo.workflows.batches.corrections import Edit

LAB = "{lab}"
"""Stands for the folder in which the commands ran."""
FIGURE = rb"(?<=;base64,)[\w+/=]+"
"""The reports' pictures would take as much space as all the rest, and nothing reads them."""
SIMULATIONS = {
    "deformability": {"runs": 2, "frames": 60, "cells_per_frame": 3, "pixel_size_um": 0.6}
    | {"format": "mp4", "noise": 0.003},
    "scatter": {"runs": 2, "duration_s": 0.1, "events_per_s": 90, "sample_rate_hz": 50_000},
    "holography": {"classes": ["monocyte"], "runs": 1, "cells": 1, "views": 2, "pixel_size_um": 0.25},
    "spheroids": {"controls": 2, "replicates": 2, "doses_um": [10], "hours": 72, "step_hours": 36}
    | {"treated_at_hours": 0, "diameter_um": 200, "pixel_size_um": 8, "frame_shape": [64, 64]},
    "nuclei": {"stacks": 3, "nuclei": 5, "planes": 3, "frame_shape": [56, 56], "pixel_size_um": 0.6},
}
ANALYSES = {
    "deformability": ("raw/deformability/recordings", {}),
    "scatter": ("raw/scatter", {}),
    "holography": ("raw/holography", {"save_phase": False}),
    "spheroids": ("raw/spheroids/images", {"pixel_size_um": 8, "plate_map": "raw/spheroids/plate_map.csv"}),
}
RECURRENT = {"model.hidden_size": 4, "model.dense_size": 4}
CONVOLUTIONS = {"model.widths": [4, 4], "model.dense_size": 8, "data.size_px": 16}
UNET = {"model.widths": [4, 8], "data.batch_size": 4, "data.steps_per_epoch": 40, "optimizer.lr": 0.02}
CHECKPOINTS = {
    "logistic": ("logistic", "data/cells.csv", {}),
    "random_forest": ("random_forest", "data/cells.csv", {"model.n_estimators": 3}),
    "svm": ("svm", "analyses/scatter", {}),
    "qpm_net": ("qpm_net", "data/phase", {"model.hidden_size": 4}),
    "gru": ("gru", "data/outlines.csv", RECURRENT),
    "lstm": ("lstm", "data/outlines.csv", RECURRENT | {"data.resample": False}),
    "cnn_gru": (
        "cnn_gru",
        "data/outlines.csv",
        {"model.widths": [2, 2, 2], "model.hidden_size": 4, "model.size_px": 16},
    ),
    "morphology_cnn": ("morphology_cnn", "data/cells", CONVOLUTIONS),
    "morphology_cnn_masks": ("morphology_cnn", "analyses/deformability", CONVOLUTIONS),
    "frame_filter": ("frame_filter", "data/cells", {"model.widths": [4, 4, 4]}),
    "growth_cnn": ("growth_cnn", "data/growth.csv", {"model.width": 2}),
    "unet": (
        "unet",
        "data/outlined",
        UNET | {"data.crops.crop_px": 64, "trainer.max_epochs": 20, "int8": True},
    ),
    "unet_channel": ("unet_channel", "data/outlined", UNET | {"data.simulated_share": 0}),
    "unet_spheroid": ("unet_spheroid", "raw/spheroids", UNET | {"data.simulated_share": 0}),
    "mask_rcnn": (
        "mask_rcnn",
        "data/outlined",
        {
            "model.backbone": "test_efficientnet",
            "model.width": 8,
            "model.mask_px": 14,
            "model.most_objects": 10,
        }
        | {"data.batch_size": 2, "data.steps_per_epoch": 40, "data.crops.crop_px": 64, "optimizer.lr": 0.01},
    ),
}


def write_data(folder: Path) -> None:
    folder.mkdir()
    tiny.feature_table(rows=48).write_csv(folder / "cells.csv")
    tiny.write_images(folder / "cells", count=12)
    tracks = simulate_tracks(12, 0)
    tracks.filter(pl.col("frame") % 2 == 0).write_csv(folder / "outlines.csv", float_precision=2)
    curves = simulate_curves(24, 0, (110, 180))
    scans = curves["hours"].unique().sort()[:10]
    curves.filter(pl.col("hours").is_in(scans.implode())).write_csv(folder / "growth.csv", float_precision=0)
    for seed in range(4):
        labels = ellipses(seed, (56, 56), tries=6)
        for kind, image in (("images", stained(labels, seed)), ("masks", labels.astype(np.uint8))):
            write_image(folder / "outlined" / kind / f"field_{seed}.tif", image)
    rng, radii = np.random.default_rng(0), np.hypot(*np.mgrid[-12:12, -12:12])
    for number in range(12):
        phase = (1 + number % 3) * np.sqrt(np.clip(1 - (radii / rng.uniform(7, 9)) ** 2, 0, 1))
        phase += rng.normal(0, 0.02, phase.shape)
        write_image(folder / "phase" / "abc"[number % 3] / f"cell_{number}.tif", phase.astype(np.float32))


def write_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, image, compression="zlib")


def write_checkpoint(name: str, experiment: str, data: str, settings: dict[str, object]) -> None:
    """And what it predicts for its own data."""
    optics = {"data.pixel_size_um": 0.5, "data.wavelength_nm": 532} if name == "qpm_net" else {}
    trained = zoo.train(experiment, {"data.path": data, "trainer.max_epochs": 4} | settings | optics, "new")
    checkpoint = shutil.move(trained.checkpoint, Path("checkpoints", name))
    shutil.rmtree(trained.folder)
    images = Path(data, "images")
    zoo.predict(checkpoint, images if images.exists() else data, output=Path("predictions", name))
    if name != "unet":  # which stays a whole output folder
        for unneeded in ("report.html", "run.json"):
            Path("predictions", name, unneeded).unlink()


def run_app() -> None:
    """The nuclei assay, with something of all that the app remembers."""
    files = [str(path) for path in sorted(Path("raw/nuclei/stacks").iterdir())]
    outline = [(1.0, 1.0), (9.0, 1.0), (9.0, 9.0), (1.0, 9.0)]
    document = Document(
        "nuclei",
        ["raw/nuclei/stacks"],
        {"min_area_px": "10", "gates.single": "area_px in 20..2000"},
        [{"file": files[2], "reason": "a bubble"}],
        [Edit(files[0], 0, 0, (3, 56, 56), "add", outline)],
        groups={file: {"label": label, "replicate": "1"} for file, label in zip(files, "abb", strict=True)},
        comparison={"value": "count"},
    )
    (experiment := Experiment.create(Path("analyses/nuclei").absolute(), document)).start()
    assert experiment.job is not None
    experiment.job.wait()
    assert experiment.job.state == "done", experiment.job.failure


def write_everything() -> None:
    for assay, settings in SIMULATIONS.items():
        zoo.simulate(assay, Path("raw", assay), **settings)
    for assay, (inputs, given) in ANALYSES.items():
        zoo.analyze(assay, inputs, Path("analyses", assay), **given)
    run_app()
    write_data(Path("data"))
    Path("checkpoints").mkdir()
    for name, recipe in CHECKPOINTS.items():
        write_checkpoint(name, *recipe)


def store(destination: Path) -> None:
    with tempfile.TemporaryDirectory() as lab:
        with contextlib.chdir(lab):
            write_everything()
        for path in Path(lab).rglob("*"):
            if path.suffix in (".json", ".html"):
                path.write_bytes(
                    re.sub(FIGURE, b"", path.read_bytes()).replace(os.fsencode(lab), LAB.encode())
                )
        shutil.copytree(lab, destination)


if __name__ == "__main__":
    store(Path(sys.argv[1]).absolute())
