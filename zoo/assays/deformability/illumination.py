"""Flicker correction: each frame's gain and the camera's black level, estimated from the frames alone."""

from dataclasses import dataclass

import numpy as np

MOST_DEPTHS = 20


@dataclass(frozen=True)
class Illumination:
    """Each of these follows an offset or a gain of the frames, so that neither changes a result."""

    levels: np.ndarray
    """Each frame's median."""
    black: float
    """The grey level that flicker leaves as it is."""
    depth: float
    """From the usual grey to the darkest wall, or the cells' contrast if that is more."""

    @classmethod
    def measure(cls, samples: np.ndarray) -> "Illumination":
        """Of (N, Y, X) frames."""
        pixels = samples[:, ::3, ::7].reshape(len(samples), -1)
        levels = np.median(pixels, axis=1)
        level, centred = float(np.median(levels)), pixels - levels[:, None]
        scene, flicker = np.median(centred, axis=0), levels - level
        changes = centred - scene
        swings = np.maximum(np.abs(changes).max(axis=1), 4 * np.abs(flicker))
        depth = max(-float(scene.min()), float(np.quantile(swings, 0.9, method="lower")), 1e-30)
        # Light that doubles the way from black to grey also doubles the scene's contrast.
        contrasts = changes @ (scene / depth) / depth / max(float(np.square(scene / depth).sum()), 1e-12)
        is_telling = np.abs(flicker) > 1.01 * np.median(np.abs(flicker))
        slopes = (contrasts - np.median(contrasts))[is_telling] * depth / flicker[is_telling]
        slope = np.clip(np.median(slopes), 1 / MOST_DEPTHS, 1) if len(slopes) else 0.5
        return cls(levels, level - depth / float(slope), depth)

    def remove_flicker(self, samples: np.ndarray) -> np.ndarray:
        """The frames above black, at the usual brightness. A stray dark or bright one is left out."""
        levels = self.levels - np.float32(self.black)
        level = np.median(levels)
        is_lit = (levels > level / 2) & (levels < 2 * level)
        if not is_lit.any():
            return samples - np.float32(self.black)
        lit = samples[is_lit]
        lit -= np.float32(self.black)
        lit *= (level / levels[is_lit])[:, None, None]
        return lit
