"""Tracking by detection: an alpha-beta filter for each cell, with gated, greedy nearest-neighbour assignment.

The velocity profile is estimated from the recording, so no speed need be given.
"""

import numpy as np

from zoo.compiled import compiled, inner_loop

SPEED_BINS = 24
LONGEST_GAP = 25
"""Frames in which a cell may be hidden by another."""
SPURT = 6
"""How many times faster a cell may suddenly go, as into a funnel or out of a constriction."""
STILL_UM = 0.15
QUEUE_BONUS = 3
TRIAL_DETECTIONS = 5000
# A detection has the first six columns, and a track all. TIME is x as a transit time, and RATE its velocity.
TIME, X, Y, SIZE, STEP, FRAME, RATE, AGE, ID = range(9)
# The gate: in x and y a radius, plus these shares of the travel; and the largest ratio of two radii.
GATE_X, GATE_Y, GATE_SIZE = 0.15, 0.3, 3
# The scales of the innovations: in x, plus shares of the travel, of which the second fades with the track's
# age; in y, plus so much a frame; and in the logarithm of the radius.
X_SD_UM, TRAVEL_SD, NEW_TRAVEL_SD = 0.4, 0.03, 0.2
Y_SD_UM, Y_DRIFT_UM = 0.5, 0.1
LOG_SIZE_SD = 0.04
MERGED_SIZE, MERGED_TRUST = 1.12, 0.15
"""A detection so much larger than its track is likely two cells, and has this weight in the update."""


def find_flow_direction(frame: np.ndarray, x_um: np.ndarray, y_um: np.ndarray, radius_um: np.ndarray) -> int:
    """1 if x grows with time, else -1: the direction in which tracking links more steps."""
    frame, x_um, y_um, radius_um = (values[:TRIAL_DETECTIONS] for values in (frame, x_um, y_um, radius_um))

    def count_advances(way: int) -> int:
        ids = link_tracks(frame, way * x_um, y_um, radius_um)
        order = np.argsort(ids, kind="stable")
        is_next = (np.diff(ids[order]) == 0) & (np.diff(frame[order]) == 1)
        return int(np.count_nonzero(is_next & (way * np.diff(x_um[order]) > STILL_UM)))

    # For one step, a cell that follows another may seem to go back. Whole tracks form only the right way.
    return max((1, -1), key=count_advances)


def link_tracks(frame: np.ndarray, x_um: np.ndarray, y_um: np.ndarray, radius_um: np.ndarray) -> np.ndarray:
    """Each detection's track, from 1. Detections are sorted by frame and x, which grows with time."""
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
    # x is mapped to the median transit time, in which each cell's velocity is constant.
    time = np.interp(x_um, grid, np.cumsum(np.gradient(grid) / speeds))
    detections = np.column_stack([time, x_um, y_um, radius_um, np.interp(x_um, grid, speeds), frame])
    ids, tracks = np.zeros(len(frame), np.int64), np.zeros((len(frame), ID + 1))
    _link_frames(detections, time.max(), ids, tracks)
    return ids


