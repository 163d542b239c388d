"""Measures `cytozoo analyze deformability`.

    python scripts/benchmarks/deformability.py [NAME ...]

The names are accuracy, crowded, paper, classifiers, blood, rcnn, memory, disk and alarms.
`blood` needs $CYTOZOO_DATA. All else is simulated, with seeds that took no part in training or tuning.
Settings (key=value) go to analyze.
"""

import os
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import zoo
from scripts.benchmarks.harness import CYTOZOO, Cost, chosen, measure, median_seconds
from zoo.io.images import read_labels
from zoo.io.video.reading import open_video
from zoo.workflows.simulate import simulate

SEEDS = range(100, 112)
"""Each draws another microscope."""
SHAPE, PIXEL_UM = (140, 880), 0.26
USUAL_FRAMES = 20_000
MATCH_UM = 3.0
NULL_STUDIES = 1000
Settings = dict[str, Any]


def scores(simulated: Path, result: Any) -> dict[str, float]:
    """A view is a true cell's if it is the nearest, within ``MATCH_UM``. Only whole views count."""
    name = pl.col("file").str.extract(r"(recordings/.*)")
    truth = pl.read_csv(simulated / "true_tracks.csv").filter("whole")
    tracks, cells = (result.tables[table].with_columns(name) for table in ("tracks", "cells"))
    apart = (
        (pl.col("x_um") - pl.col("x_um_right")) ** 2 + (pl.col("y_um") - pl.col("y_um_right")) ** 2
    ).sqrt()
    pairs = truth.join(tracks, ["file", "frame"]).with_columns(apart=apart).filter(pl.col("apart") < MATCH_UM)
    pairs = pairs.sort("apart").unique(["file", "frame", "cell_id"], keep="first")
    links = pairs.group_by("file", "cell_id", "cell_id_right").len()
    lengths = truth.group_by("file", "cell_id").len("true_len")
    found = links.join(lengths, ["file", "cell_id"]).filter(pl.col("len") >= 0.8 * pl.col("true_len"))
    measured = found.join(pl.read_csv(simulated / "true_cells.csv"), ["file", "cell_id"]).join(
        cells.filter("kept"), left_on=["file", "cell_id_right"], right_on=["file", "cell_id"], suffix="_found"
    )
    peaks = pl.concat([measured[f"{peak}_found"] - measured[peak] for peak in ("ar_r1", "ar_r3")])
    return {
        "cells": lengths.height,
        "found": found.height,
        "tracks": links.n_unique(["file", "cell_id_right"]),
        "swapped": links.group_by("file", "cell_id_right").len().filter(pl.col("len") > 1).height,
        "kept": measured.height,
        "false_kept": cells["kept"].sum() - measured.height,
        "peak_error": peaks.abs().mean(),
        "radius_error_percent": 100 * (measured["radius_um_found"] / measured["radius_um"] - 1).abs().mean(),
        "x_error_um": (pairs["x_um"] - pairs["x_um_right"]).abs().mean(),
    }


def over_microscopes(folder: Path, settings: Settings, seeds: Sequence[int], **simulation: Any) -> None:
    rows = []
    for seed in seeds:
        simulated = _simulated(folder, seed, flow="left" if seed % 2 else "right", **simulation)
        result = zoo.analyze(
            "deformability", simulated / "recordings", folder / "out", overwrite=True, **settings
        )
        rows.append({"seed": seed} | scores(simulated, result))
    print(table := pl.DataFrame(rows))
    errors = pl.col("^.*error.*$")
    print(
        table.select(
            pl.exclude("seed", "^.*error.*$").sum(), (errors * pl.col("kept")).sum() / pl.sum("kept")
        )
    )


def accuracy(folder: Path, settings: Settings) -> None:
    """A cell in most frames, on twelve microscopes."""
    over_microscopes(folder, settings, SEEDS, frames=1500, cells_per_frame=1)


def crowded(folder: Path, settings: Settings) -> None:
    """Up to five cells in a frame, which touch and overtake."""
    over_microscopes(folder, settings, SEEDS, frames=800, cells_per_frame=4)


