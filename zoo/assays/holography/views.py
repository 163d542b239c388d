"""The cells of one frame: found, refocused, outlined and measured."""

import copy
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import find_objects

from zoo.assays.checkpoints import OUTLINERS, load_once
from zoo.assays.holography.focus import refocus
from zoo.assays.holography.retrieval import Field
from zoo.assays.holography.settings import HolographySettings
from zoo.assays.holography.sideband import Sideband
from zoo.io.optics import Optics
from zoo.processing.phase.features import SMALLEST_AREA_PX, cropped, measure, pg_per_rad
from zoo.processing.phase.names import FEATURES
from zoo.processing.phase.outlines import FAINTEST_RAD, outline
from zoo.processing.phase.unwrapping import TURN, unwrap

Window = tuple[slice, slice]
ON_BORDER = "on the border"
_REACH = 0.2  # how far, in diameters, an outline may lie beyond the segmenter's
_MARGIN = 0.45
_MOST_MISSING = 0.02
_VIEWS_FOR_SIZE = 5
_SERIES_BUDGET_PX = 128**2


@dataclass(frozen=True)
class View:
    window: Window
    phase: np.ndarray
    cell: np.ndarray
    """This mask and the phase cover the window."""
    features: np.ndarray
    defocus_um: float | None
    reason: str | None

    @property
    def centre_px(self) -> np.ndarray:
        """x and y."""
        moments = cv2.moments(self.cell.view(np.uint8), binaryImage=True)
        corner = [self.window[1].start, self.window[0].start]
        return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + corner

    @property
    def diameter_px(self) -> float:
        return 2 * np.sqrt(np.count_nonzero(self.cell) / np.pi)

    @property
    def mass_pg(self) -> float:
        return self.features[FEATURES.index("dry_mass_pg")]

    @property
    def picture(self) -> np.ndarray:
        return cropped(self.phase, self.cell)[0]


class ViewFinder:
    """Serves one recording, whose cells' size it learns from the first few."""

    def __init__(
        self, settings: HolographySettings, optics: Optics, sideband: Sideband | None, is_series: bool
    ) -> None:
        assert optics.pixel_size_um is not None
        assert optics.wavelength_nm is not None
        self.settings, self.optics, self.sideband = settings, optics, sideband
        self.pixel_um = optics.pixel_size_um
        self.mass_per_rad = pg_per_rad(self.pixel_um, optics.wavelength_nm, settings.refraction_um3_pg)
        self._is_series = is_series
        self._diameters: deque[float] = deque(maxlen=200)

    def views(self, field: Field, noise: float) -> list[View]:
        if field.given is not None:
            whole = (slice(0, field.phase.shape[0]), slice(0, field.phase.shape[1]))
            is_measurable = field.given.sum() >= SMALLEST_AREA_PX
            return [self._measured(field, whole, field.phase, field.given, None)] if is_measurable else []
        views = list(self._outlined(field, self._segment(field.phase, noise), noise))
        self._diameters.extend(view.diameter_px for view in views if view.reason is None)
        return views

    def _segment(self, phase: np.ndarray, noise: float) -> np.ndarray:
        if self.settings.network is None or phase.max() < FAINTEST_RAD:
            return _thresholded(phase, noise)
        model = copy.copy(load_once(self.settings.network, OUTLINERS))
        if self._is_series:
            model.budget_px = _SERIES_BUDGET_PX  # one orientation is enough: the outline is redrawn anyway
        is_known = self.settings.follow and len(self._diameters) >= _VIEWS_FOR_SIZE
        return model.predict_planes(phase[None], float(np.median(self._diameters)) if is_known else None)[0]

    def _outlined(self, field: Field, labels: np.ndarray, noise: float) -> Iterator[View]:
        step = self.sideband.step if self.sideband else 1
        for label, box in enumerate(find_objects(labels), start=1):
            if box is None or (area := np.count_nonzero(labels[box] == label)) < SMALLEST_AREA_PX:
                continue
            diameter = 2 * np.sqrt(area / np.pi)
            window = _around(box, int(_MARGIN * diameter) + 2 * step, step, labels.shape)
            seed = labels[window] == label
            to_own, to_others = _distance_to(seed), _distance_to((labels[window] > 0) & ~seed)
            reach = _REACH * diameter + 1
            territory = (to_own <= reach) & (to_own < to_others)
            phase, defocus_um = self._in_focus(field, window, territory)
            around = phase[(np.minimum(to_own, to_others) > reach) & (np.abs(phase) < 3 * noise + 0.2)]
            if self.settings.flatten and len(around) > area / 4:
                phase = phase - np.median(around)
            cell = outline(phase, seed, territory, noise)
            is_faint = np.count_nonzero(cell) < SMALLEST_AREA_PX
            yield self._measured(field, window, phase, seed if is_faint else cell, defocus_um, is_faint)

    def _in_focus(self, field: Field, window: Window, judged: np.ndarray) -> tuple[np.ndarray, float | None]:
        if self.sideband is None or not self.settings.focus_range_um:
            return field.phase[window], None
        assert field.amplitude is not None
        assert field.coarse_phase is not None
        step = self.sideband.step
        coarse = tuple(slice(side.start // step, -(-side.stop // step)) for side in window)
        before = field.coarse_phase[coarse]
        light = field.amplitude[coarse] * np.exp(1j * before)
        if not (judged := judged[::step, ::step]).any():
            return field.phase[window], None
        light, defocus_um = refocus(
            light, judged, step * self.pixel_um, self.optics, self.settings.focus_range_um
        )
        phase = unwrap(np.angle(light), np.abs(light))
        phase -= TURN * np.rint(np.median(phase - before) / TURN)
        height, width = (side.stop - side.start for side in window)
        return self.sideband.enlarge(phase)[:height, :width], defocus_um

    def _measured(
        self,
        field: Field,
        window: Window,
        phase: np.ndarray,
        cell: np.ndarray,
        defocus_um: float | None,
        is_faint: bool = False,
    ) -> View:
        left, top, width, height = cv2.boundingRect(cell.view(np.uint8))
        top, left = top + window[0].start, left + window[1].start
        room = min(top, left, field.phase.shape[0] - top - height, field.phase.shape[1] - left - width)
        faults = {
            "too faint": is_faint,
            ON_BORDER: room < 1,
            "too small": np.count_nonzero(cell) * self.pixel_um**2 < self.settings.min_area_um2,
            "missing pixels": field.missing is not None
            and field.missing[window][cell].mean() > _MOST_MISSING,
        }
        reason = next((name for name, applies in faults.items() if applies), None)
        features = measure(phase, cell, self.pixel_um, self.mass_per_rad)
        return View(window, phase, cell, features, defocus_um, reason)


def _thresholded(phase: np.ndarray, noise: float) -> np.ndarray:
    smooth = cv2.GaussianBlur(phase, (0, 0), 2)
    level = max(FAINTEST_RAD, 4 * noise, 0.2 * float(np.quantile(smooth[::2, ::2], 0.999)))
    return cv2.connectedComponents((smooth > level).view(np.uint8))[1]


def _around(box: Window, margin: int, step: int, shape: tuple[int, ...]) -> Window:
    """It starts on the coarse grid."""
    rows, columns = (
        slice(max(0, side.start - margin) // step * step, min(limit, side.stop + margin))
        for side, limit in zip(box, shape, strict=True)
    )
    return rows, columns


def _distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)
