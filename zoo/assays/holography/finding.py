"""Which pixels of a frame belong to which cell, roughly."""

import copy
from collections import deque
from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import find_objects

from zoo.assays.checkpoints import OUTLINERS, load_once
from zoo.assays.holography.settings import HolographySettings
from zoo.processing.phase.outlines import FAINTEST_RAD, PEAK_IN_NOISE

_VIEWS_FOR_SIZE = 5
_LEAST_AREA_SHARE = 0.05
_SMALLEST_CELL_UM2 = 20.0
_CONVEX = 0.975


class Finder:
    """Serves one recording, whose cells' size it learns from the last few."""

    def __init__(self, settings: HolographySettings, pixel_um: float, is_series: bool) -> None:
        self.diameters: deque[float] = deque(maxlen=200 if settings.follow else 0)
        self._smallest_px, self._is_series = _SMALLEST_CELL_UM2 / pixel_um**2, is_series
        self._network = network = (
            copy.copy(load_once(settings.network, OUTLINERS, settings.device)) if settings.network else None
        )
        if network:
            # min_area_um2 decides what is too small, and says so.
            network.spec = replace(
                network.spec, thresholds=network.spec.thresholds | {"area": _LEAST_AREA_SHARE}
            )
            if is_series:
                network.budget_px = 1  # one small look, since outlines are redrawn anyway

    def labels(self, phase: np.ndarray, noise: float) -> np.ndarray:
        smooth = cv2.blur(phase, (5, 5))
        level = max(FAINTEST_RAD, PEAK_IN_NOISE * noise, 0.15 * float(np.quantile(smooth[::3, ::3], 0.999)))
        count, patches = cv2.connectedComponents((smooth > level).view(np.uint8))
        if self._network is None or count == 1:
            return patches
        diameter_px = float(np.median(self.diameters)) if len(self.diameters) >= _VIEWS_FOR_SIZE else None
        return self._mended(self._network.predict_planes(phase[None], diameter_px)[0], patches)

    def _mended(self, labels: np.ndarray, patches: np.ndarray) -> np.ndarray:
        """The network expects one size. It misses a far smaller cell, and may cut up a far larger one."""
        spare = int(labels.max())
        for number, box in enumerate(find_objects(patches), start=1):
            patch, own = patches[box] == number, labels[box]
            if np.count_nonzero(patch) < self._smallest_px:
                continue
            if not len(found := np.flatnonzero(np.bincount(own[patch])[1:]) + 1):
                own[patch] = spare = spare + 1
            elif len(found) > 1 and self._is_series and _is_convex(patch):
                labels[np.isin(labels, found)] = found[0]
        return labels


def _is_convex(patch: np.ndarray) -> bool:
    """Cells that touch have a waist between them."""
    (contour,), _ = cv2.findContours(patch.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.contourArea(contour) > _CONVEX * cv2.contourArea(cv2.convexHull(contour))
