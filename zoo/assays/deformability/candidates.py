"""Candidate boxes by background subtraction and a chi-squared test: the one pass over every pixel."""

import numpy as np

from zoo.compiled import compiled

TILE_PX = 4
"""Of the segmenter's pixels: two coarse ones."""
# A tile's energy is chi-squared with four degrees of freedom. Noise passes this once in 10,000 tiles.
TILE_THRESHOLD = 24.0
LEAST_ENERGY = 120.0
FRINGE_SHARE = 0.04
GAP_TILES = 2
GAIN_PIXELS = 160
MOST_GAIN = 8
FRAME, START, STOP = 0, slice(1, 3), slice(3, 5)
"""The columns of a box. START is its top and left, and STOP its bottom and right."""
Readout = tuple[bool, bool, float]
"""Whether frames are mirrored in y and in x, and their black level."""


@compiled(fastmath=True)
def find_candidate_boxes(
    frames: np.ndarray, binning: int, readout: Readout, coarse: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's gain relative to the background, and boxes: frame, top, left, bottom, right.

    ``weights`` are one over each coarse pixel's noise.
    """
    height, width = coarse.shape
    gains = np.ones(len(frames), np.float32)
    small = np.empty((height, width), np.float32)
    energy = np.empty(((height + 1) // 2, (width + 1) // 2), np.float32)
    boxes = np.empty((len(frames) * (energy.size // (GAP_TILES + 1) ** 2 + sum(energy.shape)), 5), np.int32)
    count = 0
    for at in range(len(frames)):
        _bin_window(frames[at], 0, 0, 2 * binning, readout, small)
        gains[at] = _estimate_gain(small.ravel(), coarse.ravel())
        undo = np.float32(1) / gains[at]
        energy[:] = 0
        for y in range(height):
            row, tiles = small[y], energy[y // 2]
            for x in range(width):
                row[x] = ((row[x] * undo - coarse[y, x]) * weights[y, x]) ** 2
            for x in range(width // 2):
                tiles[x] += row[2 * x] + row[2 * x + 1]
        count = _add_boxes(energy, at, boxes, count)
    return gains, boxes[:count]


@compiled(fastmath=True)
def crop_differences(
    frames: np.ndarray,
    gains: np.ndarray,
    binning: int,
    readout: Readout,
    background: np.ndarray,
    corners: np.ndarray,
    height: int,
    width: int,
) -> np.ndarray:
    """Binned differences from ``background``, in windows at each (frame, top, left) of its pixels."""
    windows = np.empty((len(corners), height, width), np.float32)
    for at in range(len(corners)):
        frame, top, left = corners[at, 0], corners[at, 1], corners[at, 2]
        _bin_window(frames[frame], top * binning, left * binning, binning, readout, windows[at])
        for y in range(height):
            for x in range(width):
                windows[at, y, x] = windows[at, y, x] / gains[frame] - background[top + y, left + x]
    return windows


@compiled(fastmath=True)
def bin_frame(frame: np.ndarray, binning: int, readout: Readout) -> np.ndarray:
    small = np.empty((len(frame) // binning, frame.shape[1] // binning), np.float32)
    _bin_window(frame, 0, 0, binning, readout, small)
    return small


@compiled(fastmath=True)
def _bin_window(
    frame: np.ndarray, top: int, left: int, factor: int, readout: Readout, small: np.ndarray
) -> None:
    """Bins a window of the mirrored frame. Mirroring the result spares a copy of the frame."""
    height, width = small.shape
    flip_y, flip_x, black = readout[0], readout[1], np.float32(readout[2])
    top = len(frame) - top - height * factor if flip_y else top
    left = frame.shape[1] - left - width * factor if flip_x else left
    sums, share = np.empty(width * factor, np.float32), np.float32(1 / factor**2)
    for y in range(height):
        sums[:] = 0
        for line in range(factor):
            row = frame[top + y * factor + line, left:]
            for x in range(len(sums)):
                sums[x] += np.float32(row[x])
        out = small[height - 1 - y if flip_y else y]
        if factor == 4:  # the usual case, spelt out so that it is vectorised
            for x in range(width):
                out[x] = (sums[4 * x] + sums[4 * x + 1] + sums[4 * x + 2] + sums[4 * x + 3]) * share - black
        else:
            out[:] = -black
            for column in range(factor):
                for x in range(width):
                    out[x] += sums[x * factor + column] * share
        for x in range(width // 2 if flip_x else 0):
            out[x], out[width - 1 - x] = out[width - 1 - x], out[x]


@compiled()
def _estimate_gain(pixels: np.ndarray, background: np.ndarray) -> float:
    """The lamp's flicker, as the median ratio to the background. Cells cover too few pixels to move it."""
    ratios, count = np.empty(GAIN_PIXELS, np.float32), 0
    for draw in range(GAIN_PIXELS):
        at = draw * 104729 % len(pixels)
        if background[at] > 0:
            ratios[count] = pixels[at] / background[at]
            count += 1
    low, high = np.float32(0), np.float32(MOST_GAIN)
    for _ in range(22):  # the median by bisection, which compiles and runs faster than numpy's
        middle, below = (low + high) / np.float32(2), 0
        for at in range(count):
            below += ratios[at] < middle
        low, high = (middle, high) if 2 * below < count else (low, middle)
    return high.item() if 2 * count > GAIN_PIXELS and high * MOST_GAIN > 1 else 1.0


@compiled()
def _add_boxes(energy: np.ndarray, frame: int, boxes: np.ndarray, count: int) -> int:
    """An XY cut: runs of columns above the threshold, and within each the runs of such rows."""
    rows, columns = np.empty(len(energy), np.float32), np.zeros(energy.shape[1], np.float32)
    for row in energy:
        for x in range(len(row)):
            columns[x] += row[x] if row[x] > TILE_THRESHOLD else np.float32(0)
    left, right = _find_next_run(columns, 0)
    while left < right:
        rows[:] = 0
        for y in range(len(rows)):
            for x in range(left, right):
                rows[y] += energy[y, x] if energy[y, x] > TILE_THRESHOLD else np.float32(0)
        top, bottom = _find_next_run(rows, 0)
        while top < bottom:
            total = sum(rows[top:bottom])
            if total > LEAST_ENERGY:
                # A halo's last glow would only enlarge the window, and so the network's work.
                faint = FRINGE_SHARE * total
                boxes[count, 0] = frame
                boxes[count, 1] = (top + (rows[top] < faint)) * TILE_PX
                boxes[count, 2] = (left + (columns[left] < faint)) * TILE_PX
                boxes[count, 3] = (bottom - (rows[bottom - 1] < faint)) * TILE_PX
                boxes[count, 4] = (right - (columns[right - 1] < faint)) * TILE_PX
                count += 1
            top, bottom = _find_next_run(rows, bottom)
        left, right = _find_next_run(columns, right)
    return count


@compiled()
def _find_next_run(values: np.ndarray, start: int) -> tuple[int, int]:
    while start < len(values) and values[start] == 0:
        start += 1
    stop = start
    for at in range(start, len(values)):
        if at - stop > GAP_TILES:
            break
        if values[at] > 0:
            stop = at + 1
    return start, stop
