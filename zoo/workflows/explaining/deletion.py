"""The deletion test of an attribution's faithfulness (Petsiuk et al. 2018)."""

import numpy as np
import polars as pl

from zoo.workflows.explaining.target import AttributionTarget

MOST_STEPS = 12


def deletion_curves(target: AttributionTarget, values: np.ndarray, seed: int) -> pl.DataFrame:
    """The outcome's mean lead over the baseline's as features, positions or pixels are set to the baseline.

    They go in the order of their attributions, and at random. A true explanation's curve falls sooner.
    """
    inputs, base = target.inputs, target.outcome(target.baselines)
    # A number has no class to support: what counts is what took it away from the average, up or down.
    is_number = target.predictor.spec.kind in ("regression", "forecasting")
    side = np.sign(target.outcome(inputs) - base) if is_number else np.ones(len(inputs))
    by_place = values if inputs.ndim == 2 else values.sum(axis=1, keepdims=True)
    support = by_place.reshape(len(inputs), -1) * side[:, None]
    places = support.shape[1]
    counts = np.linspace(0, places, min(places, MOST_STEPS) + 1).round()

    def curve(priority: np.ndarray) -> list[float]:
        rank = (-priority).argsort(axis=1).argsort(axis=1).reshape(by_place.shape)
        remains = (target.outcome(np.where(rank < count, target.baselines, inputs)) for count in counts)
        return [float(np.mean(side * (outcomes - base))) for outcomes in remains]

    at_random = np.random.default_rng(seed).random(support.shape)
    return pl.DataFrame(
        {"deleted_share": counts / places, "by_attribution": curve(support), "at_random": curve(at_random)}
    )
