"""Phase unwrapping along the most trustworthy paths first, so that a bad pixel spoils only itself."""

import numpy as np

from zoo.compiled import compiled

TURN = 2 * np.pi
_GRADES = 64


def unwrap(wrapped: np.ndarray, amplitude: np.ndarray | None = None) -> np.ndarray:
    """Adds whole turns to each pixel. ``amplitude`` is about 1, and less where the phase is unsure."""
    trust = np.ones(wrapped.shape) if amplitude is None else amplitude
    return _grow(*(np.nan_to_num(np.ascontiguousarray(plane, np.float32)) for plane in (wrapped, trust)))


@compiled()
def _grow(wrapped: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Prim's spanning tree. Steps wait in a linked list for each grade of doubt, which spares a heap."""
    height, width = wrapped.shape
    phase, trust = wrapped.ravel(), trust.ravel()
    result = phase.copy()
    doubt = np.full(phase.size, _GRADES, np.int8)  # of the best step so far to each pixel; -1 once taken
    heads = np.full(_GRADES, -1, np.int32)
    targets, following = np.empty(2 * phase.size + 1, np.int32), np.empty(2 * phase.size + 1, np.int32)
    targets[0], following[0], heads[0] = np.argmax(trust), -1, 0
    steps, grade = 1, 0
    while grade < _GRADES:
        step = heads[grade]
        if step < 0:
            grade += 1
            continue
        heads[grade], here = following[step], targets[step]
        if doubt[here] < 0:
            continue
        doubt[here] = -1
        row, column = divmod(here, width)
        for there, exists in (
            (here - width, row > 0),
            (here + width, row < height - 1),
            (here - 1, column > 0),
            (here + 1, column < width - 1),
        ):
            if not exists or doubt[there] <= 0:
                continue
            rise = phase[there] - result[here]
            rise -= TURN * np.rint(rise * (1 / TURN))
            dimness = max(0.0, 0.7 - max(0.0, min(trust[here], trust[there])))
            own = min(int((abs(rise) / np.pi + dimness) * _GRADES / 1.7), _GRADES - 1)
            if own < doubt[there]:
                doubt[there], result[there] = own, result[here] + rise
                targets[steps], following[steps], heads[own] = there, heads[own], steps
                steps, grade = steps + 1, min(grade, own)
    return result.reshape(height, width)
