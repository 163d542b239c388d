"""The signal model of cells that pass the mask, and its nonlinear least-squares fit. Time is in samples."""

import numpy as np

from zoo.compiled import inner_loop

# A cell's parameters: its first edge, samples per micrometre, x over the channel's width, half of an edge's
# duration, and its height, which may tilt and bow along the mask as a laser's spot does.
START, PACE, ACROSS, BLUR, HEIGHT, TILT, BOW = range(7)
PARAMETERS = 7
# Cells that are fitted together share an offset, a slope, and the droop of an AC-coupled amplifier.
SHARED = 3
SHARPEST = 0.8
STEPS = 10
CONVERGED = 4.0
"""A step that gains less, in variances of the noise, leaves the next almost nothing."""

ARITHMETIC = {"fastmath": True, "error_model": "numpy"}
inner = inner_loop(**ARITHMETIC)


@inner
def edge_time(cell: np.ndarray, mask: np.ndarray, edge: int) -> float:
    return cell[START] + cell[PACE] * (mask[0, edge] + mask[1, edge] * cell[ACROSS])


@inner
def end_time(cell: np.ndarray, mask: np.ndarray) -> float:
    return edge_time(cell, mask, mask.shape[1] - 1)


@inner
def subtract_cell(cell: np.ndarray, mask: np.ndarray, jacobian: np.ndarray, residual: np.ndarray) -> None:
    """Subtracts the cell's model from ``residual``. Writes its partial derivatives to ``jacobian``."""
    samples, blur = len(residual), cell[BLUR]
    for row in range(PARAMETERS):
        for at in range(samples):
            jacobian[row, at] = 0.0
    middle, scale = (cell[START] + end_time(cell, mask)) / 2, 2 / (end_time(cell, mask) - cell[START])
    for edge in range(mask.shape[1]):
        time, sign = edge_time(cell, mask, edge), 1 - 2 * (edge % 2)
        first, stop = max(0, int(np.ceil(time - blur))), max(0, min(samples, int(np.ceil(time + blur))))
        for at in range(first, stop):
            # The share of a sphere that has passed the edge.
            depth = (at - time) / blur
            slope = sign * 0.75 * (1 - depth * depth) / blur
            jacobian[HEIGHT, at] += sign * (0.5 + 0.75 * depth - 0.25 * depth * depth * depth)
            jacobian[START, at] -= slope
            jacobian[PACE, at] -= slope * (time - cell[START]) / cell[PACE]
            jacobian[ACROSS, at] -= slope * cell[PACE] * mask[1, edge]
            jacobian[BLUR, at] -= slope * depth
        if sign > 0:
            for at in range(stop, min(samples, int(np.ceil(edge_time(cell, mask, edge + 1) + blur)))):
                jacobian[HEIGHT, at] += 1.0
    for at in range(samples):
        along = (at - middle) * scale
        bow = along * along - 1 / 3
        height = cell[HEIGHT] + cell[TILT] * along + cell[BOW] * bow
        jacobian[TILT, at], jacobian[BOW, at] = jacobian[HEIGHT, at] * along, jacobian[HEIGHT, at] * bow
        for row in range(HEIGHT):
            jacobian[row, at] *= height
        residual[at] -= height * jacobian[HEIGHT, at]


@inner
def fill_baseline_terms(signal: np.ndarray, rows: np.ndarray) -> None:
    """Writes the shared regressors to ``rows``: offset, slope, and the signal's integral for the droop."""
    charge = 0.0
    for at in range(len(signal)):
        rows[0, at], rows[1, at] = 1.0, 2 * at / len(signal) - 1
        rows[2, at] = (charge + signal[at] / 2) / len(signal)
        charge += signal[at]


