"""Outlines as radii at even angles. The first points along the flow, and the next turn towards +y."""

import numpy as np

STORED_RAYS = 32
RADII = [f"r{ray:02}_um" for ray in range(STORED_RAYS)]


def directions(rays: int) -> np.ndarray:
    return np.exp(2j * np.pi * np.arange(rays) / rays).astype(np.complex64)


def points(radii: np.ndarray) -> np.ndarray:
    """x + iy of each corner."""
    return radii * directions(radii.shape[-1])


def measure(radii: np.ndarray) -> dict[str, np.ndarray]:
    """Of (N, rays) outlines, in micrometres. ``centre`` is the centroid, as x + iy from the rays' origin."""
    rays = radii.shape[1]
    way, radii = directions(rays), radii.astype(np.float64)
    squares, step = radii**2, 2 * np.pi / rays
    area = squares.sum(axis=1) * step / 2
    centre = (squares * radii) @ way * step / 3 / area
    along, across = (
        squares**2 @ part(way) ** 2 * step / 4 / area - part(centre) ** 2 for part in (np.real, np.imag)
    )
    corners = points(radii.astype(np.float32))
    # A polygon is shorter than the curve through its corners: by this much, for a circle.
    perimeter = np.abs(corners - np.roll(corners, 1, axis=1)).sum(axis=1) / np.sinc(1 / rays)
    return {
        "centre": centre,
        "area_um2": area,
        "perimeter_um": perimeter,
        "aspect_ratio": np.sqrt(along / across),
        "deformability": (1 - 2 * np.sqrt(np.pi * area) / perimeter).clip(min=0),
    }


def draw_masks(radii: np.ndarray, size_px: int, field: float) -> np.ndarray:
    """(N, Y, X): the share of each pixel that an outline covers, in a square of side ``field``."""
    pixel = field / size_px
    y, x = (np.indices((size_px, size_px)) - (size_px - 1) / 2) * pixel
    rays = radii.shape[1]
    before, share = np.divmod(np.arctan2(y, x) / (2 * np.pi) * rays, 1)
    reach = radii[:, before.astype(int)] * (1 - share) + radii[:, before.astype(int) + 1] * share
    return ((reach - np.hypot(y, x)) / pixel + 0.5).clip(0, 1).astype(np.float32)
