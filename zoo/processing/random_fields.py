"""Random draws that augmentation and the simulators share."""

import cv2
import numpy as np

Rng = np.random.Generator


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def smooth_noise(rng: Rng, shape: tuple[int, ...], grain_px: float) -> np.ndarray:
    """Smooth noise with a spread of about 1."""
    coarse = rng.standard_normal([int(side / grain_px) + 2 for side in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma_px)


def camera_noise(rng: Rng, shape: tuple[int, ...]) -> np.ndarray:
    """White or slightly smoothed noise with a spread of 1."""
    noise = rng.standard_normal(shape, dtype=np.float32)
    if rng.random() < 0.5:
        noise = blur(noise, rng.uniform(0.4, 1.0))
    return noise / noise.std()