@inner
def fit_linear(rows: np.ndarray, target: np.ndarray, damping: float) -> tuple[np.ndarray, np.ndarray]:
    """Damped least-squares weights of ``rows`` for ``target``, and the normal matrix's Cholesky factor."""
    count = len(rows)
    factor, weights = np.zeros((count, count)), np.zeros(count)
    for row in range(count):
        first, stop = _find_support(rows[row])
        for other in range(row + 1):
            total = 0.0
            for at in range(np.uint64(first), np.uint64(stop)):  # unsigned, so that it is vectorised
                total += rows[row, at] * rows[other, at]
            if other == row:
                total = total * (1 + damping) + 1e-12
            for k in range(other):
                total -= factor[row, k] * factor[other, k]
            factor[row, other] = np.sqrt(max(total, 1e-12)) if other == row else total / factor[other, other]
        total = dot(rows[row], target)
        for k in range(row):
            total -= factor[row, k] * weights[k]
        weights[row] = total / factor[row, row]
    for row in range(count - 1, -1, -1):
        for k in range(row + 1, count):
            weights[row] -= factor[k, row] * weights[k]
        weights[row] /= factor[row, row]
    return weights, factor


@inner
def _find_support(values: np.ndarray) -> tuple[int, int]:
    """Where the nonzero values start and stop. A cell's rows of the Jacobian are 0 beside it."""
    first, stop = 0, len(values)
    while first < stop and values[first] == 0:
        first += 1
    while first < stop and values[stop - 1] == 0:
        stop -= 1
    return first, stop


@inner
def dot(one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


@inner
def standard_error(factor: np.ndarray, parameter: int) -> float:
    """Of one fitted parameter, from the inverse of the normal matrix, for noise of unit variance."""
    column = np.zeros(len(factor))
    for row in range(parameter, len(factor)):
        column[row] = ((row == parameter) - dot(factor[row], column)) / factor[row, row]
    return np.sqrt(dot(column, column))


@inner
def fit_cells(signal: np.ndarray, cells: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Refines ``cells`` in place by Levenberg-Marquardt. Returns the residual and the Cholesky factor.

    ``signal`` is in units of its noise.
    """
    own = len(cells) * PARAMETERS
    rows, residual = np.empty((own + SHARED, len(signal))), np.empty(len(signal))
    fill_baseline_terms(signal, rows[own:])
    values, step = np.zeros(own + SHARED), np.zeros(own + SHARED)
    best, factor = values.copy(), np.zeros((own + SHARED, own + SHARED))
    for at in range(own):
        values[at] = cells[at // PARAMETERS, at % PARAMETERS]
    lowest, damping = 1e300, 1e-4
    for turn in range(STEPS + 1):
        for at in range(len(signal)):
            residual[at] = signal[at] - values[own] - values[own + 1] * rows[own + 1, at]
            residual[at] -= values[own + 2] * rows[own + 2, at]
        for first in range(0, own, PARAMETERS):
            subtract_cell(
                values[first : first + PARAMETERS], mask, rows[first : first + PARAMETERS], residual
            )
        cost = dot(residual, residual)
        if turn == STEPS or abs(lowest - cost) < max(CONVERGED, 0.05 * (cost - len(signal))):
            break
        if cost < lowest:
            lowest, best = cost, values.copy()
            step, factor = fit_linear(rows, residual, damping)
        else:
            damping *= 10
            for at in range(len(step)):
                step[at] *= 0.35
        for at in range(len(step)):
            values[at] = best[at] + step[at]
        _clip_parameters(values[:own], best, len(signal))
    for at in range(own):
        cells[at // PARAMETERS, at % PARAMETERS] = values[at]
    return residual, factor


@inner
def _clip_parameters(values: np.ndarray, previous: np.ndarray, samples: int) -> None:
    """Box constraints on each cell's parameters, and on how far one step may move them."""
    for first in range(0, len(values), PARAMETERS):
        cell, before = values[first:], previous[first:]
        cell[START] = min(max(cell[START], -samples), samples)
        cell[PACE] = min(max(cell[PACE], 0.8 * before[PACE]), 1.25 * before[PACE])
        cell[ACROSS] = min(max(cell[ACROSS], -0.3), 1.3)
        cell[BLUR] = min(max(cell[BLUR], 0.5 * before[BLUR], SHARPEST), 2 * before[BLUR])
