"""The rows of events.csv: fitted cells in physical units, and the peaks that no fit explains."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from zoo.assays.scatter.baseline import Noise
from zoo.assays.scatter.bursts import SURE_SD
from zoo.assays.scatter.chunks import Chunk, find_saturated
from zoo.assays.scatter.coincidence import ACROSS_ERROR, LARGE_ANGLE, OVERLAPS, PACE_ERROR
from zoo.assays.scatter.columns import (
    CLIPPED,
    FEWEST_TOO_FAST,
    INCOMPLETE,
    IRREGULAR,
    OPPOSITE,
    OUTSIDE,
    OVERLAPPING,
    TOO_FAST,
    TOO_FAST_SHARE,
    UNCERTAIN,
    WRONG_FLOW,
)
from zoo.assays.scatter.device import Device
from zoo.assays.scatter.waveform import ACROSS, BLUR, HEIGHT, PACE, SHARPEST, START

LARGEST_X_ERROR = 0.02
"""As a share of the channel's width."""
SPEED_ALLOWANCE = 0.005


@dataclass(frozen=True)
class FittedChunk:
    """A chunk less its baseline, with the cells that were fitted in it."""

    chunk: Chunk
    rate_hz: float
    forward: np.ndarray
    sign: int
    box: int
    noise: Noise
    cells: np.ndarray

    def seconds(self, places: np.ndarray) -> np.ndarray:
        return (self.chunk.start + places + 0.5 - 0.5 / self.chunk.pool) / self.rate_hz

    def edges(self, mask: np.ndarray) -> np.ndarray:
        start, pace, across = self.cells[:, [START, PACE, ACROSS]].T[..., None]
        return start + pace * (mask[0] + mask[1] * across)

    def has_edge(self, start: float, stop: float) -> bool:
        """A swell that the baseline did not follow has none."""
        box, reach = self.box, 2 * self.box
        totals = np.cumsum(self.forward[int(start) : int(stop)], dtype=float)
        means = (totals[box:] - totals[:-box]) / box
        steepest = np.abs(means[reach:] - means[:-reach]).max(initial=0)
        return bool(steepest > max(SURE_SD * self.noise.box, 0.3 * means.max(initial=0)))

    def faults(self, starts: np.ndarray, stops: np.ndarray) -> list[tuple[np.ndarray, str]]:
        def count(places: np.ndarray) -> np.ndarray:
            return np.searchsorted(places, stops + 1) - np.searchsorted(places, starts - 1)

        return [(count(self.chunk.missing) > 0, INCOMPLETE), (count(self._clipped) > 1, CLIPPED)]

    @cached_property
    def _clipped(self) -> np.ndarray:
        is_inverted = self.cells[:, LARGE_ANGLE].sum() < 0
        signs = [self.sign, -self.sign if is_inverted else self.sign]
        places = list(map(find_saturated, self.chunk.unpooled, signs))
        return np.sort(np.concatenate(places)) // self.chunk.pool


def judge_events(events: pl.DataFrame, device: Device) -> pl.DataFrame:
    """A recording's events in order of time, with the verdicts that take all of them."""
    reason, second = pl.col("reason"), pl.col("large_angle_scatter")
    events = events.fill_nan(None).sort("time_s").with_columns(reason.replace("", None))
    # Doublet discrimination: two cells abreast fit as one, with edges too wide for channel and optics.
    fitting_um = 0.8 * device.settings.channel_height_um
    usual_um = np.median(np.append(events["edge_um"].drop_nulls(), [fitting_um / 2] * 2))  # even among few
    is_doublet = reason.is_null() & (pl.col("edge_um") > max(fitting_um, 1.7 * usual_um)).fill_null(False)
    events = events.with_columns(
        overlapped=pl.col("overlapped") | is_doublet,
        reason=pl.when(is_doublet).then(pl.lit(OVERLAPPING)).otherwise(reason),
        # The second detector's amplifier may invert on its own.
        large_angle_scatter=pl.when(second.median() < 0).then(-second).otherwise(second),
    )
    # Where many cells outrun the stated flow, the y of the others is wrong too.
    too_fast = (events["reason"] == TOO_FAST).sum()
    if too_fast >= FEWEST_TOO_FAST and too_fast > TOO_FAST_SHARE * events.height:
        events = events.with_columns(reason.fill_null(WRONG_FLOW), y_um=pl.lit(None, pl.Float64))
    return events.with_columns(kept=reason.is_null())