def _find_displacements(
    frame: np.ndarray, x_um: np.ndarray, y_um: np.ndarray, radius_um: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The midpoint and length of the step from each detection to its nearest neighbour in the next frame."""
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
def _link_frames(detections: np.ndarray, last_time: float, ids: np.ndarray, tracks: np.ndarray) -> None:
    """Fills ``ids``. The first ``live`` rows of ``tracks`` hold the cells that are still in the picture."""
    live = count = start = 0
    while start < len(detections):
        stop, now = start, detections[start, FRAME]
        while stop < len(detections) and detections[stop, FRAME] == now:
            stop += 1
        live = _retire_tracks(tracks, live, now, last_time)
        _assign_greedily(tracks[:live], detections[start:stop], ids[start:stop])
        for at in range(start, stop):
            if not ids[at]:
                count += 1
                for column in range(RATE):
                    tracks[live, column] = detections[at, column]
                tracks[live, RATE], tracks[live, AGE], tracks[live, ID] = 1, 1, count
                ids[at], live = count, live + 1
        start = stop


@inner_loop()
def _retire_tracks(tracks: np.ndarray, live: int, now: float, last_time: float) -> int:
    """Drops those that have left the picture or are long lost. Returns how many remain."""
    for at in range(live - 1, -1, -1):
        gap = now - tracks[at, FRAME]
        has_left = gap > 1 and tracks[at, TIME] + (gap - 1) * tracks[at, RATE] > last_time
        if has_left or gap > min(LONGEST_GAP, 3 + 3 * tracks[at, AGE]):
            live -= 1
            for column in range(ID + 1):
                tracks[at, column] = tracks[live, column]
    return live


@inner_loop()
def _assign_greedily(tracks: np.ndarray, detections: np.ndarray, ids: np.ndarray) -> None:
    costs = np.empty((len(tracks), len(detections)))
    for old in range(len(tracks)):
        for new in range(len(detections)):
            costs[old, new] = _match_cost(tracks[old], detections[new])
    matches = np.full(len(tracks), -1)
    while len(tracks):
        old, new = divmod(int(costs.argmin()), len(detections))
        if costs[old, new] == np.inf:
            break
        costs[old, :], costs[:, new], matches[old] = np.inf, np.inf, new
    _keep_order(tracks, detections, matches)
    for old, new in enumerate(matches):
        if new >= 0:
            ids[new] = tracks[old, ID]
            _update_track(tracks[old], detections[new])


@inner_loop()
def _keep_order(tracks: np.ndarray, detections: np.ndarray, matches: np.ndarray) -> None:
    """Two cells in single file have not passed each other, unless the speeds of both foretold it."""
    for one, other in np.ndindex(len(tracks), len(tracks)):
        if min(matches[one], matches[other]) < 0:
            continue
        behind, ahead = tracks[one], tracks[other]
        first, second = detections[matches[one]], detections[matches[other]]
        has_passed = behind[FRAME] == ahead[FRAME] and behind[X] < ahead[X] and first[X] > second[X]
        offset = max(abs(behind[Y] - ahead[Y]), abs(first[Y] - second[Y]))
        is_foreseen = _is_on_course(behind, first) and _is_on_course(ahead, second)
        if has_passed and offset < min(first[SIZE], second[SIZE]) and not is_foreseen:
            matches[one], matches[other] = matches[other], matches[one]


@inner_loop()
def _match_cost(track: np.ndarray, new: np.ndarray) -> float:
    """The inverse likelihood under Student's t with three degrees of freedom; infinite outside the gate."""
    gap, speed, size = new[FRAME] - track[FRAME], new[STEP], max(new[SIZE], track[SIZE])
    step, drift = new[X] - track[X], new[Y] - track[Y]
    is_erratic = gap <= 2 and -size / 2 < step < gap * SPURT * max(track[STEP], speed, size)
    is_other = abs(drift) > size + GATE_Y * abs(step) or size > GATE_SIZE * min(new[SIZE], track[SIZE])
    if is_other or not (_is_on_course(track, new) or is_erratic):
        return np.inf
    x_sd, y_sd = X_SD_UM + gap * speed * (TRAVEL_SD + NEW_TRAVEL_SD / track[AGE]), Y_SD_UM + Y_DRIFT_UM * gap
    cost = x_sd * gap
    innovation, growth = _find_innovation(track, new), np.log(new[SIZE] / track[SIZE])
    for score in (innovation / x_sd, drift / y_sd, growth / LOG_SIZE_SD):
        cost *= (1 + score**2 / 3) ** 2
    return cost


@inner_loop()
def _find_innovation(track: np.ndarray, new: np.ndarray) -> float:
    """How far ahead of its predicted place the cell is, in micrometres."""
    return (new[TIME] - track[TIME] - (new[FRAME] - track[FRAME]) * track[RATE]) * new[STEP]


@inner_loop()
def _is_on_course(track: np.ndarray, new: np.ndarray) -> bool:
    travel = (new[FRAME] - track[FRAME]) * new[STEP]
    return abs(_find_innovation(track, new)) < max(new[SIZE], track[SIZE]) + GATE_X * travel


@inner_loop()
def _update_track(track: np.ndarray, new: np.ndarray) -> None:
    """The alpha-beta update, with gains that fall as the track ages."""
    gap = new[FRAME] - track[FRAME]
    trust = MERGED_TRUST if track[AGE] > 2 and new[SIZE] > MERGED_SIZE * track[SIZE] else 1.0
    gain = trust * max(1 / (track[AGE] + 0.3), 0.2)
    expected = track[TIME] + gap * track[RATE]
    track[RATE] += gain * (new[TIME] - expected) / gap
    track[TIME] = expected + max(trust, 0.3) * (new[TIME] - expected)
    track[Y] += max(gain, 0.5 * trust) * (new[Y] - track[Y])
    track[SIZE] += 0.6 * gain * (new[SIZE] - track[SIZE])
    track[STEP] = (new[X] - track[X]) / gap
    track[X], track[FRAME], track[AGE] = new[X], new[FRAME], track[AGE] + 1
