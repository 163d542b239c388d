"""A plain film of ellipses in an undulating channel. It shares nothing with the product's simulator."""

from dataclasses import dataclass

import cv2
import numpy as np

PIXEL_UM, SHAPE, START_UM = 0.26, (140, 880), 35.0
CAMERA = {"pixel_size_um": PIXEL_UM, "frame_shape": list(SHAPE)}


@dataclass
class Ellipse:
    first_frame: int
    radius_um: float = 6.5
    peak: float = 1.4
    y_um: float = 0.0
    step_um: float = 7.0
    notch: bool = False

    def x_um(self, frame):
        return -START_UM - 10 + (frame - self.first_frame) * self.step_um

    def aspect_ratio(self, x_um):
        bumps = np.exp(-(((x_um - 20) / 25) ** 2)) + 0.7 * np.exp(-(((x_um - 125) / 25) ** 2))
        return 1 + (self.peak - 1) * bumps


def film(cells, frames, seed=0, body=-0.2, noise=0.015, walls=True, flicker=0.04):
    """12-bit, with solid dark walls, three specks of dirt and a flickering lamp."""
    rng = np.random.default_rng(seed)
    y, x = (np.indices(SHAPE, np.float32) + 0.5) * PIXEL_UM
    x, y = x - START_UM, y - SHAPE[0] * PIXEL_UM / 2
    chip = np.where(walls & (np.abs(y) > 12.5) & (np.abs(np.abs(x - 75) - 50) < 25), 900, 2000).astype("f4")
    for speck in ((300, 70), (520, 40), (700, 90)):
        cv2.circle(chip, speck, 4, 1200, -1)
    chip = cv2.GaussianBlur(chip, (0, 0), 1.2)
    pictures = np.empty((frames, *SHAPE), np.uint16)
    for frame in range(frames):
        light = chip * np.float32(1 + flicker * rng.uniform(-1, 1))
        for cell in cells:
            near = np.abs(x[0] - cell.x_um(frame)) < 2.2 * cell.radius_um
            along, across = x[:, near] - cell.x_um(frame), y[:, near] - cell.y_um
            stretch = cell.aspect_ratio(cell.x_um(frame)) ** 0.5
            outside_um = np.hypot(along / stretch, across * stretch) - cell.radius_um
            if cell.notch:
                outside_um = np.maximum(outside_um, 5.5 - np.hypot(along, across - cell.radius_um))
            light[:, near] *= 1 + body * (1 - np.tanh(outside_um / 0.3)) / 2
        pictures[frame] = light + 2000 * noise * rng.standard_normal(SHAPE, np.float32)
    return pictures


def save_raw(frames, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    (frames << 4).astype("<u2").tofile(path)
    return path
