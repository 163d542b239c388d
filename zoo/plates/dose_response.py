"""Dose-response analysis: the Hill (log-logistic) curve, its EC50, and the absolute IC50."""

from dataclasses import dataclass
from functools import partial

import numpy as np

FEWEST_DOSES = 3
_BOOTSTRAP_DRAWS = 400
_SLOPES = np.geomspace(0.3, 6, 28)
_MIDPOINTS = 240
_BEYOND_DOSES = 30.0  # how far outside the doses a midpoint is sought
_HIGHEST_PLATEAU = 5.0
_LEAST_MISFIT, _MISFIT_P = 0.15, 0.01
_TREND_P = 0.01
_LEAST_BINOMIAL = 0.02  # of p (1 - p), as wells on a plateau scatter too


@dataclass(frozen=True)
class Crossing:
    dose: float | None
    statement: str | None = None
    """Why there is no dose."""
    lower: float | None = None
    upper: float | None = None
    """Either confidence limit is None where it lies beyond the doses."""


@dataclass(frozen=True)
class HillCurve:
    """``midpoint`` is the EC50. Each parameter holds the estimate, and then its bootstrap replicates."""

    doses: np.ndarray
    midpoint: np.ndarray
    slope: np.ndarray
    plateau: np.ndarray
    top: np.ndarray
    """The response without a drug."""

    @classmethod
    def fit(cls, doses: np.ndarray, responses: np.ndarray, controls: np.ndarray, floor: float) -> "HillCurve":
        """Least squares by grid search, with a parametric bootstrap: from 1 down to ``floor`` at most."""
        levels, means, counts, _ = _group_by_dose(doses, responses)
        best = cls(levels, *_search_grid(levels, means[None], counts, floor))
        freedom = max(len(doses) - 3 + max(len(controls) - 1, 0), 1)
        squares = ((responses - best(doses)) ** 2).sum() + ((controls - 1) ** 2).sum()
        rng = np.random.default_rng(0)
        spread = np.sqrt(squares / rng.chisquare(freedom, (_BOOTSTRAP_DRAWS, 1)))
        # The controls' mean is uncertain too, and moves every dose alike.
        shared = rng.standard_normal((_BOOTSTRAP_DRAWS, 1)) / np.sqrt(len(controls)) if len(controls) else 0
        noise = rng.standard_normal((_BOOTSTRAP_DRAWS, len(levels))) / np.sqrt(counts) + shared * best(levels)
        replicates = np.vstack([means, best(levels) + spread * noise])
        return cls(levels, *_search_grid(levels, replicates, counts, floor))

    @classmethod
    def fit_four_parameters(
        cls, doses: np.ndarray, responses: np.ndarray, floor: float, least_variances: np.ndarray
    ) -> "HillCurve":
        """As ``fit``, with the top fitted too. The controls are among ``responses``, at a dose of 0.

        ``least_variances`` is what each response is known to vary by, however close it lies to the curve.
        """
        levels, means, counts, within = _group_by_dose(doses, responses)
        search = partial(_search_grid, levels, counts=counts, floor=floor, has_free_top=True)
        coarse = search(means[None])[0]
        # Finer around the estimate, or a clean plate's interval would lie within one step.
        near = coarse * np.geomspace(1 / 1.5, 1.5, _MIDPOINTS // 4)
        search = partial(search, midpoints=np.union1d(_spread_midpoints(levels)[::2], near))
        best = cls(levels[levels > 0], *search(means[None]))
        errors = (responses - best(doses))[doses > 0]
        freedom = max(len(errors) - 4, 1)
        # Wells scatter most where the curve is steep, as a binomial share does. The fit passes through
        # those wells and hides that, so the residuals are put down to the flattest, and scaled up from there.
        shares = evaluate_hill(levels, best.midpoint[0], best.slope[0], 0)
        binomial = np.maximum(shares * (1 - shares), _LEAST_BINOMIAL)
        flattest = np.sort(np.repeat(binomial, counts * (levels > 0)))[:freedom]
        # So is the controls' scatter, for a dose that has no replicates to show its own.
        own = within / (counts - 1).clip(1)
        own = np.where(counts > 1, own, own[0] * binomial / binomial[0] * (levels[0] == 0))
        variances = np.maximum(errors @ errors * np.maximum(binomial / flattest.sum(), 1 / freedom), own)
        variances = np.maximum(variances, _group_by_dose(doses, least_variances)[1])
        rng = np.random.default_rng(0)
        spread = np.sqrt(variances / counts * freedom / rng.chisquare(freedom, (_BOOTSTRAP_DRAWS, 1)))
        return cls(best.doses, *search(np.vstack([means, rng.normal(best(levels), spread)])))

    def __call__(self, doses: np.ndarray) -> np.ndarray:
        return evaluate_hill(doses, self.midpoint[0], self.slope[0], self.plateau[0], self.top[0])

    def has_trend(self, doses: np.ndarray, responses: np.ndarray) -> bool:
        """Whether four parameters fit better than a constant (F test)."""
        from scipy.special import fdtrc

        left, freedom = ((responses - self(doses)) ** 2).sum(), len(doses) - 4
        explained = max(len(doses) * responses.var() - left, 0)
        return freedom > 0 and bool(fdtrc(3, freedom, explained / 3 / max(left / freedom, 1e-12)) < _TREND_P)

    def half_effect(self) -> Crossing:
        """The relative EC50, with its 95% percentile confidence interval.

        Where that runs beyond the doses, two of them must lie on that side to show the curve levelling off.
        """
        (lowest, second), (next_highest, highest) = self.doses[:2], self.doses[-2:]
        midpoint, (lower, upper) = (
            float(self.midpoint[0]),
            np.quantile(self.midpoint, [0.025, 0.975]).tolist(),
        )
        if midpoint > (next_highest if upper > highest else highest):
            return Crossing(None, f"is not reached: the response has not levelled off by {highest:.3g}")
        if midpoint < lowest:
            return Crossing(None, f"lies below the lowest dose, {lowest:.3g}")
        if midpoint < second and lower < lowest:
            return Crossing(None, f"lies below {second:.3g}")
        return Crossing(
            midpoint, None, lower if lower >= lowest else None, upper if upper <= highest else None
        )

    @property
    def has_midpoint(self) -> bool:
        """Whether the doses show where the curve bends: it is not flat, and the bend lies among them."""
        lower, upper = np.quantile(self.plateau, [0.025, 0.975])
        return bool(self.doses[0] <= self.midpoint[0] <= self.doses[-1] and not lower <= 1 <= upper)

    def lacks_fit(self, doses: np.ndarray, responses: np.ndarray, controls: np.ndarray) -> bool:
        """Whether a dose's mean lies far off the curve, and the lack-of-fit F test agrees.

        The arguments are those of ``fit``. Without replicates, it takes twice the distance.
        """
        from scipy.special import fdtrc

        levels, means, counts, within = _group_by_dose(doses, responses)
        errors = means - self(levels)
        freedom = len(doses) - len(levels) + max(len(controls) - 1, 0)
        if freedom < 2:
            return bool(np.abs(errors).max() > 2 * _LEAST_MISFIT)
        squares = within.sum() + ((controls - 1) ** 2).sum()
        terms = max(len(levels) - 3, 1)
        ratio = counts @ errors**2 / terms / max(squares / freedom, 1e-12)
        return bool(np.abs(errors).max() > _LEAST_MISFIT and fdtrc(terms, freedom, ratio) < _MISFIT_P)

    def crossing(self, level: float = 0.5) -> Crossing:
        """The dose at which the curve crosses ``level``, with its 95% percentile confidence interval."""
        lowest, highest = self.doses[[0, -1]]
        is_crossed = self.plateau < level
        odds = (1 - level) / np.where(is_crossed, level - self.plateau, 1)
        doses = np.where(is_crossed, self.midpoint * odds ** (1 / self.slope), np.inf)
        if doses[0] > highest:
            return Crossing(None, f"is not reached at the highest dose, {highest:.3g}")
        if doses[0] < lowest:
            return Crossing(None, f"lies below the lowest dose, {lowest:.3g}")
        lower, upper = np.quantile(doses, [0.025, 0.975], method="nearest").tolist()
        limits = lower if lower >= lowest else None, upper if upper <= highest else None
        return Crossing(float(doses[0]), None, *limits)


def evaluate_hill(doses: np.ndarray, ec50: float, slope: float, plateau: float, top: float = 1) -> np.ndarray:
    return plateau + (top - plateau) / (1 + (doses / ec50) ** slope)


def interpolate_crossing(doses: np.ndarray, responses: np.ndarray, level: float = 0.5) -> Crossing:
    """Where the mean of ``responses`` falls through ``level`` for good, linearly in the log of ``doses``."""
    levels, means, counts, within = _group_by_dose(doses, responses)
    is_below = means < level
    first = int(is_below.argmax())
    if not is_below.any():
        return Crossing(None, f"is not reached at the highest dose, {levels[-1]:.3g}")
    if not is_below[first:].all():
        return Crossing(None, f"is undetermined, as the response turns back above {levels[first]:.3g}")
    standard_errors = np.sqrt(within / counts / (counts - 1).clip(1))
    if (means + 2 * standard_errors >= level).all():
        reason = f"no mean lies clearly below {level:g} up to {levels[-1]:.3g}"
        return Crossing(None, f"is undetermined, as {reason}")
    if first == 0:
        return Crossing(None, f"lies below the lowest dose, {levels[0]:.3g}")
    pair = [first, first - 1]
    return Crossing(float(np.exp(np.interp(level, means[pair], np.log(levels[pair])))))


def growth_rate_inhibition(fold: np.ndarray, control_fold: np.ndarray) -> np.ndarray:
    """GR of Hafner et al. (2016): 1 is no effect, 0 is cytostasis, and -1 is complete killing."""
    return 2 ** (np.log(fold) / np.log(control_fold)) - 1


def _group_by_dose(doses: np.ndarray, responses: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct doses, and for each its mean response, replicates, and sum of squares about that mean."""
    levels, level_of, counts = np.unique(doses, return_inverse=True, return_counts=True)
    means = np.bincount(level_of, responses) / counts
    return levels, means, counts, np.bincount(level_of, (responses - means[level_of]) ** 2)


def _spread_midpoints(levels: np.ndarray) -> np.ndarray:
    return np.geomspace(levels[levels > 0][0] / _BEYOND_DOSES, levels[-1] * _BEYOND_DOSES, _MIDPOINTS)


def _search_grid(
    levels: np.ndarray,
    means: np.ndarray,
    counts: np.ndarray,
    floor: float,
    has_free_top: bool = False,
    midpoints: np.ndarray | None = None,
) -> list[np.ndarray]:
    """The midpoint, slope, plateau and top for each row of ``means``. A regression gives the last two."""
    midpoints = _spread_midpoints(levels) if midpoints is None else midpoints
    midpoint, slope = (grid.ravel() for grid in np.meshgrid(midpoints, _SLOPES))
    odds = (levels[:, None] / midpoint) ** slope
    shapes = odds / (1 + odds)
    # The regression's line passes through the centroid, or else through a response of 1 at no effect.
    centre = means @ counts[:, None] / counts.sum() if has_free_top else np.ones((1, 1))
    usual = counts @ shapes / counts.sum() * has_free_top
    shapes = shapes - usual
    products, squares = ((centre - means) * counts) @ shapes, counts @ shapes**2
    drop = (products / squares).clip(
        (centre - _HIGHEST_PLATEAU) / (1 - usual), (centre - floor) / (1 - usual)
    )
    best = (drop * (drop * squares - 2 * products)).argmin(axis=1)
    drop = drop[np.arange(len(means)), best]
    top = centre[:, 0] + drop * usual[best]
    return [midpoint[best], slope[best], top - drop, top]
