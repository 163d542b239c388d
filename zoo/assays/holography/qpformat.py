"""qpformat's HDF5: holograms named 0, 1, ..., perhaps a ``reference``, and the optics in metres."""

from contextlib import ExitStack
from pathlib import Path

import h5py
import numpy as np

from zoo.errors import UserError
from zoo.io import limits
from zoo.io.damage import report_damage
from zoo.io.image_formats.optics import Optics
from zoo.io.image_formats.stack import micrometres
from zoo.io.video.reading import Video


def open_qpformat(path: Path, resources: ExitStack) -> tuple[Video, Optics]:
    with report_damage(path):
        file = resources.enter_context(h5py.File(path))
        names = sorted(filter(str.isdecimal, file), key=int)
        modality = file.attrs.get("imaging_modality", "")
        if not names or "holography" not in str(modality):
            raise UserError(f"{path} is not qpformat's off-axis holography. Save its holograms as TIFF.")
        first = file[names[0]]
        stated = {**file.attrs, **first.attrs}
        wavelength_um = micrometres(stated.get("wavelength"), "m")
        optics = Optics(
            micrometres(stated.get("pixel size"), "m"),
            wavelength_um and round(1000 * wavelength_um, 6),
            float(stated.get("medium index", 0)) or None,
        )
        height, width = first.shape
        limits.PIXELS.check(path, height * width)
        if any(file[name].shape != first.shape for name in {*names, "reference"} & set(file)):
            raise UserError(f"{path} holds pictures of several sizes. Save each size as a file of its own.")
        reference = file["reference"][()] if "reference" in file else None

    def fetch(start: int, stop: int) -> np.ndarray:
        return np.array([file[name][()] for name in names[start:stop]])

    return Video(path, (height, width), len(names), fetch, is_seekable=True, background=reference), optics
