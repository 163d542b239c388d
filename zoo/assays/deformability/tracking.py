"""Which views are of one cell. The flow is learnt from the recording, so no speed need be given."""

import numpy as np

from zoo.compiled import compiled

SPEED_BINS = 24
LONGEST_GAP = 25
"""Frames in which a cell may be hidden by another."""
SPURT = 6
"""How many times faster a cell may suddenly go, as into a funnel or out of a constriction."""
STILL_UM = 0.15
QUEUE_BONUS = 3
TRIAL_DETECTIONS = 5000
TIME, X, Y, SIZE, RATE, STEP, AGE, FRAME, ID = range(9)


def find_flow_direction(frame: np.ndarray, x_um: np.ndarray, y_um: np.ndarray, radius_um: np.ndarray) -> int:
    """1 if x grows with time, else -1."""
    frame, x_um, y_um, radius_um = (values[:TRIAL_DETECTIONS] for values in (frame, x_um, y_um, radius_um))

    def count_advances(way: int) -> int:
        ids = link_detections(frame, way * x_um, y_um, radius_um)
        order = np.argsort(ids, kind="stable")
        is_next = (np.diff(ids[order]) == 0) & (np.diff(frame[order]) == 1)
        return int(np.count_nonzero(is_next & (way * np.diff(x_um[order]) > STILL_UM)))

    # For one step, a cell that follows another may seem to go back. Whole tracks form only the right way.
    return max((1, -1), key=count_advances)


def link_detections(
    frame: np.ndarray, x_um: np.ndarray, y_um: np.ndarray, radius_um: np.ndarray
) -> np.ndarray:
    """A cell's number, from 1, for each view. Views are sorted by frame and place; x grows with time."""
    places, steps = _find_displacements(frame, x_um, y_um, radius_um)
    if not len(frame):
        return np.empty(0, np.int64)
    grid = np.linspace(x_um.min(), x_um.max() + 1, 8 * SPEED_BINS)
    speeds = np.full(len(grid), np.median(radius_um))
    if len(steps):
        bins = ((places - grid[0]) / np.ptp(grid) * SPEED_BINS).astype(int)
        middles, typical = (
            [np.median(values[bins == at]) for at in np.unique(bins)] for values in (places, steps)
        )
        speeds = np.interp(grid, middles, typical)
    # In the time that a typical cell takes to get there, every cell moves evenly.
    times = np.cumsum(np.gradient(grid) / speeds)
    ids, tracks = np.zeros(len(frame), np.int64), np.zeros((len(frame), ID + 1))
    time, speed = np.interp(x_um, grid, times), np.interp(x_um, grid, speeds)
    _link_frames(frame, time, x_um, y_um, radius_um, speed, time.max(), ids, tracks)
    return ids


