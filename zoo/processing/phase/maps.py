"""Ready phase maps: whether they are wrapped, and the one cell of a crop."""

import cv2
import numpy as np

from zoo.processing.borders import content_window
from zoo.processing.instances.patches import main_patch
from zoo.processing.phase.background import flatten, noise_rad
from zoo.processing.phase.blanks import fill_missing, find_masked_cell, mark_blanks
from zoo.processing.phase.cell_mask import threshold_cell
from zoo.processing.phase.unwrapping import TURN, unwrap

_FEWEST_JUMPS = 8
_JUMP_TOLERANCE_RAD = 1.0
_NOISY_TURN = 1.15 * TURN
_CLIFF_RAD = 0.6 * np.pi
_TRENCH_RAD = 0.5
_CREASE_RAD = 0.5
_CREASE_IN_NOISE = 10.0
_MOST_CLIFFS, _MOST_CREASES = 0.1, 0.25  # pixels, for each pixel of a cell's diameter


def is_wrapped(phase: np.ndarray) -> bool:
    """Whether ``phase`` has jumps of 2 pi, even if noise or a tilt was added after it was wrapped."""
    phase = np.where(phase == 0, np.float32(np.nan), phase)  # a mask's edge may be as high
    steps = np.abs(np.concatenate([np.diff(phase, axis=axis).ravel() for axis in (0, 1)]))
    if not len(jumps := steps[steps > np.pi]):
        return False
    if np.nanmax(phase) - np.nanmin(phase) < _NOISY_TURN and jumps.max() > 0.8 * TURN:
        return True
    turns = np.count_nonzero(np.abs(jumps - TURN) < _JUMP_TOLERANCE_RAD)
    return bool(turns >= max(_FEWEST_JUMPS, len(jumps) / 2))


def unwrap_map(phase: np.ndarray) -> np.ndarray:
    """``phase``, unwrapped if it is wrapped. Pixels without a number become NaN."""
    known = np.isfinite(phase)
    phase = phase if known.all() else np.where(known, phase, np.float32(np.nan))
    return np.where(known, unwrap(phase, known), np.float32(np.nan)) if is_wrapped(phase) else phase


def has_unwrapping_error(phase: np.ndarray, near: np.ndarray, noise: float) -> bool:
    """Whether a cell of a flat ``phase`` lost a turn at an edge that rose by over half a turn in a pixel.

    Its edge then lies in a trench below the background, with a cliff beside it. Or its flank is aliased:
    the slope reverses from one pixel to the next, along a crease.

    Args:
        phase: In radians, with the background at 0.
        near: The mask of the cell with its surroundings.
        noise: The background's standard deviation.
    """
    trench = near & (phase < -max(_TRENCH_RAD, 4 * noise))
    cliffs = trench & (cv2.dilate(phase, np.ones((3, 3), np.uint8)) - phase > _CLIFF_RAD)
    inner = cv2.erode(near.view(np.uint8), np.ones((3, 3), np.uint8)) > 0  # a mask's edge is a cliff
    creases = _count_creases(phase, inner, noise) + _count_creases(phase.T, inner.T, noise)
    return bool(max(cliffs.sum() / _MOST_CLIFFS, creases / _MOST_CREASES) > np.sqrt(near.sum()))


def _count_creases(phase: np.ndarray, near: np.ndarray, noise: float) -> int:
    """The pixels at which the slope down the columns reverses by over half a turn, less hot pixels."""
    if len(phase) < 3:
        return 0
    steps = np.diff(phase, axis=0)
    before, after = steps[:-1], steps[1:]
    reverses = (before * after < 0) & (np.minimum(np.abs(before), np.abs(after)) > _CREASE_RAD)
    is_sharp = np.abs(after - before) > max(np.pi, _CREASE_IN_NOISE * noise)
    creased = (reverses & is_sharp & near[1:-1]).astype(np.uint8)
    beside = cv2.boxFilter(creased, -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT) - creased
    return int(np.count_nonzero(creased * beside))


def segment_crop(phase: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The flat phase and the mask of a crop's one cell; None if it has none, several alike, or lost turns."""
    window = content_window(phase)
    if masked := find_masked_cell(phase) or find_masked_cell(phase[window]):
        phase, cell = masked
        phase = unwrap_masked(phase, cell)
        return None if has_unwrapping_error(phase, cell, 0) else (phase, cell)
    phase = flatten(unwrap_map(mark_blanks(phase[window]).astype(np.float32)))
    phase = fill_missing(phase)[0]
    smooth = cv2.GaussianBlur(phase, (0, 0), 2)
    bright = smooth > smooth.max() / 3
    if not bright.any():
        return None
    everywhere, noise = np.ones_like(bright), noise_rad(phase)
    cell = threshold_cell(phase, main_patch(bright, bright), everywhere, noise)
    is_one_cell = (cell & bright).sum() > 0.6 * bright.sum()
    return (phase, cell) if is_one_cell and not has_unwrapping_error(phase, everywhere, noise) else None


def unwrap_masked(phase: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """``phase``, unwrapped if it is wrapped, with the foot of ``cell`` and its surroundings still at 0."""
    if not is_wrapped(phase):
        return phase
    phase = unwrap(phase, cell)
    return cell * (phase - np.float32(TURN * np.rint(np.quantile(phase[cell], 0.01) / TURN)))
