"""Detection of elongated spheroids, of which a network trained on round ones segments only a part."""

from typing import NamedTuple

import cv2
import numpy as np

from zoo.processing.instances.patches import main_patch

ROUND_ENOUGH = 1.5  # length over width
_LONG = 2.0
_LEAST_SOLIDITY = 0.75


class Ellipse(NamedTuple):
    """The equivalent ellipse: that with a region's second moments. Everything is in x and y."""

    middle: np.ndarray
    directions: np.ndarray
    """Of its width and of its length, as columns."""
    diameters: np.ndarray

    @property
    def area(self) -> float:
        return np.pi / 4 * float(self.diameters.prod())

    @classmethod
    def from_moments(cls, patch: np.ndarray, zoom: np.ndarray) -> "Ellipse":
        """In the pixels of a picture that is ``zoom`` times as high and as wide as ``patch``."""
        points = ((np.argwhere(patch) + 0.5) * zoom - 0.5)[:, ::-1]
        variances, directions = np.linalg.eigh(np.cov(points.T, bias=True) + np.diag(zoom[::-1] ** 2) / 12)
        return cls(points.mean(axis=0), directions, 4 * np.sqrt(variances))


class GreyLevels(NamedTuple):
    tissue: float
    background: float

    @classmethod
    def measure(cls, view: np.ndarray, piece: np.ndarray) -> "GreyLevels":
        """The median grey under the mask ``piece``, and around it."""
        reach = 2 * round(np.sqrt(np.count_nonzero(piece)) / 2) + 3
        around = (cv2.dilate(piece.view(np.uint8), np.ones((reach, reach), np.uint8)) > 0) & ~piece
        return cls(float(np.median(view[piece])), float(np.median(view[around if around.any() else piece])))


def find_elongated_body(
    view: np.ndarray, piece: np.ndarray, shades: GreyLevels, zoom: np.ndarray
) -> Ellipse | None:
    """The ellipse of the long, solid region of the same grey level that ``piece`` lies in, if any."""
    alike = (np.abs(view - shades.tissue) < np.abs(view - shades.background)).view(np.uint8)
    # What is far thinner than the piece is a scratch or a fibre.
    brush_px = int(np.count_nonzero(piece) ** 0.5 + 3) // 8 * 2 + 1
    brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (brush_px, brush_px))
    body = main_patch(cv2.morphologyEx(alike, cv2.MORPH_OPEN, brush) > 0, piece)
    if not body.any():
        return None
    ellipse = Ellipse.from_moments(body, zoom)
    width, length = ellipse.diameters
    if length < _LONG * width:
        return None
    hull = cv2.convexHull(cv2.findNonZero(body.view(np.uint8)))
    return ellipse if np.count_nonzero(body) > _LEAST_SOLIDITY * cv2.contourArea(hull) else None
