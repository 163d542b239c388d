"""Whether a model, once scored, is trained again with the samples that were held out to score it."""

from typing import Literal

import numpy as np

from zoo.stats.splits import fewest_groups
from zoo.workflows.training.experiment import Experiment

AMPLE_GROUPS = 10
AMPLE_SAMPLES = 200


def choose_refit_samples(
    experiment: Experiment, scored_with: np.ndarray, refit: bool | Literal["auto"]
) -> np.ndarray | None:
    """The positions of the samples that the checkpoint learns from, or None to save the scored model.

    Args:
        experiment: its data and their groups.
        scored_with: the positions of the scored model's training and validation samples.
        refit: the setting of that name. "auto" refits where the data are scarce.
    """
    info = experiment.data.samples.info
    usable = np.arange(info.height)
    if "subset" in info:  # the user's own test set is never learnt from
        usable = np.flatnonzero(info["subset"].ne_missing("test"))
    if refit == "auto":  # a simulator is never short of samples
        refit = experiment.data.path is not None and _are_scarce(experiment, scored_with)
    return usable if refit and len(np.setdiff1d(usable, scored_with)) else None


def count_fewest_groups(experiment: Experiment, positions: np.ndarray) -> int:
    """The number of groups, among the samples at ``positions``, in the class that has fewest."""
    splitter = experiment.splitter
    groups = splitter.groups_of(positions, splitter.settings.by_group)
    return fewest_groups(splitter.labels[positions], groups)


def _are_scarce(experiment: Experiment, positions: np.ndarray) -> bool:
    """Whether some class is still on the steep part of its learning curve."""
    fewest_samples = fewest_groups(experiment.splitter.labels[positions], None)
    return fewest_samples < AMPLE_SAMPLES or count_fewest_groups(experiment, positions) < AMPLE_GROUPS
