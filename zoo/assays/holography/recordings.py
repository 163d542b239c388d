"""An input's frames, with the optics that its file or the settings state."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from zoo.assays.holography.settings import HolographySettings
from zoo.errors import UserError
from zoo.io.files import InputFile, require_path
from zoo.io.image_formats.optics import Optics, stated_optics
from zoo.io.video.reading import Video, gather_frames, open_video

HDF5_SUFFIXES = (".h5", ".hdf5")
SUFFIXES = (".tif", ".tiff", ".png", ".bmp", ".jpg", ".jpeg", ".avi", ".mp4", ".mov", ".mkv", *HDF5_SUFFIXES)
WATER = Optics(medium_index=1.333)


def gather(files: list[InputFile], settings: HolographySettings) -> list[InputFile]:
    """Numbered pictures are as often separate cells or fields as frames, so it takes a sign to join them."""

    def is_frame(file: InputFile) -> bool:
        return "frame" in file.path.stem.lower() if settings.series is None else settings.series

    frames = gather_frames([file for file in files if is_frame(file)])
    return [*(file for file in files if not is_frame(file)), *frames]


@contextmanager
def open_recording(file: InputFile | str) -> Iterator[tuple[Video, Optics]]:
    path = require_path(file.path if isinstance(file, InputFile) else file)
    if path.suffix.lower() in HDF5_SUFFIXES:
        from zoo.assays.holography.qpformat import open_qpformat

        with ExitStack() as resources:
            yield open_qpformat(path, resources)
        return
    with open_video(file) as video:
        yield video, stated_optics(file.parts[0] if isinstance(file, InputFile) and file.parts else path)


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
