"""The pixels that ImageJ measures for an ROI. Points are (x, y), and a pixel's centre is at a half."""

import numpy as np
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

Box = tuple[slice, slice]

# The operations of a composite ROI's path, as in java.awt.geom.PathIterator, and the points that each takes.
_MOVE, _LINE, _QUADRATIC, _CUBIC, _CLOSE = range(5)
_POINTS = {_MOVE: 1, _LINE: 1, _QUADRATIC: 2, _CUBIC: 3, _CLOSE: 0}
_CURVE_STEPS = 64
_FEWEST_SPLINE_POINTS = 100
# A centre on the outline is inside on the right and at the bottom.
_CENTRE = 0.5 - 1e-8


def fill_roi(roi: ImagejRoi, shape: tuple[int, int]) -> tuple[Box, np.ndarray]:
    """The box of an area ROI, cut to an image of `shape`, and its mask there by the even-odd rule."""
    outlines = _trace_outlines(roi)
    starts = np.concatenate(outlines)
    ends = np.concatenate([np.roll(outline, 1, axis=0) for outline in outlines])
    left, top = np.clip(np.floor(starts.min(axis=0)), 0, shape[::-1]).astype(int)
    right, bottom = np.clip(np.ceil(starts.max(axis=0)), 0, shape[::-1]).astype(int)

    # Each edge crosses the rows whose centres lie between its ends, and flips all pixels right of there.
    first, last = np.sort(
        np.clip(np.ceil([starts[:, 1] - _CENTRE, ends[:, 1] - _CENTRE]), top, bottom), axis=0
    ).astype(int)
    counts = last - first
    edges = np.repeat(np.arange(len(starts)), counts)
    rows = np.arange(len(edges)) + np.repeat(first + counts - counts.cumsum(), counts)
    (x, y), (across, down) = starts[edges].T, (ends - starts)[edges].T
    columns = np.clip(np.ceil(x + (rows + 0.5 - y) * across / down - _CENTRE), left, right).astype(int)
    flips = np.zeros((bottom - top, right - left + 1), bool)
    np.logical_xor.at(flips, (rows - top, columns - left), True)
    return (slice(top, bottom), slice(left, right)), np.logical_xor.accumulate(flips, axis=1)[:, :-1]


def _trace_outlines(roi: ImagejRoi) -> list[np.ndarray]:
    if roi.multi_coordinates is not None:
        return _trace_path(roi.multi_coordinates.astype(float))
    if roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        corner, size = np.array([roi.left, roi.top]), np.array([roi.right - roi.left, roi.bottom - roi.top])
        arc = size if roi.roitype == ROI_TYPE.OVAL else np.minimum(size, roi.rounded_rect_arc_size)
        return [corner + _trace_rounded_rectangle(size, arc / 2)]
    points = np.asarray(roi.coordinates(), float)
    return [_fit_spline(points) if roi.options & ROI_OPTIONS.SPLINE_FIT else points]


def _trace_rounded_rectangle(size: np.ndarray, radii: np.ndarray) -> np.ndarray:
    angles = np.linspace(0, np.pi / 2, 4 * _CURVE_STEPS)
    arc = size / 2 - radii + radii * np.column_stack([np.cos(angles), np.sin(angles)])
    return size / 2 + np.concatenate([arc, arc[::-1] * (-1, 1), -arc, arc[::-1] * (1, -1)])


def _fit_spline(nodes: np.ndarray) -> np.ndarray:
    """ImageJ saves only the nodes of its closed, centripetal cubic spline, which it samples every 2 px."""
    from scipy.interpolate import CubicSpline

    closed = np.vstack([nodes, nodes[:1]])
    sides = np.hypot(*np.diff(closed, axis=0).T)
    knots = np.cumsum([0, *np.maximum(np.sqrt(sides), 1e-3)])
    samples = max(_FEWEST_SPLINE_POINTS, int(sides.sum() / 2))
    return CubicSpline(knots, closed, bc_type="periodic")(np.linspace(0, knots[-1], samples))


def _trace_path(path: np.ndarray) -> list[np.ndarray]:
    """The parts and holes of a composite ROI, with its Bézier curves as short lines."""
    parts: list[list[np.ndarray]] = []
    at = 0
    while at < len(path):
        operation = int(path[at])
        points = path[at + 1 : (at := at + 1 + 2 * _POINTS[operation])].reshape(-1, 2)
        if operation == _MOVE:
            parts.append([points])
        elif operation == _LINE:
            parts[-1].append(points)
        elif operation != _CLOSE:
            from scipy.interpolate import BPoly

            curve = BPoly(np.vstack([parts[-1][-1][-1], points])[:, None], [0, 1])
            parts[-1].append(curve(np.linspace(0, 1, _CURVE_STEPS)))
    return [np.concatenate(part) for part in parts]
