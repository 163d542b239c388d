"""A film's shape from its bare pixels: each is like the one a row later, and the one a frame later."""

import numpy as np

Shape = tuple[int, int]
COLUMN_PERIOD = 16  # the sensor's converters leave stripes, which a step of this size cancels
LARGEST_SIDE = 2048
FEWEST_ROWS = 8
LEAST_RETURN = 0.1  # of the variance; noise alone has no period


class Likeness:
    def __init__(self, pixels: np.ndarray) -> None:
        self._pixels = values = pixels.astype(np.float32)
        values -= values.mean()
        length = 1 << int(np.ceil(np.log2(len(values) * 1.7)))
        power = np.abs(np.fft.rfft(values, length)) ** 2
        lags = min(len(values) * 2 // 3, length - len(values))
        self._covariance = np.fft.irfft(power)[:lags] / (len(values) - np.arange(lags))

    def best_shape(self) -> Shape | None:
        """None if the picture is too plain or too short to tell."""
        if (frame := self._period()) is None:
            return None
        widths = np.arange(2 * COLUMN_PERIOD, min(LARGEST_SIDE, frame // FEWEST_ROWS) + 1)
        widths = widths[frame % widths == 0]
        peaks = self._row_peak(widths)
        if not len(widths) or peaks.max() <= 0:
            return None
        width = int(widths[np.argmax(peaks > 0.7 * peaks.max())])  # its multiples stand out too
        return frame // width, width

    def allows(self, given: Shape, best: Shape) -> bool:
        """Whether ``given`` is not clearly worse."""
        frame, best_frame = given[0] * given[1], best[0] * best[1]
        if given == best or frame >= len(self._covariance):
            return given[1] == best[1]
        peak, best_peak = self._row_peak(np.array([given[1], best[1]]))
        leeway = 0.95 if frame > best_frame and frame % best_frame == 0 else 1.03
        rows_agree = peak > 0.7 * best_peak and given[1] < 1.5 * best[1]
        return bool(rows_agree and self._change(frame) < leeway * self._change(best_frame))

    def _period(self) -> int | None:
        """The first lag at which the picture comes back as well as it ever does."""
        usual = np.median(self._covariance)
        start = max(int(np.argmax(self._covariance < usual)), 2 * COLUMN_PERIOD * FEWEST_ROWS)
        excess = self._covariance[start:] - usual
        if not len(excess) or excess.max() <= LEAST_RETURN * (self._covariance[0] - usual):
            return None
        first = int(np.argmax(excess > 0.9 * excess.max()))
        top = start + first + int(np.argmax(excess[first : first + max(LARGEST_SIDE, first // 4)]))
        # Moving cells pull the covariance's peak aside more than they do the absolute change.
        return min(range(top - 2, top + 3), key=self._change)

    def _row_peak(self, widths: np.ndarray) -> np.ndarray:
        before, at, after = (
            self._covariance.take(widths + step * COLUMN_PERIOD, mode="clip") for step in (-1, 0, 1)
        )
        return 2 * at - before - after

    def _change(self, lag: int) -> float:
        return float(np.abs(self._pixels[lag:] - self._pixels[:-lag]).mean())
