"""A simulated recording: which cell is where in each frame, and what the camera makes of that."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from zoo.assays.deformability.simulator.appearance import Appearance, draw_cell, draw_dirt, draw_walls
from zoo.assays.deformability.simulator.mechanics import Cell, CellType, draw_run, flow_speed
from zoo.assays.deformability.simulator.scenes import ANGLES, random_grain
from zoo.processing.random_fields import Rng, log_uniform, smooth_noise

ZONE_UM, NARROW_UM, CAVITY_UM, CORNER_UM = 50.0, 25.0, 50.0, 4.0
BEYOND_UM = 12.0
"""A cell is filmed until it is this far outside the picture."""
CLOSEST = 0.93
"""Of the distance at which two cells touch: seen from above, they overlap a little."""
WHITE = 4095


@dataclass(frozen=True)
class Microscope:
    """Lengths are in um, from the upstream edge and the top."""

    shape: tuple[int, int]
    pixel_um: float
    start_um: float
    axis_um: float
    appearance: Appearance
    noise: float
    flicker: float
    dirt: int

    def add_drift(self, rng: Rng, drift: float) -> "Microscope":
        """The same microscope in another run, with a batch effect on its focus and position."""
        appearance = replace(
            self.appearance.perturb(rng, drift / 3), blur_px=self.appearance.blur_px * rng.lognormal(0, drift)
        )
        start_um, axis_um = self.start_um + rng.normal(0, 8 * drift), self.axis_um + rng.normal(0, 2 * drift)
        return replace(self, appearance=appearance, start_um=start_um, axis_um=axis_um)


@dataclass(frozen=True)
class Passage:
    """One cell's trajectory through the picture."""

    cell: Cell
    first_frame: int
    place_um: np.ndarray
    """x + iy in each frame, from the entrance and the axis."""
    aspect_ratios: np.ndarray


def schedule_passages(
    kind: CellType, microscope: Microscope, frames: int, cells_per_frame: float, most_at_once: int, rng: Rng
) -> list[Passage]:
    """Cells arrive at random, some right behind another. Off the axis they are slower, and are overtaken."""
    first_um = -microscope.start_um - BEYOND_UM
    last_um = first_um + microscope.shape[1] * microscope.pixel_um + 2 * BEYOND_UM
    cells = draw_run(kind, 4 + int(frames * cells_per_frame / 15), rng)
    transit = len(cells[0].path(first_um, last_um))
    count = max(round(frames * cells_per_frame / transit), cells_per_frame > 0)
    arrivals = np.sort(rng.integers(max(1, frames - transit), size=count))
    passages: list[Passage] = []
    present = np.zeros(frames + 1, int)
    for cell, arrival in zip(cells, arrivals.tolist(), strict=False):
        offset_um = rng.normal(0, 1.2) if rng.random() < 0.88 else rng.uniform(-6, 6)
        offset_um = float(np.clip(offset_um, *np.array([-1, 1]) * max(0, NARROW_UM / 2 - cell.radius_um)))
        cell = replace(cell, step_um=cell.step_um * (1 - 0.5 * (2 * offset_um / NARROW_UM) ** 2))
        x_um = cell.path(first_um - rng.uniform(0, cell.step_um / 2), last_um)
        place_um = x_um + 1j * offset_um * (flow_speed(np.array(25.0)) / flow_speed(x_um)) ** 0.35
        if passages and rng.random() < 0.05:
            arrival = passages[-1].first_frame
        passage = Passage(cell, arrival, place_um, cell.aspect_ratios(x_um))
        while passage.first_frame < frames and (
            present[passage.first_frame :][: len(x_um)].max() >= most_at_once
            or any(_do_collide(passage, other) for other in passages[-2 * most_at_once :])
        ):
            passage = replace(passage, first_frame=passage.first_frame + 1)
        if passage.first_frame + len(x_um) <= frames or not passages:
            present[passage.first_frame :][: len(x_um)] += 1
            passages.append(passage)
    return sorted(passages, key=lambda passage: passage.first_frame)


def film_cells(
    passages: list[Passage], microscope: Microscope, frames: int, rng: Rng
) -> Iterator[np.ndarray]:
    """12-bit frames, with the flow from left to right."""
    chip = _render_empty_chip(microscope, rng) * np.float32(WHITE * rng.uniform(0.3, 0.5))
    # Drawing fresh noise would take longer than all else, so each frame cuts its own from one long roll.
    roll = rng.standard_normal(8 * chip.size, np.float32) * np.float32(microscope.noise * np.median(chip))
    origin = complex(microscope.start_um, microscope.axis_um)
    showing = defaultdict(list)
    for passage in passages:
        appearance, grain = microscope.appearance.perturb(rng, 0.06), random_grain(rng)
        for step in range(len(passage.place_um)):
            showing[passage.first_frame + step].append((passage, step, appearance, grain))
    for number in range(frames):
        frame = chip * np.float32(1 + microscope.flicker * (np.sin(number / 17) + rng.normal(0, 0.5)))
        for passage, step, appearance, grain in showing.pop(number, ()):
            radii_um = passage.cell.radii(passage.aspect_ratios[[step]], ANGLES)[0]
            outline_um = origin + passage.place_um[step] + radii_um * np.exp(1j * ANGLES)
            sprite = draw_cell(outline_um / microscope.pixel_um - (0.5 + 0.5j), appearance, grain)
            there, here = sprite.windows(frame.shape)
            frame[there] *= sprite.light[here]
        frame += roll[rng.integers(len(roll) - chip.size) :][: chip.size].reshape(chip.shape)
        yield frame.clip(0, WHITE, out=frame).astype(np.uint16)


def _do_collide(one: Passage, other: Passage) -> bool:
    start = max(one.first_frame, other.first_frame)
    stop = min(passage.first_frame + len(passage.place_um) for passage in (one, other))
    if stop <= start:
        return False
    places, axes = [], np.zeros((2, stop - start))
    for passage in (one, other):
        shared = slice(start - passage.first_frame, stop - passage.first_frame)
        places.append(passage.place_um[shared])
        axes += passage.cell.radius_um * passage.aspect_ratios[shared] ** np.array([[0.5], [-0.5]])
    apart = places[0] - places[1]
    return bool((np.hypot(apart.real / axes[0], apart.imag / axes[1]) < CLOSEST).any())


def _render_empty_chip(microscope: Microscope, rng: Rng) -> np.ndarray:
    y_um, x_um = (np.indices(microscope.shape) + 0.5) * microscope.pixel_um
    along = np.abs(x_um - microscope.start_um - 1.5 * ZONE_UM)  # from the cavity's middle
    across = np.abs(y_um - microscope.axis_um)
    # Each narrow is a block with bevelled corners.
    into_end, into_side = ZONE_UM / 2 + CORNER_UM / 2 - np.abs(along - ZONE_UM), across - NARROW_UM / 2
    block = np.minimum(np.minimum(into_end, into_side), (into_end + into_side - CORNER_UM) / 2**0.5)
    outside_um = np.maximum(block, np.minimum(across - CAVITY_UM / 2, ZONE_UM - along))
    unit_px = 0.26 / microscope.pixel_um
    chip = draw_walls(outside_um / microscope.pixel_um, rng, 1.3 * unit_px)
    chip *= draw_dirt(microscope.shape, microscope.dirt, rng, unit_px)
    chip *= 1 + log_uniform(rng, 0.01, 0.05) * smooth_noise(rng, microscope.shape, 300 * unit_px)
    return chip * (1 + 0.004 * rng.standard_normal(microscope.shape[1], np.float32))
