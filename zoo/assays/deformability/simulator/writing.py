"""12-bit frames in the formats of a high-speed camera."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import tifffile

from zoo.io.video.frames import FRAME_RATE_TAG

PLAYBACK_HZ = 30


def write_video(
    stem: Path, frames: Iterator[np.ndarray], kind: str, count: int, frame_rate_hz: float
) -> Path:
    """Returns the file, or the folder of frames."""
    suffix = {"raw12": ".raw", "tiff": ".tif", "frames": "", "dng": ""}.get(kind, f".{kind}")
    path, first = stem.with_suffix(suffix), next(frames)
    (path.parent if suffix else path).mkdir(parents=True, exist_ok=True)
    frames = chain([first], frames)
    rate = [(FRAME_RATE_TAG, "2i", 1, (round(frame_rate_hz * 100), 100), True)]
    if suffix == ".raw":
        with path.open("wb") as file:
            for frame in frames:
                file.write((_pack_bits(frame) if kind == "raw12" else (frame << 4).astype("<u2")).tobytes())
    elif kind == "tiff":
        pages, shape = (frame << 4 for frame in frames), (count, *first.shape)
        tifffile.imwrite(path, pages, shape=shape, dtype="u2", photometric="minisblack", extratags=rate)
    elif not suffix:
        for number, frame in enumerate(frames, start=1):
            name = f"frame_{number:06}.{'dng' if kind == 'dng' else 'tiff'}"
            tifffile.imwrite(path / name, frame << 4, extratags=rate, metadata=None)
    else:
        _write_movie(path, frames, first.shape)
    return path


def _pack_bits(frame: np.ndarray) -> np.ndarray:
    first, second = frame.reshape(-1, 2).T
    return np.column_stack([first & 255, first >> 8 | (second & 15) << 4, second >> 4]).astype(np.uint8)


def _write_movie(path: Path, frames: Iterator[np.ndarray], shape: tuple[int, ...]) -> None:
    import av

    is_avi = path.suffix == ".avi"
    with av.open(path.absolute(), "w") as container:
        stream = container.add_stream(
            "rawvideo" if is_avi else "libx264",
            PLAYBACK_HZ,
            {} if is_avi else {"crf": "14", "preset": "veryfast"},
            height=shape[0],
            width=shape[1],
            pix_fmt="gray" if is_avi else "yuv420p",
        )
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray((frame >> 4).astype(np.uint8), "gray")))
        container.mux(stream.encode())
