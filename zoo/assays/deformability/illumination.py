"""Flicker correction: each frame's gain and the camera's black level, estimated from the frames alone."""

import numpy as np

MOST_DEPTHS = 20


def remove_flicker(samples: np.ndarray) -> tuple[np.ndarray, float, float]:
    """(N, Y, X) frames above black and at the usual brightness, less any stray one; black; and their depth.

    Black is the grey level that flicker leaves as it is. The depth reaches from the usual grey to the darkest
    wall, or is the cells' contrast if that is more. Both follow an offset or a gain of the frames, so that
    neither changes a result.
    """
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
    black = level - depth / float(np.clip(np.median(slopes), 1 / MOST_DEPTHS, 1) if len(slopes) else 0.5)
    usual = np.median(levels := levels - np.float32(black))
    if not (is_lit := (levels > usual / 2) & (levels < 2 * usual)).any():
        return samples - np.float32(black), black, depth
    lit = samples[is_lit]
    lit -= np.float32(black)
    lit *= (usual / levels[is_lit])[:, None, None]
    return lit, black, depth
