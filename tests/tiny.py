"""Tiny data sets in real formats, each with a signal planted in a known place."""

from pathlib import Path

import numpy as np
import polars as pl
import tifffile

from tests.outlines import write_outlined
from zoo.assays.deformability.simulator.tracks import simulate_tracks

PLANTED_X_UM = (100, 130)
PLANTED_CORNER_PX = 8


def feature_table(rows=120, seed=0, classes=("a", "b"), runs=4, signal=3.0):
    """Only ``size`` tells the classes apart."""
    rng = np.random.default_rng(seed)
    kind = np.arange(rows) % len(classes)
    return pl.DataFrame(
        {
            "label": np.array(classes)[kind],
            "run": [f"r{at}_{row // len(classes) % runs}" for row, at in enumerate(kind)],
            "noise": rng.normal(50, 10, rows).round(4),
            "size": (10 + signal * kind + rng.normal(size=rows)).round(4),
            "texture": rng.normal(size=rows).round(4),
        }
    )


def track_table(cells=48, seed=0):
    """Class b bulges between 100 and 130 um."""
    rng = np.random.default_rng(seed)
    tracks = []
    for cell in range(cells):
        x_um = np.arange(-40, 180, rng.uniform(6, 8))
        bulge = 0.5 * (cell % 2) * ((x_um > PLANTED_X_UM[0]) & (x_um < PLANTED_X_UM[1]))
        shape = {"x_um": x_um, "aspect_ratio": 1 + bulge + rng.normal(0, 0.03, len(x_um))}
        names = {"cell_id": cell, "label": "ab"[cell % 2], "run": f"r{cell % 8}"}
        tracks.append(pl.DataFrame(names | {"frame": np.arange(len(x_um))} | shape))
    return pl.concat(tracks)


def curve_table(wells=24, seed=0):
    rng = np.random.default_rng(seed)
    hours = np.arange(0, 72, 6)
    return pl.concat(
        pl.DataFrame(
            {
                "cell_line": ["slow", "fast"][well % 2],
                "well": f"W{well}",
                "hours": hours,
                "area_um2": rng.uniform(2e4, 8e4)
                * np.exp((1 + well % 2) * 0.01 * hours + rng.normal(0, 0.01, 12)),
            }
        )
        for well in range(wells)
    )


def write_images(folder, count=48, seed=0, channels=2):
    """Class b has a bright spot near the top left corner."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        image = rng.normal(100, 5, (channels, 24, 24))
        image[0, 3:PLANTED_CORNER_PX, 3:PLANTED_CORNER_PX] += 60 * (number % 2)
        path = Path(folder, "ab"[number % 2], f"run{number % 8}", f"cell_{number}.tif")
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, image.astype(np.uint16), imagej=True, metadata={"axes": "CYX"})
    return Path(folder)


def write_backbone(folder, architecture="test_resnet"):
    """A small timm network with random weights, as the hub stores one."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    Path(folder).mkdir()
    save_file(timm.create_model(architecture).state_dict(), Path(folder, "model.safetensors"))
    Path(folder, "config.json").write_text(f'{{"architecture": "{architecture}"}}')
    return Path(folder)


def saved(table, path="cells.csv"):
    table.write_csv(path)
    return Path(path)


WRITERS = {
    "FeatureData": lambda: saved(feature_table()),
    "TrackData": lambda: saved(track_table(), "tracks.csv"),
    "EventData": lambda: saved(feature_table()),
    "CurveData": lambda: saved(curve_table(), "growth.csv"),
    "ImageData": lambda: write_images("cells"),
    "DescriptorData": lambda: write_images("cells"),
    "FrameData": lambda: write_images("cells"),
    "OutlineData": lambda: saved(simulate_tracks(40, 0), "outlines.csv"),
    "ChannelData": lambda: write_outlined(Path("outlined")),
    "SegmentationData": lambda: write_outlined(Path("outlined")),
    "WellData": lambda: write_outlined(Path("outlined")),
}
"""For each datamodule, what writes its data into the current folder."""


def screen_table(seed=0, plates=4, effect=3.0, well_sd=0.0, cells=10):
    """Each plate has its own gain and offset, which dwarf the drug's effect."""
    rng = np.random.default_rng(seed)
    parts = []
    for plate in range(plates):
        gain, offset = rng.uniform(0.3, 3), rng.normal(0, 30, 2)
        for well, label in enumerate(["DMSO", "drug"] * 2):
            values = rng.normal(size=(cells, 2)) + rng.normal(0, well_sd, 2) + effect * (label == "drug")
            keys = {"plate": f"P{seed}{plate}", "well": f"B0{well + 1}", "label": label}
            part = pl.DataFrame(gain * values + offset, ["size", "texture"])
            parts.append(part.with_columns(**{name: pl.lit(value) for name, value in keys.items()}))
    return pl.concat(parts)
