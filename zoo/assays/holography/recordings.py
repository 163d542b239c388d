"""An input's frames, with the optics that its file or the settings state."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np

from zoo.assays.holography.settings import HolographySettings
from zoo.errors import UserError
from zoo.io import limits
from zoo.io.damage import report_damage
from zoo.io.files import InputFile, require_path
from zoo.io.image_formats import zarr_groups
from zoo.io.image_formats.optics import Optics, stated_optics
from zoo.io.image_formats.stack import micrometres
from zoo.io.images import open_stacks
from zoo.io.video.reading import Video, gather_frames, open_video

HDF5_SUFFIXES = (".h5", ".hdf5")
_PICTURE_SUFFIXES = (".tif", ".tiff", ".png", ".bmp", ".jpg", ".jpeg", zarr_groups.SUFFIX)
SUFFIXES = (*_PICTURE_SUFFIXES, ".avi", ".mp4", ".mov", ".mkv", *HDF5_SUFFIXES)
WATER = Optics(medium_index=1.333)


def gather(files: list[InputFile], settings: HolographySettings) -> list[InputFile]:
    """Numbered pictures are as often separate cells or fields as frames, so it takes a sign to join them."""

    def is_frame(file: InputFile) -> bool:
        if _is_field(file):
            return False
        return "frame" in file.path.stem.lower() if settings.series is None else settings.series

    frames = gather_frames([file for file in files if is_frame(file)])
    return [*(file for file in files if not is_frame(file)), *frames]


@contextmanager
def open_recording(file: InputFile | str) -> Iterator[tuple[Video, Optics]]:
    path = require_path(file.path if isinstance(file, InputFile) else file)
    with ExitStack() as resources:
        if path.suffix.lower() in HDF5_SUFFIXES:
            yield _open_qpformat(path, resources)
        elif isinstance(file, InputFile) and _is_field(file):
            yield _open_field(file, resources)
        else:
            first = file.parts[0] if isinstance(file, InputFile) and file.parts else path
            yield resources.enter_context(open_video(file)), stated_optics(first)


def complete_optics(path: Path, settings: HolographySettings, stated: Optics) -> Optics:
    optics = settings.optics.over(stated).over(WATER).check(f"{path} states ")
    if lacking := [name for name, value in vars(optics).items() if value is None]:
        raise UserError(
            f"{path} does not state what dry mass needs.",
            setting=("pixel_size_um", "wavelength_nm"),
            remedy=f"Give {' and '.join(name + '=' for name in lacking)}, as in pixel_size_um=0.11 "
            "wavelength_nm=532.",
        )
    return optics


def _is_field(file: InputFile) -> bool:
    """Whether it is an instrument's field, an OME-TIFF set or an OME-Zarr image."""
    return bool(file.field or file.linked) or (file.path.is_dir() and not file.parts)


def _open_field(file: InputFile, resources: ExitStack) -> tuple[Video, Optics]:
    """Its time points, or else its planes, are the frames."""
    stack, *others = resources.enter_context(open_stacks(file))
    if others or stack.sizes.get("C", 1) > 1 or min(stack.time_points, stack.planes) > 1:
        raise UserError(
            f"{file.path} is of a field with several channels, or several planes at each time.",
            setting="pattern",
            remedy="Save the holograms, or the phase, alone; or name their files, as in "
            "pattern=*_{well}_s{field}_w1.",
        )
    count, read_time = stack.time_points * stack.planes, lru_cache(1)(stack.read)

    def read_frame(number: int) -> np.ndarray:
        time, plane = divmod(number, stack.planes)
        colours = read_time(time)[:, plane]
        return colours.mean(axis=0).astype(colours.dtype)

    def fetch(start: int, stop: int) -> np.ndarray:
        return np.array([read_frame(number) for number in range(count)[start:stop]])

    optics = Optics(stack.calibration.x_um).over(stated_optics(file.path))
    return Video(file.path, read_frame(0).shape, count, fetch, is_seekable=True), optics


def _open_qpformat(path: Path, resources: ExitStack) -> tuple[Video, Optics]:
    """qpformat's HDF5: holograms named 0, 1, ..., perhaps a ``reference``, and the optics in metres."""
    import h5py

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