def paper(folder: Path, settings: Settings) -> None:
    """The frame filter and Mask R-CNN."""
    from zoo.assays.deformability.models import load_segmenter
    from zoo.assays.deformability.scanning import measure_background, to_compiled_dtype
    from zoo.assays.deformability.settings import DeformabilitySettings

    settings = settings | {"preset": "paper"}
    segmenter, _ = load_segmenter(DeformabilitySettings(**settings), PIXEL_UM)
    rows = []
    for seed in SEEDS:
        simulated = _simulated(folder, seed, frames=1500, cells_per_frame=0.22)
        truth = pl.read_csv(simulated / "true_tracks.csv")
        with open_video(simulated / truth["file"][0], SHAPE) as video:
            background = measure_background(video, segmenter.binning, are_events=False)
            passed = segmenter.find_boxes(to_compiled_dtype(video.read(0, video.count)), background)[1][:, 0]
        seen = truth.group_by("frame").agg(pl.any("whole"))
        frames = pl.DataFrame({"frame": range(video.count)}).join(seen, "frame", "left")
        rows.append(frames.with_columns(passed=pl.col("frame").is_in(passed.tolist())))
    shows = pl.col("whole").replace_strict({True: "a whole cell", False: "part of one"}, default="no cell")
    print(pl.concat(rows).group_by(shows=shows).agg(frames=pl.len(), kept_percent=100 * pl.mean("passed")))
    over_microscopes(folder, settings, SEEDS, frames=400, cells_per_frame=1)


def classifiers(folder: Path, settings: Settings) -> None:
    """The shipped classifiers, on the analysis of new simulated video."""
    simulated = _simulated(
        folder, SEEDS[0], classes=["hl60", "hl60d"], runs=4, frames=1200, cells_per_frame=2.5
    )
    analysis = zoo.analyze("deformability", simulated / "recordings", folder / "labelled", **settings).folder
    for model in ("gru", "cnn_gru", "morphology_cnn"):
        found = zoo.evaluate(
            f"{model}.hl60_sim", {"data.path": analysis, "overwrite": True}, folder / model
        ).metrics
        print(model, found["samples"], found["balanced_accuracy"], found["intervals"]["balanced_accuracy"])


def blood(folder: Path, settings: Settings) -> None:
    """IoU of the foreground on the real blood_masks, from single raw frames."""
    data = Path(os.environ["CYTOZOO_DATA"], "deformability/blood_masks")
    model = zoo.load(settings.get("segmenter", "unet.channel"))
    pairs = [
        (model.predict(image) > 0, read_labels(data / "masks" / image.name) > 0)
        for image in sorted((data / "images").iterdir())
    ]
    shared, either = np.array([[(ours & true).sum(), (ours | true).sum()] for ours, true in pairs]).T
    print(f"mean {np.mean(shared / either):.3f}, pooled {shared.sum() / either.sum():.3f}")


def rcnn(folder: Path, settings: Settings) -> None:
    """Against torchvision's ResNet-50 Mask R-CNN, at the frame's own size, on the frames with cells alone."""
    import torch
    from torchvision.models.detection import maskrcnn_resnet50_fpn

    raw = _long_recording(folder, USUAL_FRAMES)
    ours = _analyze(raw, folder, settings).wall_s
    with_cells = pl.read_csv(folder / "timed" / "recordings.csv")["segmented_frames"][0]
    limits = {"min_size": SHAPE[0], "max_size": SHAPE[1], "box_detections_per_img": 5}
    model = maskrcnn_resnet50_fpn(weights_backbone=None, num_classes=2, rpn_post_nms_top_n_test=100, **limits)
    with torch.inference_mode():
        (theirs,) = median_seconds(lambda: model.eval()([torch.rand(3, *SHAPE)]), clock=time.perf_counter)
    print(
        f"{theirs * 1000:.0f} ms on each of {with_cells} frames: {theirs * with_cells / ours:.0f} times ours"
    )


