"""How often ``crossval -m`` tells two equally good models apart, on simulated runs with batch effects."""

import numpy as np

from zoo.stats.paired_bootstrap import compare_in_pairs
from zoo.stats.splits import draw_folds

EXPERIMENTS, SIGNAL = 300, 0.8
DESIGNS = [(4, 30, 0.3), (6, 30, 0.3), (6, 30, 0.8), (10, 20, 0.5), (24, 8, 0.5), (1, 150, 0.0)]
"""Runs, cells in each, and the spread of the batch effect."""


def is_false_alarm(runs: int, cells: int, spread: float, seed: int, rng: np.random.Generator) -> bool:
    """Each model is a nearest-centroid classifier on three features of its own."""
    run = np.arange(runs).repeat(cells)
    label = (run if runs > 1 else np.arange(cells)) % 2
    features = rng.normal(size=(len(run), 2, 3)) + rng.normal(0, spread, (runs, 2, 3))[run]
    features += SIGNAL * label[:, None, None]
    folds = draw_folds(label, run, min(5, runs // 2), seed) if runs > 1 else draw_folds(label, None, 5, seed)
    hits = np.zeros((len(run), 2))
    for is_test in folds == np.unique(folds)[:, None]:
        centroids = np.stack([features[~is_test & (label == own)].mean(axis=0) for own in (0, 1)])
        distances = np.square(features[is_test, None] - centroids).sum(axis=-1)
        hits[is_test] = distances.argmin(axis=1) == label[is_test, None]
    (pair,) = compare_in_pairs(hits, label, run, np.arange(len(run)))
    return not pair.lower <= 0 <= pair.upper


if __name__ == "__main__":
    rng = np.random.default_rng(6)
    for design in DESIGNS:
        rate = np.mean([is_false_alarm(*design, seed, rng) for seed in range(EXPERIMENTS)])
        print("{} runs of {} cells, batch effect {}:".format(*design), f"{rate:.1%}")
