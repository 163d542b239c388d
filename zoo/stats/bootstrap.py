"""What every score's bootstrap shares: the draws of units and of groups, and percentile intervals."""

from typing import Any

import numpy as np

DRAWS = 1000
MOST_GROUPS = 200
"""More are pooled, which keeps the intervals and bounds the memory."""
INTERVAL = (0.025, 0.975)


def interval(value: Any, draws: np.ndarray) -> list[float]:
    """The central 95% of ``draws``, widened if need be to hold ``value``."""
    low, high = np.nanquantile(draws, INTERVAL)
    return [float(min(low, value)), float(max(high, value))]


def bootstrap_counts(n_units: int) -> np.ndarray:
    """(draws, units): how often each draw of a bootstrap takes each unit."""
    return np.random.default_rng(0).multinomial(n_units, np.ones(n_units) / n_units, DRAWS)


def pick_groups(class_sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How often each draw takes each group. Groups stand in only for those of the same classes."""
    picks = np.zeros((DRAWS, len(class_sizes)))
    kinds = np.unique(class_sizes > 0, axis=0, return_inverse=True)[1]
    for kind in range(kinds.max() + 1):
        members = np.flatnonzero(kinds == kind)
        # Drawing one fewer than there are undoes the bootstrap's narrowness on few groups (Rao and Wu).
        drawn = max(1, len(members) - 1)
        counts = rng.multinomial(drawn, np.ones(len(members)) / len(members), DRAWS)
        picks[:, members] = counts * len(members) / drawn
    return picks