def _find_displacements(
    frame: np.ndarray, x_um: np.ndarray, y_um: np.ndarray, radius_um: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The middle and length of the step from each view to the most similar one in the next frame."""
    first, stop = np.searchsorted(frame, frame + 1), np.searchsorted(frame, frame + 2)
    own_first = np.searchsorted(frame, frame)
    company, place_in_frame = first - own_first, np.arange(len(frame)) - own_first
    steps, least = np.zeros(len(frame)), np.full(len(frame), np.inf)
    for offset in range((stop - first).max(initial=0)):
        other = np.minimum(first + offset, len(frame) - 1)
        step, sizes = x_um[other] - x_um, np.log(radius_um[other] / radius_um)
        cost = np.abs(y_um[other] - y_um) / 0.4 + np.abs(sizes) / 0.02 + np.abs(step) / radius_um
        # Of cells that look alike, the one that holds the same place in the queue.
        cost -= QUEUE_BONUS * ((stop - first == company) & (offset == place_in_frame))
        is_better = (step > -STILL_UM) & (first + offset < stop) & (cost < least)
        steps[is_better], least[is_better] = step[is_better], cost[is_better]
    moves = np.abs(steps) > STILL_UM
    return (x_um + steps / 2)[moves], steps[moves]


@compiled()
def _link_frames(
    frame: np.ndarray,
    time: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    radius: np.ndarray,
    speed: np.ndarray,
    last_time: float,
    ids: np.ndarray,
    tracks: np.ndarray,
) -> None:
    """Fills ``ids``. The first rows of ``tracks`` hold the cells that are still in the picture."""
    live = count = start = 0
    while start < len(frame):
        stop, now = start, frame[start]
        while stop < len(frame) and frame[stop] == now:
            stop += 1
        for at in range(live - 1, -1, -1):
            gap = now - tracks[at, FRAME]
            has_left = gap > 1 and tracks[at, TIME] + (gap - 1) * tracks[at, RATE] > last_time
            if has_left or gap > min(LONGEST_GAP, 3 + 3 * tracks[at, AGE]):
                live -= 1
                for field in range(ID + 1):
                    tracks[at, field] = tracks[live, field]
        costs = np.empty((live, stop - start))
        for at in range(live):
            for found in range(start, stop):
                costs[at, found - start] = _match_cost(
                    tracks[at], now, time[found], x[found], y[found], radius[found], speed[found]
                )
        while live:  # the surest pair first
            at, column = _find_cheapest(costs)
            if costs[at, column] == np.inf:
                break
            costs[at, :], costs[:, column], found = np.inf, np.inf, start + column
            _update_track(tracks[at], now, time[found], x[found], y[found], radius[found])
            ids[found] = tracks[at, ID]
        for found in range(start, stop):
            if not ids[found]:
                count += 1
                track = tracks[live]
                track[TIME], track[X], track[Y], track[SIZE] = time[found], x[found], y[found], radius[found]
                track[RATE], track[STEP], track[AGE], track[FRAME], track[ID] = 1, speed[found], 1, now, count
                ids[found], live = count, live + 1
        start = stop


@compiled()
def _find_cheapest(costs: np.ndarray) -> tuple[int, int]:
    """Numba's argmin would import SciPy."""
    best = (0, 0)
    for place in np.ndindex(costs.shape):
        if costs[place] < costs[best]:
            best = place
    return best


@compiled()
def _match_cost(
    track: np.ndarray, now: int, time: float, x: float, y: float, radius: float, speed: float
) -> float:
    """One over a likelihood with long tails: a poor match is taken only if there is no better one."""
    gap, step, size = now - track[FRAME], x - track[X], max(radius, track[SIZE])
    innovation = (time - track[TIME] - gap * track[RATE]) * speed
    is_on_course = abs(innovation) < size + 0.15 * gap * speed
    is_erratic = gap <= 2 and -size / 2 < step < gap * SPURT * max(track[STEP], speed, size)
    if (
        not (is_on_course or is_erratic)
        or abs(y - track[Y]) > size + 0.3 * abs(step)
        or size > 3 * min(radius, track[SIZE])
    ):
        return np.inf
    spread = 0.4 + gap * speed * (0.03 + 0.2 / track[AGE])
    errors = (innovation / spread, (y - track[Y]) / (0.5 + 0.1 * gap), np.log(radius / track[SIZE]) / 0.04)
    odds = spread * gap
    for error in errors:
        odds *= (1 + error**2 / 3) ** 2
    return odds


@compiled()
def _update_track(track: np.ndarray, now: int, time: float, x: float, y: float, radius: float) -> None:
    gap = now - track[FRAME]
    # Two cells taken for one say little of either.
    trust = 0.15 if track[AGE] > 2 and radius > 1.12 * track[SIZE] else 1.0
    weight = trust * max(1 / (track[AGE] + 0.3), 0.2)
    expected = track[TIME] + gap * track[RATE]
    track[RATE] += weight * (time - expected) / gap
    track[TIME] = expected + max(trust, 0.3) * (time - expected)
    track[Y] += max(weight, 0.5 * trust) * (y - track[Y])
    track[SIZE] += 0.6 * weight * (radius - track[SIZE])
    track[STEP] = (x - track[X]) / gap
    track[X], track[FRAME], track[AGE] = x, now, track[AGE] + 1
