"""Quality-guided phase unwrapping along a minimum spanning tree, so that a bad pixel spoils only itself."""

import numpy as np

from zoo.compiled import compiled

TURN = 2 * np.pi
_BUCKETS = 64


def unwrap(wrapped: np.ndarray, amplitude: np.ndarray | None = None) -> np.ndarray:
    """Adds a multiple of 2 pi to each pixel. ``amplitude`` is about 1, and less where the phase is unsure."""
    phase, quality = (
        np.nan_to_num(plane.astype(np.float32).ravel(), copy=False)
        for plane in (wrapped, np.ones_like(wrapped) if amplitude is None else amplitude)
    )
    # The loop is handed its arrays, since making them there would take seconds longer to compile.
    cost, heads = np.full(phase.size, _BUCKETS, np.int8), np.full(_BUCKETS, -1, np.int32)
    targets, following = np.empty((2, 2 * phase.size + 1), np.int32)
    targets[0], following[0], heads[0] = quality.argmax(), -1, 0
    _grow_spanning_tree(phase, quality, wrapped.shape[1], cost, (heads, targets, following))
    return phase.reshape(wrapped.shape)


@compiled()
def _grow_spanning_tree(
    phase: np.ndarray, quality: np.ndarray, width: int, cost: np.ndarray, queue: tuple[np.ndarray, ...]
) -> None:
    """Prim's algorithm, in place. ``cost`` is that of the cheapest edge so far to each pixel; -1 once taken.

    Edges to ``targets`` wait in a bucket queue, with a linked list for each cost, which spares a heap.
    """
    heads, targets, following = queue
    steps, bucket = 1, 0
    while bucket < _BUCKETS:
        step = heads[bucket]
        if step < 0:
            bucket += 1
            continue
        heads[bucket], here = following[step], targets[step]
        if cost[here] < 0:
            continue
        cost[here] = -1
        column = here % width
        for there, exists in (
            (here - width, here >= width),
            (here + width, here + width < len(phase)),
            (here - 1, column > 0),
            (here + 1, column < width - 1),
        ):
            if not exists or cost[there] <= 0:
                continue
            rise = phase[there] - phase[here]
            rise -= TURN * np.rint(rise * (1 / TURN))
            dimness = max(0.0, 0.7 - max(0.0, min(quality[here], quality[there])))
            own = min(int((abs(rise) / np.pi + dimness) * _BUCKETS / 1.7), _BUCKETS - 1)
            if own < cost[there]:
                cost[there], phase[there] = own, phase[here] + rise
                targets[steps], following[steps], heads[own] = there, heads[own], steps
                steps, bucket = steps + 1, min(bucket, own)