def find_opposites(fitted: FittedChunk, dips: np.ndarray, troughs: np.ndarray, slits: int) -> pl.DataFrame:
    """A row for each cell that moves the signal against the file's polarity.

    Args:
        fitted: Where they lie.
        dips: The peaks of the inverted signal.
        troughs: Their bursts.
        slits: A cell has a dip for each.
    """
    dips, times = dips[dips[:, 2] > SURE_SD], []
    firsts, stops = np.searchsorted(dips[:, 0], troughs.T)
    for first, stop in zip(firsts[stops - firsts >= slits], stops[stops - firsts >= slits], strict=True):
        start, end = dips[first, 0].clip(min=0), dips[stop - 1, 1]
        signal = fitted.forward[int(start) : int(end)]
        if -signal.min() > 2 * signal.max():  # or it is an amplifier's undershoot between a cell's peaks
            times.append(fitted.seconds(np.array([start, end])))
    starts, ends = np.reshape(times, (-1, 2)).T
    rows = pl.DataFrame({"time_s": starts, "duration_s": ends - starts})
    return rows.with_columns(overlapped=False, reason=pl.lit(OPPOSITE))


def make_preview(fitted: FittedChunk, mask: np.ndarray) -> dict[str, np.ndarray]:
    """For the report: the samples around a typical lone cell. Empty if there is none."""
    lone = np.flatnonzero(fitted.cells[:, OVERLAPS] == 0)
    if not len(lone):
        return {}
    chosen = lone[np.argsort(fitted.cells[lone, HEIGHT])[len(lone) // 2]]
    edges = fitted.edges(mask)[chosen]

    def around(reach: float) -> np.ndarray:
        return np.arange(max(0, int(edges[0] - reach)), min(len(fitted.forward), int(edges[-1] + reach)))

    near, far = around(0.25 * np.ptp(edges)), around(40 * np.ptp(edges))
    raw = fitted.chunk.signals[0][far].astype(float) + fitted.chunk.offset
    return {
        "edges_s": fitted.seconds(edges),
        "event": np.array([fitted.seconds(near), fitted.forward[near]]),
        "raw": np.array([fitted.seconds(far), raw]),
        "baseline": raw - fitted.sign * fitted.forward[far],
    }


def list_cells(fitted: FittedChunk, device: Device) -> pl.DataFrame:
    cells, width = fitted.cells, device.settings.channel_width_um
    starts, stops = fitted.edges(device.mask)[:, [0, -1]].T
    x, x_error = width * cells[:, ACROSS], width * cells[:, ACROSS_ERROR]
    speed = 1e-6 * fitted.rate_hz / cells[:, PACE]
    is_fast = speed > _speed_limits(cells, device)
    is_outside = (x <= 0) | (x >= width)
    faults = [
        *fitted.faults(starts, stops),
        (x_error > LARGEST_X_ERROR * width, UNCERTAIN),
        (is_outside, OUTSIDE),
        (is_fast, TOO_FAST),
    ]
    has_second = len(fitted.chunk.signals) > 1
    columns = {
        "time_s": fitted.seconds(starts),
        "forward_scatter": cells[:, HEIGHT],
        "large_angle_scatter": np.where(has_second, cells[:, LARGE_ANGLE], np.nan),
        "x_um": x,
        "y_um": np.where(is_fast | is_outside, np.nan, device.height_um(x, speed)),
        "velocity_m_s": speed,
        "duration_s": (stops - starts) / fitted.rate_hz,
        "edge_um": np.where(x_error > 0, 2 * cells[:, BLUR] / cells[:, PACE], np.nan),
        "x_error_um": np.where(x_error > 0, x_error, np.nan),
        "overlapped": cells[:, OVERLAPS] > 0,
    }
    return pl.DataFrame(columns).with_columns(_select_reason(faults, ""))


def _speed_limits(cells: np.ndarray, device: Device) -> np.ndarray:
    """The greatest speed that each cell could show within three standard errors, as at mid-height."""
    # An edge that is over within one sample may lie anywhere between two.
    rounding_um = np.sqrt(1 / 12) * (2 - cells[:, BLUR] / SHARPEST).clip(0, 1) / cells[:, PACE]
    lever, taper = device.mask.std(axis=1) * np.sqrt(device.mask.shape[1])
    doubt = 3 * np.hypot(cells[:, ACROSS_ERROR], rounding_um / taper)
    across = cells[:, ACROSS] + np.clip(0.5 - cells[:, ACROSS], -doubt, doubt)
    allowance = SPEED_ALLOWANCE + 3 * np.hypot(cells[:, PACE_ERROR] / cells[:, PACE], rounding_um / lever)
    return device.mid_height_speed(across * device.settings.channel_width_um) * (1 + allowance)


def list_unexplained(
    fitted: FittedChunk, peaks: np.ndarray, bursts: np.ndarray, mask: np.ndarray
) -> pl.DataFrame:
    """A row for each run of peaks, within a burst, that lie under no fitted cell."""
    peaks = peaks[peaks[:, 2] > SURE_SD]
    middles, blurs = peaks[:, :2].mean(axis=1), fitted.cells[:, BLUR]
    firsts, lasts = fitted.edges(mask)[:, [0, -1]].T
    firsts, lasts = np.sort(firsts - 2 * blurs), np.sort(lasts + 2 * blurs)
    begun = np.searchsorted(firsts, middles)
    is_left = begun == np.searchsorted(lasts, middles)
    lowest = np.maximum(peaks[:, 0] - 2 * fitted.box, np.append(0, lasts)[begun])
    highest = np.minimum(peaks[:, 1] + 2 * fitted.box, np.append(firsts, np.inf)[begun])
    is_left[is_left] = list(map(fitted.has_edge, lowest[is_left], highest[is_left]))
    runs = (np.searchsorted(bursts[:, 0], middles) + begun)[is_left]
    heads = np.flatnonzero(np.diff(runs, prepend=-1))
    starts = peaks[is_left, 0][heads].clip(min=0)
    stops = np.maximum.reduceat(peaks[is_left, 1], heads)
    signals = [fitted.forward[int(start) : int(stop) + 1] for start, stop in zip(starts, stops, strict=True)]
    rises = np.array([_count_rises(signal) for signal in signals], int)
    slits = mask.shape[1] // 2
    is_cut = (starts <= 1) | (stops >= len(fitted.forward) - 1)
    heights = np.array([signal.max() for signal in signals], float)
    is_stacked = np.array([_is_stacked(signal) for signal in signals], bool)
    faults = [
        *fitted.faults(starts, stops),
        (is_cut, INCOMPLETE),
        ((rises > slits) | is_stacked, OVERLAPPING),
        (rises < slits, INCOMPLETE),
    ]
    reasons = _select_reason(faults, IRREGULAR)
    times = {"time_s": fitted.seconds(starts), "duration_s": (stops - starts) / fitted.rate_hz}
    return pl.DataFrame(times).with_columns(
        reasons, forward_scatter=heights, overlapped=reasons == OVERLAPPING
    )


def _count_rises(signal: np.ndarray) -> int:
    """How often the signal climbs from under a fifth of its top to over a third: a Schmitt trigger."""
    level = signal / signal.max()
    is_high = level[(level < 0.2) | (level > 0.35)] > 0.35
    return int(np.count_nonzero(np.diff(is_high.astype(int), prepend=0) > 0))


def _is_stacked(signal: np.ndarray) -> bool:
    """Whether it dwells between its foot and its top, as where one cell's peak stands on another's."""
    level = signal / signal.max()
    return len(signal) > 20 and bool(np.mean((level > 0.25) & (level < 0.65)) > 0.3)


def _select_reason(faults: list[tuple[np.ndarray, str]], otherwise: str) -> pl.Series:
    reasons = np.select([applies for applies, _ in faults], [reason for _, reason in faults], otherwise)
    return pl.Series("reason", reasons.tolist(), pl.String)
