"""Tiny files under the names that the manual uses, and the settings that keep its commands small."""

from pathlib import Path

import h5py
import numpy as np
import polars as pl
import tifffile

import zoo
from tests import cytometer, holograms, tiny
from tests.outlines import ellipses, stained, write_outlined

SIMULATIONS = {
    "deformability": {"runs": 2, "frames": 70, "cells_per_frame": 3, "pixel_size_um": 0.5},
    "scatter": {"runs": 2, "duration_s": 0.4},
    "holography": {"runs": 1, "cells": 2, "views": 2},
    "spheroids": {
        "controls": 6,
        "replicates": 1,
        "doses_um": "[1,3,10]",
        "hours": 72,
        "diameter_um": 180,
        "frame_shape": "[128,128]",
    },
    "nuclei": {
        "stacks": 2,
        "nuclei": 10,
        "planes": 4,
        "frame_shape": "[128,128]",
        "replicates": 2,
        "doses_um": "[0.1,1,10]",
    },
}
TRAINING = {"trainer.max_epochs": 1, "workers": 1, "split.folds": 2}
EXPERIMENTS = {
    "unet": {"data.steps_per_epoch": 1, "data.batch_size": 2, "data.crops.crop_px": 64},
    "random_forest": {"model.n_estimators": 10},
    "track_cnn": {"sweep.trials": 2, "data.simulated_cells": 100},
}


def shrunk(words):
    """A command's words, and after them the small settings that it does not give itself."""
    if "plate=true" in words:  # a tutorial's plate is as large as its figure needs
        words = [word for word in words if not word.startswith(("nuclei=", "frame_shape="))]
    given = dict(word.split("=", 1) for word in words if "=" in word)
    if words[0] == "simulate":
        small = SIMULATIONS[words[1]]
    elif words[0] in ("train", "crossval", "sweep"):
        small = TRAINING | EXPERIMENTS.get(given["experiment"], {})
    else:
        small = {}
    return [*words, *(f"{key}={value}" for key, value in small.items() if key not in given)]


def stacks(folder):
    for seed, name in enumerate(["monday/a.tif", "monday/b.tif", "tuesday/movie.tif"]):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        times = [stained(ellipses(seed + time, (64, 64), tries=6)) for time in range(2 if seed == 2 else 1)]
        calibration = {"resolution": (2, 2), "metadata": {"axes": "TYX", "unit": "um"}}
        tifffile.imwrite(path, np.array(times), imagej=True, **calibration)


def images(folder):
    folder.mkdir()
    for seed in range(2):
        tifffile.imwrite(folder / f"field_{seed}.tif", stained(ellipses(seed, (64, 64), tries=6)))


def plate(folder):
    folder.mkdir()
    for seed, name in enumerate(f"Exp_A0{well}_s{field}" for well in (1, 2) for field in (1, 2)):
        for channel in (1, 2):
            tifffile.imwrite(folder / f"{name}_w{channel}.tif", stained(ellipses(seed, (64, 64), tries=6)))


def raw_video(path):
    film = zoo.simulate("deformability", "film", classes=["hl60"], runs=1, frames=40, cells_per_frame=2)
    (film.folder / film.tables["truth"]["file"][0]).rename(path)


def rtdc_study(folder):
    rng, rows = np.random.default_rng(0), [(f"{at}.rtdc", "ab"[at % 2], at // 2) for at in range(6)]
    folder.mkdir()
    for name, _, _ in rows:
        with h5py.File(folder / name, "w") as file:
            for feature, usual in {"area_um": 100, "deform": 0.04, "area_ratio": 1.02}.items():
                file[f"events/{feature}"] = usual * rng.normal(1, 0.02, 20)
            file.attrs.update({"imaging:pixel size": 0.34, "setup:channel width": 20.0})
            file.attrs.update({"setup:flow rate": 0.04, "setup:medium": "CellCarrier"})
    pl.DataFrame(rows, ["file", "label", "replicate"], orient="row").write_csv(folder / "samples.csv")


def incucyte_export(path):
    hours = np.arange(48, 78, 6)  # the five early points, from which the checkpoint plans
    areas = {f"B{well}": 1e5 * (1 + well / 10) * np.exp(0.008 * (hours - 48)) for well in (2, 3)}
    table = pl.DataFrame({"Date Time": "1/4/2026 9:00:00 AM", "Elapsed": hours} | areas)
    heading = "Vessel Name: plate\nMetric: Largest Brightfield Object Area (µm²)\n\n"
    path.write_text(heading + table.write_csv(separator="\t"), "utf-8")


def archive(path):
    table, names = tiny.feature_table(), ["size", "texture"]
    labels = {column: table[column].to_list() for column in ("label", "run")}
    np.savez(path, features=table[names].to_numpy(), names=names, **labels)


def counts(path):
    path.parent.mkdir()
    rows = [
        (f"{label}/{dish}.tif", label, 40 + 9 * dish + len(label))
        for label in ("control", "drug")
        for dish in range(4)
    ]
    pl.DataFrame(rows, ["file", "label", "count"], orient="row").write_csv(path)


def oxygenator_counts(path):
    rng = np.random.default_rng(0)
    rows = [
        (site, f"Set{stack}_{part}_{site[0]}.tif", rng.integers(100))
        for site in ("Fibers", "Warps")
        for part in "AIM"
        for stack in (1, 1, 2, 2)
    ]
    table = pl.DataFrame(rows, ["Folder", "Parent_Image", "Elimination Processes"], orient="row")
    table.write_csv(path, separator="\t")


WRITERS = {
    "cells.csv": lambda path: tiny.saved(tiny.feature_table(), path),
    "doses.csv": lambda path: tiny.saved(
        tiny.feature_table().with_columns(dose_um=pl.col("size") ** 2), path
    ),
    "screen.csv": lambda path: tiny.saved(tiny.screen_table(), path),
    "tracks.csv": lambda path: tiny.saved(tiny.track_table(), path),
    "cells": lambda path: tiny.write_images(path, count=16),
    "backbone": tiny.write_backbone,
    "cells.npz": archive,
    "images": images,
    "mine": lambda path: write_outlined(path, count=3),
    "more": lambda path: write_outlined(path, count=2),
    "plate": plate,
    "stacks": stacks,
    "tubes": cytometer.write_study,
    "rtdc": rtdc_study,
    "vid.raw": raw_video,
    "cell.tif": lambda path: tifffile.imwrite(path, holograms.hologram(holograms.sphere())),
    "empty.tif": lambda path: tifffile.imwrite(path, holograms.hologram(0 * holograms.sphere(), seed=1)),
    "export.txt": incucyte_export,
    "out/counts.csv": counts,
    "oxygenator_counts.txt": oxygenator_counts,
}


def provide(words):
    """Write the inputs that a command names, unless an earlier one has."""
    for before, word in zip(["", *words], words, strict=False):
        name = word.rpartition("=")[2].removesuffix("/").removesuffix("/field_0.tif")
        if name in WRITERS and before != "-o" and not Path(name).exists():
            WRITERS[name](Path(name))
