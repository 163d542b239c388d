"""Plain pictures of wells that share nothing with the simulator which the network learnt from."""

import cv2
import numpy as np


def well(discs, seed=0, shape=(300, 400), clutter=True):
    """Dark discs of (x, y, radius) under uneven light, among specks and scratches, inside a rim."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape)
    light = rng.uniform(150, 210) + clutter * rng.uniform(-50, 50) * (x / shape[1] - 0.5)
    picture = light.copy()
    for centre_x, centre_y, radius in discs:
        extent = np.hypot(x - centre_x, y - centre_y) / radius
        shade = rng.uniform(0.3, 0.65) - rng.uniform(0, 0.2) * (extent < rng.uniform(0.3, 0.7))
        picture = np.where(extent < 1, light * shade + rng.normal(0, rng.uniform(2, 10), shape), picture)
    if clutter:
        picture[np.hypot(x - shape[1] / 2, y - shape[0] / 2) > rng.uniform(0.5, 0.6) * shape[1]] *= 0.3
        for _ in range(20):
            cv2.circle(
                picture, rng.integers(shape[::-1]).tolist(), int(rng.integers(1, 5)), rng.uniform(40, 110), -1
            )
        for _ in range(2):
            cv2.line(picture, *rng.integers(shape[::-1], size=(2, 2)).tolist(), 80, int(rng.integers(1, 4)))
    picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 1.5)) + rng.normal(0, 3, shape)
    return picture.clip(0, 255).astype(np.uint8)