def memory(folder: Path, settings: Settings) -> None:
    """Time and peak memory as the recording grows, from the page cache."""
    for frames in (4000, 40_000, 64_000):
        raw = _long_recording(folder, frames)
        cost = min(_analyze(raw, folder, settings) for _ in range(2))
        print(f"{frames} frames: {cost.wall_s:.1f} s, {frames / cost.wall_s:,.0f}/s, {cost.peak_mb:.0f} MB")
        raw.unlink()


def disk(folder: Path, settings: Settings) -> None:
    """From a cold disk, beside a plain read (Linux)."""
    raw = _long_recording(folder, 2 * USUAL_FRAMES)

    def cold(work: Callable[[], object]) -> float:
        with raw.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    def read() -> None:
        with raw.open("rb", buffering=0) as file:
            buffer = bytearray(2**23)
            while file.readinto(buffer):
                pass

    plain, ours = cold(read), cold(lambda: _analyze(raw, folder, settings))
    print(f"{raw.stat().st_size / 1e9:.1f} GB: read {plain:.1f} s, analysis {ours:.1f} s, {plain / ours:.0%}")


def alarms(folder: Path, settings: Settings) -> None:
    """compare's test=mixed_slopes where the groups do not differ, with 300 to 3,000 events in a sample."""
    from zoo.stats.random_slopes import random_slopes

    rng = np.random.default_rng(SEEDS[0])

    def draw_p_value(present: np.ndarray, slope_sd: float) -> float:
        rows = rng.integers(300, 3000, present.shape)
        intercepts, slopes = rng.normal(0, [[[0.5]], [[slope_sd]]], (2, len(rows), 1))
        means = intercepts + slopes * [0, 1] + rng.normal(0, rows**-0.5)
        columns = {"rows": rows, "value": means, "sd": np.sqrt(rng.chisquare(rows - 1) / (rows - 1))}
        groups = (pl.DataFrame({name: values[:, at] for name, values in columns.items()}) for at in (0, 1))
        a, b = (
            units.with_row_index("unit").filter(own) for units, own in zip(groups, present.T, strict=True)
        )
        return random_slopes(a, b).p_value

    for pairs, lone, slope_sd in ((3, 0, 0.3), (3, 0, 0.0), (5, 4, 0.3), (0, 3, 0.3)):
        present = np.array([[True, True]] * pairs + [[True, False], [False, True]] * lone)
        share = np.mean([draw_p_value(present, slope_sd) < 0.05 for _ in range(NULL_STUDIES)])
        print(f"{pairs} pairs, {lone} unpaired in each group, slopes' SD {slope_sd}: {share:.1%}")


def _simulated(folder: Path, seed: int, **settings: Any) -> Path:
    given = {"classes": ["hl60"], "runs": 1, "seed": seed, "overwrite": True} | settings
    return simulate("deformability", folder / "simulated", **given).folder


def _long_recording(folder: Path, frames: int) -> Path:
    """4,000 frames with a cell in one of five, repeated."""
    simulated = _simulated(folder, SEEDS[0], frames=min(frames, 4000), cells_per_frame=0.25)
    content = (simulated / "recordings/hl60/run1.raw").read_bytes()
    with (path := folder / f"{frames}.raw").open("wb") as file:
        file.writelines([content] * max(1, frames // 4000))
    return path


def _analyze(recording: Path, folder: Path, settings: Settings) -> Cost:
    given = {"frame_shape": "[140,880]", "pixel_size_um": PIXEL_UM, "overwrite": True} | settings
    words = (f"{key}={value}" for key, value in given.items())
    return measure(CYTOZOO, "analyze", "deformability", recording, "-o", folder / "timed", *words)


def main(arguments: list[str]) -> None:
    settings = dict(argument.split("=", 1) for argument in arguments if "=" in argument)
    names = [argument for argument in arguments if "=" not in argument]
    measures = (accuracy, crowded, paper, classifiers, blood, rcnn, memory, disk, alarms)
    for run, folder in chosen(*measures, names=names):
        with pl.Config(float_precision=3):
            run(folder, settings)


if __name__ == "__main__":
    main(sys.argv[1:])
