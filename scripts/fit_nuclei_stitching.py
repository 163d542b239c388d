"""Fits the weights in zoo/assays/nuclei/stitching.py, on six embryos and on simulated stacks.

    CYTOZOO_DATA=DATA python scripts/fit_nuclei_stitching.py [CHECKPOINT]

The embryos and the seeds that scripts/benchmarks/nuclei.py scores are not used.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from zoo.assays.nuclei.sections import measure_sections
from zoo.assays.nuclei.segmenters import segment_stack
from zoo.assays.nuclei.settings import NucleiSettings
from zoo.assays.nuclei.simulator import NucleiSimulation, simulate_stack
from zoo.assays.nuclei.stitching import Cluster, MergeFeatures, stitch_sections
from zoo.io.images import open_stacks, read_labels

EMBRYOS = ("Emb01", "Emb02", "Emb03", "Emb04", "Emb05", "Emb06")
EMBRYO_WEIGHT = 3
SEED = 900
SPECIMENS: tuple[dict[str, Any], ...] = (
    {},
    {"axial_blur_um": 2.0},
    {"clump_size": 150, "photons": 15, "elongation": 1.6},
    {"clump_size": 100, "axial_blur_um": 0.4, "elongation": 1.05},
    {"clump_size": 4, "elongation": 1.5},
    {"clump_size": 2, "axial_blur_um": 4.0, "photons": 200},
)
# The distance between planes in diameters, with the planes and the nuclei of such a stack.
SAMPLINGS = ((0.07, 40, 15), (0.2, 22, 100), (0.5, 10, 200), (0.7, 10, 250), (1.0, 10, 250), (1.5, 10, 250))


@dataclass(frozen=True)
class Example:
    stack: np.ndarray
    truth: np.ndarray
    glow_planes: int
    """How many planes beyond its mask a nucleus may still be seen."""
    weight: float = 1


def examples() -> Iterator[Example]:
    folder = Path(os.environ["CYTOZOO_DATA"], "nuclei", "embryo_stacks")
    for embryo in EMBRYOS:
        (path,) = (folder / "images").glob(f"*{embryo}*")
        with open_stacks(path) as (series,):
            stack, truth = series.read()[0], read_labels(folder / "masks" / path.name)
        for step, start in ((1, 0), (2, 0), (2, 1), (3, 0), (3, 1), (3, 2), (5, 2), (8, 2)):
            yield Example(stack[start::step], truth[start::step], round(3 / step), EMBRYO_WEIGHT)
    rng = np.random.default_rng(SEED)
    for specimen in SPECIMENS:
        for spacing, planes, nuclei in SAMPLINGS:
            step_um = spacing * NucleiSimulation.diameter_um
            sizes: dict[str, Any] = {"planes": planes, "nuclei": nuclei, "frame_shape": (440, 440)}
            settings = NucleiSimulation(z_step_um=step_um, **sizes, **specimen)
            yield Example(*simulate_stack(settings, rng), round((3 + 2 * settings.axial_blur_um) / step_um))


def match_ground_truth(example: Example, labels: np.ndarray) -> list[tuple[int, int]]:
    """For each section, its area and the true nucleus in it or else nearest along z; 0 if there is none."""
    found = []
    for plane, label, area in measure_sections(labels, {}).select("plane", "label", "area").iter_rows():
        y, x = np.nonzero(labels[plane] == label)
        for reach in range(example.glow_planes + 1):
            votes = np.bincount(example.truth[max(plane - reach, 0) : plane + reach + 1, y, x].ravel())
            votes[0] = 0
            if votes.max() > 0.3 * area:
                break
        found.append((area, int(votes.argmax()) if votes.max() > 0.15 * area else 0))
    return found


def list_candidates(
    example: Example, labels: np.ndarray, model: LogisticRegression | None
) -> list[list[float]]:
    """The features, ground truth and weight of each candidate merge. `model` decides, or else the truth."""
    truth, rows = match_ground_truth(example, labels), []

    def nucleus(cluster: Cluster) -> int:
        votes: Counter[int] = Counter()
        for area, number in (truth[section] for section in cluster.sections):
            votes[number] += area
        return votes.most_common(1)[0][0]

    def decide_merge(features: MergeFeatures, first: Cluster, second: Cluster) -> bool:
        same = nucleus(first) == nucleus(second)
        rows.append([*features, same, example.weight])
        return same if model is None else bool(model.coef_[0] @ features + model.intercept_[0] > 0)

    stitch_sections(labels, example.stack, NucleiSettings(), decide_merge)
    return rows


def fit(segmented: list[tuple[Example, np.ndarray]]) -> LogisticRegression:
    """Two rounds: the second adds the candidates that follow from the first model's own mistakes."""
    model, rows = None, []
    for _ in range(2):
        rows += [row for example, labels in segmented for row in list_candidates(example, labels, model)]
        table = np.array(rows)
        model = LogisticRegression(C=10, solver="newton-cholesky").fit(
            table[:, :-2], table[:, -2], table[:, -1]
        )
    return model


def main(checkpoint: str = "unet.nuclei") -> None:
    settings = NucleiSettings(segmenter=checkpoint)
    model = fit([(example, segment_stack(example.stack, settings)[0]) for example in examples()])
    print("WEIGHTS =", MergeFeatures(*model.coef_[0].round(1).tolist()))
    print("INTERCEPT =", model.intercept_[0].round(1))


if __name__ == "__main__":
    main(*sys.argv[1:])
