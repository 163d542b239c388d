"""The cells of one frame: found, refocused, outlined and measured."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import find_objects

from zoo.assays.holography.finding import Finder
from zoo.assays.holography.focus import refocus
from zoo.assays.holography.retrieval import Field
from zoo.assays.holography.settings import HolographySettings
from zoo.assays.holography.sideband import Sideband
from zoo.assays.holography.steepness import has_lost_turns
from zoo.io.optics import Optics
from zoo.processing.phase.features import SMALLEST_AREA_PX, cropped, measure, pg_per_rad
from zoo.processing.phase.names import FEATURES
from zoo.processing.phase.outlines import PEAK_IN_NOISE, outline, peak_of
from zoo.processing.phase.unwrapping import TURN, unwrap

Window = tuple[slice, slice]
ON_BORDER = "on the border"
_REACH = 0.2  # how far, in diameters, an outline may lie beyond the segmenter's
_MARGIN = 0.45
_LEAST_OBJECT_RAD = 0.15
_HALO_MARGIN = 1.5
_MOST_MISSING = 0.02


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
    """Serves one recording."""

    def __init__(
        self, settings: HolographySettings, optics: Optics, sideband: Sideband | None, is_series: bool
    ) -> None:
        assert optics.pixel_size_um is not None
        assert optics.wavelength_nm is not None
        self.settings, self.optics, self.sideband = settings, optics, sideband
        self.pixel_um = optics.pixel_size_um
        self.mass_per_rad = pg_per_rad(self.pixel_um, optics.wavelength_nm, settings.refraction_um3_pg)
        self._finder = Finder(settings, self.pixel_um, is_series)

    def views(self, field: Field, noise: float) -> list[View]:
        if self.settings.segmenter is None:
            return []
        if field.given is not None:
            whole = (slice(0, field.phase.shape[0]), slice(0, field.phase.shape[1]))
            is_measurable = field.given.sum() >= SMALLEST_AREA_PX
            return [self._measured(field, whole, field.phase, field.given, None)] if is_measurable else []
        views = list(self._outlined(field, self._finder.labels(field.phase, noise), noise))
        self._finder.diameters.extend(view.diameter_px for view in views if view.reason is None)
        return views

    def _outlined(self, field: Field, labels: np.ndarray, noise: float) -> Iterator[View]:
        step = self.sideband.step if self.sideband else 1
        for label, box in enumerate(find_objects(labels), start=1):
            if box is None or (area := np.count_nonzero(labels[box] == label)) < SMALLEST_AREA_PX:
                continue
            diameter = 2 * np.sqrt(area / np.pi)
            window = _around(box, int(_MARGIN * diameter) + 2 * step, step, labels.shape)
            seed = labels[window] == label
            if peak_of(field.phase[window][seed]) < max(_LEAST_OBJECT_RAD, PEAK_IN_NOISE * noise):
                continue  # speckle, which the network cannot tell from cells once it is scaled up
            to_own, to_others = _distance_to(seed), _distance_to((labels[window] > 0) & ~seed)
            reach = _REACH * diameter + 1
            territory = (to_own <= reach) & (to_own < to_others)
            phase, amplitude, defocus_um = self._in_focus(field, window, territory)
            is_clear = np.minimum(to_own, to_others) > reach
            around = phase[is_clear & (np.abs(phase) < 3 * noise + 0.2)]
            if self.settings.flatten and len(around) > area / 4:
                phase = phase - np.median(around)
            fault = None
            if self.sideband and amplitude is not None:
                is_steep = has_lost_turns(phase, amplitude, to_own <= 2 * reach, step, self.sideband.resolved)
                fault = "too steep" if is_steep else None
            if defocus_um == np.inf:  # its mass would be too low
                defocus_um, fault = None, "beyond the focus range"
            # In a halo, such as dried plasma leaves, the phase falls too slowly to mark an edge.
            if len(rim := phase[is_clear & (to_own < reach + 2)]):
                territory &= seed | (phase > _HALO_MARGIN * peak_of(rim))
            cell = outline(phase, seed, territory, noise)
            if np.count_nonzero(cell) < SMALLEST_AREA_PX:
                cell, fault = seed, "too faint"
            yield self._measured(field, window, phase, cell, defocus_um, fault)

    def _in_focus(
        self, field: Field, window: Window, judged: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None, float | None]:
        """The window's phase, a hologram's amplitude on the sideband's grid, and the defocus."""
        if self.sideband is None or field.amplitude is None or field.coarse_phase is None:
            return field.phase[window], None, None
        step = self.sideband.step
        coarse, judged = _coarse(window, step), judged[::step, ::step]
        amplitude, before = field.amplitude[coarse], field.coarse_phase[coarse]
        if not (self.settings.focus_range_um and judged.any()):
            return field.phase[window], amplitude, None
        light = amplitude * np.exp(1j * before)
        light, defocus_um = refocus(
            light, judged, step * self.pixel_um, self.optics, self.settings.focus_range_um
        )
        if not defocus_um or defocus_um == np.inf:
            return field.phase[window], amplitude, defocus_um
        phase = unwrap(np.angle(light), amplitude := np.abs(light))
        phase -= TURN * np.rint(np.median(phase - before) / TURN)
        height, width = (side.stop - side.start for side in window)
        return self.sideband.enlarge(phase)[:height, :width], amplitude, defocus_um

    def _measured(
        self,
        field: Field,
        window: Window,
        phase: np.ndarray,
        cell: np.ndarray,
        defocus_um: float | None,
        fault: str | None = None,
    ) -> View:
        left, top, width, height = cv2.boundingRect(cell.view(np.uint8))
        top, left = top + window[0].start, left + window[1].start
        room = min(top, left, field.phase.shape[0] - top - height, field.phase.shape[1] - left - width)
        faults = {
            "missing pixels": field.missing is not None and _lacks_pixels(field.missing[window], cell),
            ON_BORDER: room < 1,
            "too small": np.count_nonzero(cell) * self.pixel_um**2 < self.settings.min_area_um2,
        }
        reason = next((name for name, applies in faults.items() if applies), fault)
        features = measure(phase, cell, self.pixel_um, self.mass_per_rad)
        return View(window, phase, cell, features, defocus_um, reason)


def _lacks_pixels(missing: np.ndarray, cell: np.ndarray) -> bool:
    """Stray ones are filled in well. A patch of them, even beside the outline, may hide part of the cell."""
    patches = cv2.erode(missing.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return bool(missing[cell].mean() > _MOST_MISSING or patches[_distance_to(cell) < 8].any())


def _around(box: Window, margin: int, step: int, shape: tuple[int, ...]) -> Window:
    """It starts on the coarse grid."""
    rows, columns = (
        slice(max(0, side.start - margin) // step * step, min(limit, side.stop + margin))
        for side, limit in zip(box, shape, strict=True)
    )
    return rows, columns


def _coarse(window: Window, step: int) -> tuple[slice, ...]:
    return tuple(slice(side.start // step, -(-side.stop // step)) for side in window)


def _distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 5)
