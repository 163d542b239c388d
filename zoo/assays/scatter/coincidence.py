"""Coincidence resolution: each burst is fitted as a sum of cells, added greedily, with a residual test."""

import numpy as np

from zoo.assays.scatter.search import guess_cells
from zoo.assays.scatter.waveform import (
    ACROSS,
    ARITHMETIC,
    BLUR,
    BOW,
    HEIGHT,
    PACE,
    PARAMETERS,
    SHARED,
    START,
    TILT,
    dot,
    end_time,
    fill_baseline_terms,
    fit_cells,
    fit_linear,
    inner,
    standard_error,
    subtract_cell,
)
from zoo.compiled import compiled

# A found cell's row holds its parameters, and then:
ACROSS_ERROR, PACE_ERROR, LARGE_ANGLE, OVERLAPS = range(PARAMETERS, PARAMETERS + 4)
COLUMNS = PARAMETERS + 4
MOST_CELLS = 6
MOST_EFFORT = 120
"""On one burst. A fit costs the square of its cells."""
MISFIT_SD = 4.5
SHAPE_TOLERANCE = 0.11
"""The share of a cell's height by which a real pulse may depart from the model, over a slit."""
HALO = 0.3
"""And the share of that tolerance which holds beside the cell."""
UNEVENNESS = 0.6
FAINTEST_SD = 7.0


@compiled(**ARITHMETIC)
def resolve_bursts(
    forward: np.ndarray,
    large_angle: np.ndarray,
    bursts: np.ndarray,
    mask: np.ndarray,
    finest_um: float,
    box: int,
    noise: float,
) -> np.ndarray:
    """A row for each cell whose waveform is accounted for. ``noise`` is per sample, as if it were white."""
    found, count = np.zeros((len(bursts) * MOST_CELLS, COLUMNS)), 0
    for burst in range(len(bursts)):
        start, stop = bursts[burst, 0], bursts[burst, 1]
        signal = forward[start:stop] / noise
        cells, is_good, factor = _fit_burst(signal, mask, finest_um, box)
        second = np.zeros(len(cells))
        if len(large_angle):
            second = _fit_heights(large_angle[start:stop] / noise, cells, mask)
        for index in range(len(cells)):
            if is_good[index]:
                row = found[count]
                for parameter in range(PARAMETERS):
                    row[parameter] = cells[index, parameter] * (noise if parameter >= HEIGHT else 1.0)
                row[START] += start
                row[ACROSS_ERROR] = standard_error(factor, index * PARAMETERS + ACROSS)
                row[PACE_ERROR] = standard_error(factor, index * PARAMETERS + PACE)
                row[LARGE_ANGLE] = second[index] * noise
                for other in range(len(cells)):
                    row[OVERLAPS] += other != index and _do_overlap(cells[index], cells[other], mask)
                count += 1
    return found[:count]


