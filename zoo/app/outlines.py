"""Labels as shapes to lay over their image."""

import cv2
import numpy as np
from scipy.ndimage import find_objects

_SUBPIXELS = 3
_SMOOTHED_SIDE_PX = 400


def outline_paths(labels: np.ndarray) -> dict[int, str]:
    """Each object's outline as an SVG path, in pixels from the image's corner."""
    boxes = enumerate(find_objects(labels), start=1)
    return {number: _trace(labels[box] == number, box[1].start, box[0].start) for number, box in boxes if box}


def _trace(mask: np.ndarray, left: int, top: int) -> str:
    scale = _SUBPIXELS if max(mask.shape) < _SMOOTHED_SIDE_PX else 1
    padded = cv2.copyMakeBorder(mask.view(np.uint8) * np.uint8(255), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    smooth = cv2.resize(padded, None, fx=scale, fy=scale) > 100
    contours, _ = cv2.findContours(smooth.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    corners = (cv2.approxPolyDP(contour, 0.9, True)[:, 0] for contour in contours)
    polygons = ((points + 0.5) / scale + (left - 1, top - 1) for points in corners)
    return "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in each.tolist()) + "Z" for each in polygons)
