"""From frames to the outline of every cell in them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from zoo.assays.deformability import rays
from zoo.assays.deformability.background import Background
from zoo.assays.deformability.candidates import crop_differences, find_candidate_boxes
from zoo.assays.deformability.fragments import segment_whole_cells
from zoo.pretrained.channel_segmenter import ChannelSegmenter
from zoo.pretrained.classifier import Classifier
from zoo.processing.encoders.channel import scale_by_noise
from zoo.processing.instances.orientation import Orientation

MARGIN_PX = 3
SIDE_MULTIPLE = 16
LEAST_SIDE_PX = 32
VALUES_PER_BATCH = 150_000
LEAST_PROBABILITY = 0.3  # of a cell in the frame: a frame lost costs more than one segmented in vain
CELL_CLASS = "cell"


class Detections(NamedTuple):
    """Each sight of a cell. Lengths are in the camera's pixels, from the picture's top left corner."""

    frame: np.ndarray
    place: np.ndarray
    """x + iy of the rays' origin."""
    radii: np.ndarray
    touches_other: np.ndarray
    at_end: np.ndarray
    """Cut by the picture's left or right edge."""
    at_side: np.ndarray
    is_open: np.ndarray
    """Part of the outline has no edge under it."""
    edge_width: np.ndarray

    @classmethod
    def concatenate(cls, parts: list["Detections"]) -> "Detections":
        columns = [np.empty(0, kind) for kind in (int, complex, "f4", bool, bool, bool, bool, float)]
        none = cls(*columns)._replace(radii=np.empty((0, rays.RAYS), np.float32))
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))

    def take(self, chosen: np.ndarray) -> "Detections":
        return Detections(*(column[chosen] for column in self))

    def restore(self, mirror: Orientation, shape: tuple[int, ...]) -> "Detections":
        """Views of frames of this ``shape`` that ``mirror`` had mirrored, as they lie in the frames."""
        place, order = self.place, np.arange(rays.RAYS)
        if mirror.flip_y:
            place, order = place.conj() + 1j * shape[0], -order
        if mirror.flip_x:
            place, order = shape[1] - place.conj(), rays.RAYS // 2 - order
        return self._replace(place=place, radii=self.radii[:, order % rays.RAYS])


@dataclass(frozen=True)
class FrameSegmenter:
    segmenter: ChannelSegmenter
    frame_filter: Classifier | None
    binning: int

    def find_boxes(self, frames: np.ndarray, background: Background) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's gain, and the boxes worth segmenting: frame, top, left, bottom, right."""
        gains, boxes = find_candidate_boxes(
            frames, self.binning, background.readout, background.coarse, 1 / background.noise
        )
        if self.frame_filter is None:
            return gains, boxes
        whole = np.zeros((len(frames), 5), np.int32)
        whole[:, 0], whole[:, 3:] = range(len(frames)), background.fine.shape
        differences = crop_differences(
            frames,
            gains,
            2 * self.binning,
            background.readout,
            background.coarse,
            whole,
            *background.coarse.shape,
        )
        probabilities = self.frame_filter.runtime(scale_by_noise(differences)[:, None])
        return gains, whole[probabilities[:, self.frame_filter.classes.index(CELL_CLASS)] > LEAST_PROBABILITY]

    def detect(self, frames: np.ndarray, background: Background) -> tuple[Detections, int]:
        """In the order of the frames; and how many of those were segmented."""
        gains, boxes = self.find_boxes(frames, background)
        parts, too_tight = self._segment_boxes(frames, gains, background, boxes, MARGIN_PX)
        parts += self._segment_boxes(frames, gains, background, too_tight, 2 * SIDE_MULTIPLE)[0]
        detections = _drop_duplicates(Detections.concatenate(parts)).restore(
            background.mirror, frames.shape[1:]
        )
        return detections, len(np.unique(boxes[:, 0]))

    def _segment_boxes(
        self, frames: np.ndarray, gains: np.ndarray, background: Background, boxes: np.ndarray, margin_px: int
    ) -> tuple[list[Detections], np.ndarray]:
        """The cells that lie whole in a window about each box, and the boxes whose own cell does not."""
        limits = np.array(background.fine.shape)
        extents = (boxes[:, 3:] - boxes[:, 1:3] + 2 * margin_px).clip(LEAST_SIDE_PX)
        sides = np.minimum(-(-extents // SIDE_MULTIPLE) * SIDE_MULTIPLE, limits)
        corners = boxes[:, :3].copy()
        corners[:, 1:] = ((boxes[:, 1:3] + boxes[:, 3:] - sides) // 2).clip(0, limits - sides)
        parts, too_tight = [], np.zeros(len(boxes), bool)
        for side in set(map(tuple, sides.tolist())):
            alike = np.flatnonzero((sides == side).all(axis=1))
            for chosen in np.array_split(
                alike, min(len(alike), 1 + len(alike) * np.prod(side) // VALUES_PER_BATCH)
            ):
                windows = crop_differences(
                    frames, gains, self.binning, background.readout, background.fine, corners[chosen], *side
                )
                channels = sliding_window_view(background.fine, side)[corners[chosen, 1], corners[chosen, 2]]
                labels, inside = segment_whole_cells(self.segmenter, windows, channels)
                cells, radii = rays.trace_contours(labels, inside, windows)
                box = chosen[cells[:, rays.PLANE].astype(int)]
                corner = corners[box, 1:]
                first, last = cells[:, [rays.TOP, rays.LEFT]], cells[:, [rays.BOTTOM, rays.RIGHT]]
                at_border = (corner + first == 0) | (corner + last == limits - 1)
                is_cut = ((first == 0) & (corner > 0)) | ((last + 1 == side) & (corner + side < limits))
                is_cut, middle = is_cut.any(axis=1), corner + cells[:, [rays.Y, rays.X]] + 0.5
                is_own = ((middle >= boxes[box, 1:3]) & (middle <= boxes[box, 3:])).all(axis=1)
                too_tight[box[is_cut & is_own]] = True
                found = Detections(
                    boxes[box, 0],
                    (middle[:, 1] + 1j * middle[:, 0]) * self.binning,
                    radii * self.binning,
                    cells[:, rays.TOUCHES] > 0,
                    at_border[:, 1],
                    at_border[:, 0],
                    cells[:, rays.IS_OPEN] > 0,
                    cells[:, rays.EDGE_WIDTH] * self.binning,
                )
                parts.append(found.take(~is_cut & (cells[:, rays.CONTRAST] > background.min_contrast)))
        return parts, boxes[too_tight]


def _drop_duplicates(detections: Detections) -> Detections:
    """Windows overlap, so a cell may have been outlined twice."""
    detections = detections.take(np.lexsort([detections.place.real, detections.frame]))
    reach, is_repeat = np.median(detections.radii, axis=1) / 2, np.zeros(len(detections.frame), bool)
    for lag in (1, 2, 3):
        is_near = np.abs(detections.place[lag:] - detections.place[:-lag]) < np.minimum(
            reach[lag:], reach[:-lag]
        )
        is_repeat[lag:] |= is_near & (detections.frame[lag:] == detections.frame[:-lag])
    return detections.take(~is_repeat)
