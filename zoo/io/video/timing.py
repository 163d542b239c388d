"""Frames that a camera dropped, from the timestamps or the numbers of those that it kept."""

from dataclasses import replace

import numpy as np

from zoo.io.video.reading import Video

MOST_MISSING = 10**7


def frame_period(stamps: np.ndarray) -> float:
    """The usual step between sorted timestamps where no frame is dropped; 0 for a lone frame."""
    if not len(steps := np.diff(stamps)):
        return 0.0
    return float(steps[steps <= 1.5 * np.quantile(steps, 0.25, method="lower")].mean())


def number_frames(video: Video, stamps: np.ndarray, period: float) -> Video:
    """``video`` with each frame's number in the camera's count, if any were dropped.

    Args:
        video: The frames that are there.
        stamps: Their sorted timestamps, in whole ticks of any clock.
        period: The ticks from one frame to the next.
    """
    steps = np.diff(stamps)
    if period <= 0 or not len(steps):
        return video
    # Neither a stamp that was rounded, nor a late one that the next makes up for, is a gap.
    excess = steps - period - (period - np.append(steps[1:], period)).clip(min=0)
    missing = np.where(steps - period > 0.99, np.rint(excess / period), 0).clip(min=0)
    if not 0 < missing.sum() < MOST_MISSING:
        return video
    video.notes.append(f"{int(missing.sum())} frames are missing. The others keep their times.")
    return replace(video, numbers=np.cumsum([0, *(missing + 1)]).astype(np.int64))
