"""The pixel size and wavelength of holograms and phase maps, and TIFFs that state them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

from zoo.errors import UserError
from zoo.io.damage import report_damage
from zoo.io.images import is_tiff, open_stacks

_WAVELENGTHS_NM = (200, 2000)
_PIXELS_UM = (0.01, 20)
_PLAIN_TIFF_BYTES = 2**31
_MOST_CHANNELS = 4  # more are frames, which ImageJ calls channels unless it is told otherwise


@dataclass(frozen=True)
class Optics:
    pixel_size_um: float | None = None
    wavelength_nm: float | None = None
    medium_index: float | None = None

    def over(self, other: "Optics") -> "Optics":
        """These values, and the other's where there are none."""
        return Optics(*(own or theirs for own, theirs in zip(astuple(self), astuple(other), strict=True)))

    def check(self, prefix: str = "") -> "Optics":
        """A slip of the unit would scale every mass by thousands without another sign."""
        for name, (low, high) in {"wavelength_nm": _WAVELENGTHS_NM, "pixel_size_um": _PIXELS_UM}.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                meant = [value * 1e3**power for power in range(-1, 4) if low <= value * 1e3**power <= high]
                hint = f" Did you mean {name}={meant[0]:g}?" if meant else ""
                unit = "nanometres" if name == "wavelength_nm" else "micrometres in the sample"
                raise UserError(
                    f"{prefix}{name}={value:g}: give it in {unit}, from {low} to {high}.{hint}", setting=name
                )
        return self


def stated_optics(path: Path) -> Optics:
    """A TIFF's calibration, and the ``wavelength_nm`` that ``stack_writer`` puts beside it."""
    if path.suffix.lower() not in (".tif", ".tiff") or not is_tiff(path):
        return Optics()
    with report_damage(path), tifffile.TiffFile(path) as file:
        wavelength_nm = (file.shaped_metadata or [{}])[0].get("wavelength_nm")
    with open_stacks(path) as stacks:
        calibration = stacks[0].calibration
        if 1 < stacks[0].sizes.get("C", 1) <= _MOST_CHANNELS:
            raise UserError(f"{path} has several channels. Save the holograms, or the phase, alone.")
    return Optics(calibration.x_um, wavelength_nm)


@contextmanager
def stack_writer(path: Path, optics: Optics, size_bytes: int) -> Iterator[Callable[[np.ndarray], object]]:
    """Adds a frame at a time to a TIFF that Fiji opens with its scale."""
    assert optics.pixel_size_um is not None
    path.parent.mkdir(parents=True, exist_ok=True)
    with tifffile.TiffWriter(path, bigtiff=size_bytes > _PLAIN_TIFF_BYTES) as file:
        yield partial(
            file.write,
            contiguous=True,
            resolution=(1e4 / optics.pixel_size_um,) * 2,
            resolutionunit="CENTIMETER",
            metadata={"wavelength_nm": optics.wavelength_nm},
        )
