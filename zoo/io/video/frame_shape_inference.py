"""A film's shape from its bare pixels: their autocovariance peaks at lags of a row and of a frame."""

import cv2
import numpy as np

Shape = tuple[int, int]
COLUMN_PERIOD = 16  # the sensor's converters leave stripes, which a step of this size cancels
WIDTHS, HEIGHTS = np.arange(2 * COLUMN_PERIOD, 2049), np.arange(8, 2049)
STANDARD_ERRORS = 10  # noise alone reaches 4
LEAST_RETURN = 0.06  # of the steps' variance; a flickering lamp alone reaches half of this
LIKELY_WIDTH, WIDTH_WEIGHT = 0.4, 0.4  # of the best row peak; of a row peak beside the frame's
FIRST_MULTIPLE = 1.5  # of the shortest lag; longer ones are its multiples
DIVISOR_RETURN, RIVAL_SCORE, TIED_SCORE = 0.55, 0.88, 0.975  # of the best


def infer_frame_shapes(pixels: np.ndarray) -> list[Shape]:
    """The best first. Empty if the picture is too plain or too short to tell."""
    covariance = _autocovariance(pixels)
    if len(covariance) < (HEIGHTS[0] + 2) * WIDTHS[0]:
        return []
    rows = _peak(covariance, WIDTHS, COLUMN_PERIOD)
    if rows.max() <= STANDARD_ERRORS * 2 * (covariance[0] - covariance[1]) / np.sqrt(len(pixels)):
        return []
    # The channel's own pattern stands out too, as do multiples of the width, but those are less alike.
    is_likely = rows > LIKELY_WIDTH * rows.max()
    row = int(WIDTHS[is_likely][(covariance[WIDTHS] + rows)[is_likely].argmax()])
    is_likely &= FIRST_MULTIPLE * row > WIDTHS
    widths, rows = WIDTHS[is_likely], rows[is_likely]
    frames = HEIGHTS[:, None] * widths
    # The covariance of the steps from row to row, which flicker and shading hardly touch.
    returns = np.mean([_peak(covariance, frames + shift, row) for shift in (-1, 0, 1)], axis=0)
    returns[frames + row + 1 >= len(covariance)] = 0
    if returns.max() <= LEAST_RETURN * 2 * (covariance[0] - covariance[row]):  # any height may be true
        order = np.argsort(-_peak(covariance, HEIGHTS * row, row) * (HEIGHTS * row + row < len(covariance)))
        return [(height, width) for height in HEIGHTS[order].tolist() for width in (row, row - 1, row + 1)]
    scores = returns / returns.max() + WIDTH_WEIGHT * rows / rows.max()
    # Several frames come back as well as one. Half of one does not, even in a symmetric channel.
    best = np.unravel_index(scores.argmax(), scores.shape)
    is_part = (HEIGHTS[best[0]] % HEIGHTS == 0) & (returns[:, best[1]] > DIVISOR_RETURN * returns[best])
    shortest = min(frames[scores > RIVAL_SCORE * scores.max()].min(), frames[is_part, best[1]].min())
    scores[frames > FIRST_MULTIPLE * shortest] = 0
    scores[scores < scores.max(axis=0)] = 0  # one height for each width
    good = np.argwhere(scores > TIED_SCORE * scores.max()).tolist()
    return [(int(HEIGHTS[row]), int(widths[at])) for row, at in sorted(good, key=lambda at: -scores[*at])]


def _autocovariance(pixels: np.ndarray) -> np.ndarray:
    """OpenCV's transform takes half the time of NumPy's."""
    count, lags = len(pixels), len(pixels) * 2 // 3
    padded = np.zeros((1, cv2.getOptimalDFTSize(count + lags)), np.float32)
    padded[0, :count] = pixels - np.float32(pixels.mean())
    spectrum = cv2.dft(padded)
    power = cv2.mulSpectrums(spectrum, spectrum, 0, conjB=True)
    return cv2.idft(power, flags=cv2.DFT_SCALE)[0, :lags] / (count - np.arange(lags))


def _peak(covariance: np.ndarray, lags: np.ndarray, step: int | np.ndarray) -> np.ndarray:
    before, at, after = (covariance.take(lags + side * step, mode="clip") for side in (-1, 0, 1))
    return 2 * at - before - after
