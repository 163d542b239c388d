"""One series of a microscope file, in the same shape whatever the format."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from zoo.errors import UserError

MAX_VOXELS = 2**32
"""The most values that one time point may hold: ten channels of 20,000 x 20,000 pixels."""

COLOURS = ("red", "green", "blue")

_MICROMETRES = {
    "nm": 1e-3,
    "um": 1.0,
    "\N{MICRO SIGN}m": 1.0,
    "\N{GREEK SMALL LETTER MU}m": 1.0,
    "\\u00b5m": 1.0,
    "micron": 1.0,
    "microns": 1.0,
    "micrometer": 1.0,
    "mm": 1e3,
    "cm": 1e4,
    "m": 1e6,
}


@dataclass(frozen=True)
class Calibration:
    """The distance between samples along each axis, or None where the file does not say."""

    x_um: float | None = None
    y_um: float | None = None
    z_um: float | None = None


@dataclass(frozen=True)
class Stack:
    """A series whose pixels are read on demand, one time point at a time.

    `sizes` lists the axes in the order in which they are stored: T, C, Z, Y, X, S (the samples
    of a colour pixel) and any other letter for positions. `fetch` takes an index for some of
    them and returns the array over the rest.
    """

    path: Path
    sizes: Mapping[str, int]
    fetch: Callable[[Mapping[str, int]], np.ndarray]
    name: str = ""
    channel_names: tuple[str, ...] = ()
    calibration: Calibration = Calibration()
    colour: bool = False
    note: str = ""
    position: Mapping[str, int] = field(default_factory=dict)

    @property
    def time_points(self) -> int:
        return self.sizes.get("T", 1)

    @property
    def planes(self) -> int:
        return self.sizes.get("Z", 1)

    def read(self, time: int = 0) -> np.ndarray:
        """One time point as (C, Z, Y, X). Colour loses its alpha, and grey saved as colour is grey."""
        voxels = math.prod(size for axis, size in self.sizes.items() if axis in "CZYXS")
        if voxels > MAX_VOXELS:
            raise UserError(
                f"{self.path} holds {voxels:,} values in one time point, over the limit of "
                f"{MAX_VOXELS:,}. Crop it or split it into tiles."
            )
        index = {**self.position, **({"T": time} if "T" in self.sizes else {})}
        with reading(self.path):
            array = _arrange(self.fetch(index), {a: n for a, n in self.sizes.items() if a not in index})
        if array.dtype.kind == "c":
            raise UserError(f"{self.path} holds complex numbers. Save their magnitude or their phase.")
        if self.colour:
            array = array[:, : 3 if array.shape[1] >= 3 else 1]
            if all(np.array_equal(array[:, 0], array[:, s]) for s in range(1, array.shape[1])):
                array = array[:, :1]
        array = array.reshape(-1, *array.shape[2:])
        dtype = np.uint8 if array.dtype == bool else array.dtype.newbyteorder("=")
        return np.ascontiguousarray(array, dtype=dtype)

    def names(self, channels: int) -> tuple[str, ...]:
        """A name for each channel that `read` returned: empty where the file gives none."""
        if self.colour and channels == len(COLOURS):
            return COLOURS
        return self.channel_names if len(self.channel_names) == channels else ("",) * channels

    def positions(self) -> Iterator[dict[str, int]]:
        """An index for each stage position, tile or scene."""
        axes = [axis for axis in self.sizes if axis not in set("TCZYXS")]
        for index in itertools.product(*(range(self.sizes[axis]) for axis in axes)):
            yield dict(zip(axes, index, strict=True))


def micrometres(length: float | str | None, unit: str) -> float | None:
    """A length from a file's metadata, or None if it is missing, zero or in no unit of length."""
    scale = _MICROMETRES.get(unit.strip().lower())
    if length is None or scale is None:
        return None
    value = abs(float(length)) * scale
    return float(f"{value:.9g}") if 0 < value < math.inf else None  # 0.38, not 0.37999999999999995


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report whatever a format's library raises on a damaged file as that file's fault."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        raise UserError(
            f"{path} cannot be read as a {path.suffix.lstrip('.').upper()} image ({error}). "
            "Check that it was copied whole, or export it again as TIFF."
        ) from error


def _arrange(array: np.ndarray, sizes: Mapping[str, int]) -> np.ndarray:
    complete = {**sizes, **{axis: 1 for axis in "CSZYX" if axis not in sizes}}
    order = list(complete)
    return array.reshape(list(complete.values())).transpose([order.index(a) for a in "CSZYX"])