@compiled(inline="always", **ARITHMETIC)
def _fit_burst(
    signal: np.ndarray, mask: np.ndarray, finest_um: float, box: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Adds cells until the residual is noise. It restarts from each guess, since one may mix two cells."""
    best = (np.zeros((0, PARAMETERS)), np.zeros(0, np.bool_), np.zeros((0, 0)))
    most_good = effort = 0
    firsts = guess_cells(signal, mask, finest_um, box)
    for attempt in range(len(firsts) + (len(firsts) > 0)):
        cells, count = np.zeros((MOST_CELLS, PARAMETERS)), 0
        guesses, residual, cost = firsts[max(0, attempt - 1) :], signal.copy(), dot(signal, signal)
        while len(guesses) and count < MOST_CELLS:
            for parameter in range(PARAMETERS):
                cells[count, parameter] = guesses[0, parameter]
            count += 1
            if attempt and count == 1:  # fitted alone, it would bend towards the cells not yet found
                subtract_cell(cells[0], mask, np.empty((PARAMETERS, len(signal))), residual)
            else:
                residual, factor = fit_cells(signal, cells[:count], mask)
                is_good, good = _validate_cells(cells[:count], residual, mask, finest_um, box)
                is_explained = _is_noise(residual, cells[:count], mask, box, -np.inf, np.inf)
                if is_explained and good == count:
                    return cells[:count], is_good, factor
                if good > most_good:
                    best, most_good = (cells[:count].copy(), is_good, factor), good
                effort += count**2
                if is_explained or dot(residual, residual) > 0.9 * cost:
                    break
                cost = dot(residual, residual)
            guesses = guess_cells(residual, mask, finest_um, box)
        if effort > MOST_EFFORT:
            break
    return best


@inner
def _validate_cells(
    cells: np.ndarray, residual: np.ndarray, mask: np.ndarray, finest_um: float, box: int
) -> tuple[np.ndarray, int]:
    """Which cells are plausible, pass the residual test, and overlap none that fails; and their number."""
    fits = np.zeros(len(cells), np.bool_)
    for index in range(len(cells)):
        cell = cells[index]
        slit, end = finest_um * cell[PACE], end_time(cell, mask)
        fits[index] = (
            cell[HEIGHT] * np.sqrt(slit) > FAINTEST_SD
            and abs(cell[TILT]) + 2 / 3 * abs(cell[BOW]) < UNEVENNESS * cell[HEIGHT]
            and cell[BLUR] < slit
            and -0.15 < cell[ACROSS] < 1.15
            and cell[START] - cell[BLUR] / 2 > 0
            and end + cell[BLUR] / 2 < len(residual) - 1
            and _is_noise(residual, cells, mask, max(box, int(0.8 * slit)), cell[START] - slit, end + slit)
        )
        for other in range(len(cells)):
            if other != index and _is_part_of(cell, cells[other], mask, slit):
                fits[index] = False
    is_good, good = fits.copy(), 0
    for index in range(len(cells)):
        for other in range(len(cells)):
            if not fits[other] and _do_overlap(cells[index], cells[other], mask):
                is_good[index] = False
        good += is_good[index]
    return is_good, good


@inner
def _is_noise(
    residual: np.ndarray, cells: np.ndarray, mask: np.ndarray, box: int, first: float, last: float
) -> bool:
    """A test of the residual's moving average. It allows an edge of another shape, but no missing peak."""
    total, start, limit = 0.0, int(max(0.0, first)), MISFIT_SD * np.sqrt(box)
    for at in range(start, int(min(last, len(residual)))):
        total += residual[at] - (residual[at - box] if at - box >= start else 0.0)
        if abs(total) > limit:
            height = 0.0
            for index in range(len(cells)):
                cell = cells[index]
                is_under = cell[START] - 2 * cell[BLUR] < at < end_time(cell, mask) + 2 * cell[BLUR] + 2 * box
                height += cell[HEIGHT] * (1.0 if is_under else HALO)
            if abs(total) > np.hypot(limit, SHAPE_TOLERANCE * height * box):
                return False
    return True


@inner
def _is_part_of(cell: np.ndarray, other: np.ndarray, mask: np.ndarray, slit: float) -> bool:
    """Whether the cell may only be overfitting the shape of the other's pulse."""
    apart = max(abs(cell[START] - other[START]), abs(end_time(cell, mask) - end_time(other, mask)))
    return apart < slit / 2 or (
        _do_overlap(cell, other, mask) and cell[HEIGHT] < SHAPE_TOLERANCE * other[HEIGHT] / 2
    )


@inner
def _do_overlap(one: np.ndarray, other: np.ndarray, mask: np.ndarray) -> bool:
    return one[START] < end_time(other, mask) and other[START] < end_time(one, mask)


@inner
def _fit_heights(signal: np.ndarray, cells: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The cells' heights on a second detector, which sees the same edges, by linear least squares."""
    rows = np.empty((len(cells) + SHARED, len(signal)))
    jacobian = np.empty((PARAMETERS, len(signal)))
    fill_baseline_terms(signal, rows[len(cells) :])
    for index in range(len(cells)):
        subtract_cell(cells[index], mask, jacobian, rows[index])
        for at in range(len(signal)):
            rows[index, at] = jacobian[HEIGHT, at]
    return fit_linear(rows, signal, 1e-9)[0]
