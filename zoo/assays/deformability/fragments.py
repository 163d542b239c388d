"""Joins the fragments into which a segmenter breaks a cell that a constriction has drawn out."""

from itertools import pairwise

import cv2
import numpy as np

from zoo.io.image_formats.masks import relabel_sequentially
from zoo.pretrained.channel_segmenter import ChannelSegmenter

SHORTEST_PX = 24
SLENDER = 2.5
"""The least length of a squeezed cell, over its mean thickness."""
WAIST_SPAN_PX = 17
WAIST_PX, WAIST_SHARE = 3, 0.12
THIN_PX = 12
"""The mask of so thin a cell wavers by as much as a waist, so the picture must show one too."""
GAP_CONTRAST, FAINT_SHARE = 0.4, 0.3
BRIDGE_PX = 81
WALL_REACH_PX, WALL_CONTRAST, CONFINED_SHARE = 3, 0.3, 0.25
"""A wall is so near, has this share of the cell's contrast, and lines this share of its length."""


def segment_whole_cells(
    segmenter: ChannelSegmenter, differences: np.ndarray, channels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The labels and map of ``segment_windows``, with the fragments of each squeezed cell joined."""
    labels, inside, foreground = segmenter.segment_windows(differences)
    if foreground is not None:
        planes = (labels, foreground, inside, differences, channels)
        labels = _join_fragments(*(stack.reshape(-1, stack.shape[-1]) for stack in planes))
    return labels.reshape(differences.shape), inside


def _join_fragments(
    labels: np.ndarray, foreground: np.ndarray, inside: np.ndarray, picture: np.ndarray, channel: np.ndarray
) -> np.ndarray:
    """Labels from 1, with one for each squeezed cell. Cells that flow freely, or have a waist, stay apart.

    Args:
        labels: (Y, X), with the flow along the rows. It and the next two are changed in place.
        foreground: The pixels of any cell, including those that no label claimed.
        inside: A map from -1 to 1 that is 0 on the outlines.
        picture: The difference from the empty channel.
        channel: The empty channel.
    """
    blobs, slender = _find_squeezed_blobs(foreground, picture, channel)
    bridged = 0
    for blob, (rows, _) in slender.items():
        bridged += _bridge_gaps(blobs[rows] == blob, foreground[rows], inside[rows], picture[rows])
    if bridged:
        blobs, slender = _find_squeezed_blobs(foreground, picture, channel)
    has_changed = False
    for blob, box in slender.items():
        own, mask = labels[box], blobs[box] == blob
        if np.ptp(own[mask]):
            # The network's foreground may spill into the blank channel between two cells.
            strength = (np.abs(picture[box]) * mask).max(axis=0)
            waists = _find_waists(mask, picture[box])
            mask &= (own > 0) | (strength > FAINT_SHARE * np.median(strength))
            own[mask] = _join_between_waists(own[mask], np.nonzero(mask)[1], waists)
            has_changed = True
    return relabel_sequentially(labels).astype(np.int32) if has_changed else labels


def _find_squeezed_blobs(
    foreground: np.ndarray, picture: np.ndarray, channel: np.ndarray
) -> tuple[np.ndarray, dict[int, tuple[slice, slice]]]:
    """The connected components, and the box of each slender one between walls."""
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(foreground.view(np.uint8))
    left, top, width, height, area = stats.T
    slender = (1 + np.flatnonzero(_is_slender(width, area)[1:])).tolist()
    boxes = {at: np.s_[top[at] : top[at] + height[at], left[at] : left[at] + width[at]] for at in slender}
    return blobs, {
        at: box for at, box in boxes.items() if _is_confined(blobs[box] == at, box, picture, channel)
    }


def _is_confined(
    mask: np.ndarray, box: tuple[slice, slice], picture: np.ndarray, channel: np.ndarray
) -> bool:
    """Whether walls line a blob on both sides. Red cells in single file are as slender, but flow freely."""
    edges = box[0].start + np.stack([mask.argmax(axis=0), len(mask) - 1 - mask[::-1].argmax(axis=0)])
    rows = edges + np.arange(-WALL_REACH_PX, WALL_REACH_PX + 1)[:, None, None]
    across = channel[rows.clip(0, len(channel) - 1), np.arange(box[1].start, box[1].stop)]
    walls = np.ptp(across, axis=0).min(axis=0)
    return bool(np.mean(walls > WALL_CONTRAST * np.abs(picture[box][mask]).max()) > CONFINED_SHARE)


def _bridge_gaps(blob: np.ndarray, foreground: np.ndarray, inside: np.ndarray, picture: np.ndarray) -> int:
    """A network loses the middle of a cell longer than it can see. The picture still shows it."""
    usual, thickness = np.median(picture[blob]), np.median(blob.sum(axis=0)[blob.any(axis=0)])
    if thickness > THIN_PX or abs(usual) <= FAINT_SHARE * np.abs(picture[blob]).max():  # or it is all rim
        return 0
    excess = picture / usual - 0.5
    gaps = (_close_dips(foreground, BRIDGE_PX) > foreground) & (excess > 0)
    foreground[gaps], inside[gaps] = True, excess[gaps].clip(max=1)
    return int(np.count_nonzero(gaps))


def _is_slender(length: np.ndarray, area: np.ndarray | int) -> np.ndarray:
    return (length >= SHORTEST_PX) & (length**2 >= SLENDER * area)


def _join_between_waists(numbers: np.ndarray, columns: np.ndarray, waists: np.ndarray) -> np.ndarray:
    """The new label of each of a blob's pixels, from their labels and columns."""
    spans = {number: columns[numbers == number] for number in set(numbers.tolist()) - {0}}
    pieces = sorted(spans, key=lambda number: spans[number].mean())
    groups = [pieces[:1]]
    for before, after in pairwise(pieces):
        start, stop = sorted([spans[before].max(), spans[after].min()])
        if waists[max(0, start - 2) : stop + 3].any():
            groups.append([])
        groups[-1].append(after)
    for group in groups:
        start = 0 if group is groups[0] else spans[group[0]].min()
        stop = len(waists) if group is groups[-1] else spans[group[-1]].max()
        is_own = np.isin(numbers, group) | ((numbers == 0) & (columns >= start) & (columns <= stop))
        if _is_slender(np.ptp(columns[is_own]) + 1, int(np.count_nonzero(is_own))):
            numbers = np.where(is_own, group[0], numbers)
    return numbers


def _find_waists(mask: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """The columns in which a blob is notched. The step from a cell's bulb to its tongue is no notch."""
    edges = np.stack([-mask.argmax(axis=0), len(mask) - mask[::-1].argmax(axis=0)])
    span = max(WAIST_SPAN_PX, int(np.median(edges.sum(axis=0))) | 1)
    closed, rows = _close_dips(edges, span), np.arange(len(mask))[:, None]
    usual = closed.sum(axis=0)
    notch = usual - edges.sum(axis=0)
    is_notched = notch >= np.maximum(WAIST_PX, WAIST_SHARE * usual)
    # Between two cells the picture loses their contrast, be that bright or dark.
    band = picture * ((rows >= -closed[0]) & (rows < closed[1]))
    contrast = (band * np.sign(np.sum((band / np.abs(band).max(initial=1e-30)) ** 3))).max(axis=0)
    around = _close_dips(contrast[None], span)[0]
    is_gap = (contrast < GAP_CONTRAST * around) & (around > FAINT_SHARE * contrast.max())
    return np.where(usual > THIN_PX, is_notched | (is_gap & (notch >= WAIST_PX - 1)), is_notched & is_gap)


def _close_dips(profiles: np.ndarray, span: int) -> np.ndarray:
    """The morphological closing of each row. Its ends are no dips."""
    padded = np.pad(profiles.astype(np.float32), [(0, 0), (span, span)], "minimum")
    return cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((1, span), np.uint8))[:, span:-span]
