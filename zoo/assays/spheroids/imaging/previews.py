"""The small picture of a well that the report may show."""

import cv2
import numpy as np

from zoo.processing.spheroid.silhouettes import Silhouette

THUMBNAIL_PX = 96
OUTLINE_COLOUR = (0, 214, 255)  # blue, green, red


def draw_thumbnail(grey: np.ndarray, spheroids: list[Silhouette]) -> dict[str, np.ndarray]:
    """A JPEG of the first spheroid's window with its outline, and the window's width in the picture."""
    window = grey[spheroids[0].window] if spheroids else grey
    step, scale = max(1, max(window.shape) // (2 * THUMBNAIL_PX)), THUMBNAIL_PX / max(window.shape)
    size = [max(1, round(side * scale)) for side in window.shape[::-1]]
    thinned = np.nan_to_num(window[::step, ::step].astype(np.float32))
    small = cv2.resize(thinned, size, interpolation=cv2.INTER_AREA)
    small = cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX)
    shown = cv2.cvtColor(small.astype(np.uint8), cv2.COLOR_GRAY2BGR)
    if spheroids:
        mask = spheroids[0].inside.view(np.uint8)
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        points = [(((outline + 0.5) * scale - 0.5) * 16).astype(np.int32) for outline in outlines]
        cv2.polylines(shown, points, True, OUTLINE_COLOUR, 1, cv2.LINE_AA, 4)
    jpeg = cv2.imencode(".jpg", shown, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return {"jpeg": jpeg, "width_px": np.array(window.shape[1])}
