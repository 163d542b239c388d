"""Several models' scores on the same samples, resampled together so that their differences have intervals."""

import numpy as np

from zoo.stats.classification import DRAWS, pick_groups

MOST_GROUPS, MOST_BLOCKS = 1000, 2000


def draw_paired_means(
    values: np.ndarray, strata: np.ndarray, groups: np.ndarray, units: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A paired hierarchical bootstrap: of whole groups, and then of the units within them.

    Args:
        values: (rows, models): what each row adds to each model's score.
        strata: Each row's stratum, such as its class. Every stratum weighs the same.
        groups: Each row's independent group.
        units: Rows of one unit, such as a cell's views or a well's scans, stay together.

    Returns:
        Each model's mean, and (draws, models) its means in the bootstrap.
    """
    rng = np.random.default_rng(0)
    strata, groups = (np.unique_inverse(codes).inverse_indices for codes in (strata, groups))
    # Pooling groups and units at random keeps the variances, and bounds the memory.
    groups = rng.permutation(groups.max() + 1)[groups] % MOST_GROUPS
    blocks, group_of_block = _deal_blocks(groups, units, rng)
    sums = np.zeros((len(group_of_block), strata.max() + 1, values.shape[1] + 1))
    np.add.at(sums, (blocks, strata), np.column_stack([values, np.ones(len(values))]))
    sizes = np.zeros((groups.max() + 1, strata.max() + 1))
    np.add.at(sizes, (groups, strata), 1)

    # A Bayesian bootstrap within each group. One that is picked twice has the mean of two such draws.
    picks = pick_groups(sizes, rng)[:, group_of_block]
    weights = rng.gamma(np.maximum(picks, 1), size=(DRAWS, len(group_of_block)))
    starts, counts = np.unique(group_of_block, return_index=True, return_counts=True)[1:]
    weights *= picks / (np.add.reduceat(weights, starts, axis=1) / counts)[:, group_of_block]
    totals = np.tensordot(np.vstack([np.ones(len(group_of_block)), weights]), sums, 1)
    means = (totals[..., :-1] / totals[..., -1:]).mean(axis=1)
    return means[0], means[1:]


def _deal_blocks(
    groups: np.ndarray, units: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's block of units, and each block's group, in rising order."""
    units = np.unique_inverse(units).inverse_indices
    count, per_group = units.max() + 1, MOST_BLOCKS // (groups.max() + 1)
    rank = np.unique_inverse(groups * count + rng.permutation(count)[units]).inverse_indices
    names, blocks = np.unique_inverse(groups * per_group + rank % per_group)
    return blocks, names // per_group
