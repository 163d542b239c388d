"""A classifier's scores, with intervals that respect groups."""

from typing import Any

import numpy as np

DRAWS = 1000
MOST_GROUPS = 200
ROC_BINS = 256
INTERVAL = (0.025, 0.975)


def classification_scores(
    truth: np.ndarray, probabilities: np.ndarray, classes: list[str], groups: np.ndarray | None
) -> dict[str, Any]:
    """Intervals resample whole groups, and then the samples in them."""
    rng = np.random.default_rng(0)
    # Past a few hundred, groups are pooled: that keeps the intervals and bounds the memory.
    groups = np.zeros(len(truth), np.int64) if groups is None else groups % MOST_GROUPS
    n_groups, n_classes = groups.max() + 1, len(classes)
    by_group = _count((groups, truth, probabilities.argmax(axis=1)), (n_groups, n_classes, n_classes))
    confusion = by_group.sum(axis=0)
    sizes = confusion.sum(axis=1)
    present = sizes > 0
    picks = _pick_groups(by_group.sum(axis=2), rng)
    # Half an error and half a success for each class keep a perfect score's interval from closing.
    prior = np.where(np.eye(n_classes), 0.5, 0.5 / max(1, n_classes - 1)) * present[:, None]
    drawn = rng.gamma(np.tensordot(picks, by_group, 1) + prior)
    values = {name: (score(confusion), score(drawn)) for name, score in _SCORES.items()}
    if present.sum() > 1:
        areas = [
            _roc_area(truth == at, probabilities[:, at], groups, picks, rng) for at in np.flatnonzero(present)
        ]
        # Sorted draws take the classes' areas to rise and fall together, as they do exactly for two classes.
        values["roc_auc"] = (
            np.mean([area for area, _ in areas]),
            np.sort([draws for _, draws in areas]).mean(0),
        )
    recall, drawn_recall = _recall(confusion), _recall(drawn)
    baseline = {"balanced_accuracy": 1 / present.sum(), "accuracy": sizes.max() / sizes.sum(), "roc_auc": 0.5}
    return {
        "samples": len(truth),
        **{name: float(value) for name, (value, _) in values.items()},
        "intervals": {name: interval(*pair) for name, pair in values.items()},
        "baseline": {name: float(baseline[name]) for name in values},
        "recall": {classes[at]: float(recall[at]) for at in np.flatnonzero(present)},
        "recall_intervals": {
            classes[at]: interval(recall[at], drawn_recall[:, at]) for at in np.flatnonzero(present)
        },
        "classes": classes,
        "confusion_matrix": confusion.astype(int).tolist(),
    }


def diagnostic_counts(confusion: list[list[int]], classes: list[str]) -> dict[str, Any]:
    """Two classes as a test for the rarer one."""
    positive = int(sum(confusion[1]) < sum(confusion[0]))
    (tp, fn), (fp, tn) = np.flip(confusion).tolist() if positive else confusion
    rates = {"sensitivity": tp / (tp + fn) if tp + fn else None, "specificity": tn / (tn + fp)}
    return {"positive": classes[positive], "tp": tp, "tn": tn, "fp": fp, "fn": fn, **rates}


def roc_curve(is_class: np.ndarray, probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The false and the true positive rate at every threshold."""
    ranks = np.unique_inverse(-probability).inverse_indices
    passed = _count((is_class.astype(int), ranks + 1), (2, ranks.max() + 2)).cumsum(axis=1)
    return passed[0] / passed[0, -1], passed[1] / passed[1, -1]


def interval(value: Any, draws: np.ndarray) -> list[float]:
    """The central 95% of ``draws``, widened if need be to hold ``value``."""
    low, high = np.nanquantile(draws, INTERVAL)
    return [float(min(low, value)), float(max(high, value))]


def corrected_shares(predicted_counts: np.ndarray, confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each class's share of a sample with the classifier's known errors undone, and its interval."""
    rng = np.random.default_rng(0)

    def undo(counts: np.ndarray, errors: np.ndarray) -> np.ndarray:
        rates = errors / errors.sum(axis=-1, keepdims=True)
        shares = (counts[..., None, :] @ np.linalg.pinv(rates))[..., 0, :].clip(min=0)
        return shares / shares.sum(axis=-1, keepdims=True).clip(min=1e-12)

    prior = 1 / len(confusion)
    shares = undo(predicted_counts, confusion)
    drawn = undo(
        *(rng.gamma(counts + prior, size=(DRAWS, *counts.shape)) for counts in (predicted_counts, confusion))
    )
    return shares, np.array([interval(share, draws) for share, draws in zip(shares, drawn.T, strict=True)])


def _count(indices: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> np.ndarray:
    return (
        np.bincount(np.ravel_multi_index(indices, shape), minlength=np.prod(shape))
        .reshape(shape)
        .astype(float)
    )


def _pick_groups(class_sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How often each draw takes each group. Groups stand in only for those of the same classes."""
    picks = np.zeros((DRAWS, len(class_sizes)))
    kinds = np.unique(class_sizes > 0, axis=0, return_inverse=True)[1]
    for kind in range(kinds.max() + 1):
        members = np.flatnonzero(kinds == kind)
        # Drawing one fewer than there are undoes the bootstrap's narrowness on few groups (Rao and Wu).
        drawn = max(1, len(members) - 1)
        picks[:, members] = (
            rng.multinomial(drawn, np.ones(len(members)) / len(members), DRAWS) * len(members) / drawn
        )
    return picks


def _recall(confusion: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return confusion.diagonal(axis1=-2, axis2=-1) / confusion.sum(axis=-1)


def _roc_area(
    is_class: np.ndarray,
    probability: np.ndarray,
    groups: np.ndarray,
    picks: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    def area(counts: np.ndarray) -> np.ndarray:
        others, own = counts[..., 0, :], counts[..., 1, :]
        return (
            (own * (others.cumsum(axis=-1) - others / 2)).sum(axis=-1)
            / own.sum(axis=-1)
            / others.sum(axis=-1)
        )

    ranks = np.unique_inverse(probability).inverse_indices
    exact = area(_count((is_class.astype(int), ranks), (2, ranks.max() + 1)))
    binned = _count(
        (groups, is_class.astype(int), ranks * ROC_BINS // (ranks.max() + 1)), (picks.shape[1], 2, ROC_BINS)
    )
    return exact, area(rng.gamma(np.tensordot(picks, binned, 1) + 0.5 / ROC_BINS))


_SCORES = {
    "balanced_accuracy": lambda confusion: np.nanmean(_recall(confusion), axis=-1),
    "accuracy": lambda confusion: confusion.trace(axis1=-2, axis2=-1) / confusion.sum(axis=(-2, -1)),
}
