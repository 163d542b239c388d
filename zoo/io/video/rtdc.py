"""RT-DC's HDF5 files. They hold a picture for each event, so a frame with two cells is there twice."""

from contextlib import ExitStack
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (most files are compressed with one of its filters)
import numpy as np

from zoo.errors import UserError
from zoo.io import limits
from zoo.io.video.reading import Video


def open_recording(path: Path, resources: ExitStack) -> Video:
    file = resources.enter_context(h5py.File(path, "r"))
    if "events/image" not in file:
        raise UserError(f"{path} holds no pictures (events/image). Export it again with its images.")
    events, images = file["events"], file["events/image"]
    count, height, width = images.shape
    limits.FRAMES.check(path, count)
    limits.PIXELS.check(path, height * width)
    numbers = np.arange(count)
    if len(events.get("frame", ())) >= count > 0:
        numbers = events["frame"][:count].astype(np.int64)
    repeats = np.flatnonzero(np.diff(numbers) == 0) + 1
    # Old files keep the number as a float32, in which late frames collide.
    rows = np.delete(np.arange(count), [at for at in repeats if np.array_equal(*images[at - 1 : at + 1])])

    def fetch(start: int, stop: int) -> np.ndarray:
        wanted = rows[start:stop]
        return images[wanted[0] : wanted[-1] + 1][wanted - wanted[0]] if len(wanted) else images[:0]

    rate, size = (file.attrs.get(f"imaging:{name}") for name in ("frame rate", "pixel size"))
    return Video(
        path,
        (height, width),
        len(rows),
        fetch,
        frame_rate_hz=float(rate) if rate else None,
        pixel_size_um=float(f"{size:.6g}") if size else None,
        numbers=numbers[rows],
        are_events=True,
        background=events["image_bg"][0] if len(events.get("image_bg", ())) else None,
    )
