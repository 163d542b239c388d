"""WAV, NumPy, TDMS and HDF5. Each library is imported only for its own files."""

import logging
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import repeat
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from zoo.assays.scatter.readers.trace import MOST_CHANNELS, PIECE, Channel, Trace, join_channels, stated_rate

_TDMS_LEAD_BYTES, _TDMS_BIG_ENDIAN = 28, 1 << 6


def cut_short(samples: int) -> str:
    return f"The file is truncated. Its {samples:,} whole samples were read."


def open_wav(path: Path, opened: ExitStack) -> Trace:
    """Whole numbers become shares of full scale, as is the custom with sound."""
    import soundfile

    file = opened.enter_context(soundfile.SoundFile(path))

    def read(chosen: Sequence[int]) -> Iterator[Sequence[np.ndarray]]:
        file.seek(0)
        # NumPy converts the commonest kind of sample several times faster than the library does.
        kind, scale = ("int16", 2**-15) if file.subtype == "PCM_16" else ("float32", 1)
        while len(piece := file.read(PIECE, kind, always_2d=True)):
            shares = piece * np.float32(scale)
            yield [shares[:, index] for index in chosen]

    sizes = re.findall(r"(?:data|riff|Riff size) : (\d+) \(should be (\d+)", file.extra_info)
    is_short = any(int(stated) > int(found) for stated, found in sizes)
    return Trace([""] * file.channels, read, file.samplerate, [cut_short(file.frames)] if is_short else [])


def open_tdms(path: Path, opened: ExitStack) -> Trace:
    from nptdms import TdmsFile
    from nptdms.log import log_manager

    log_manager.set_level(logging.ERROR)
    file = opened.enter_context(TdmsFile.open(path))
    found = [(group, channel) for group in file.groups() for channel in group.channels()]
    found = [(group, channel) for group, channel in found if len(channel) and channel.dtype.kind in "iuf"]
    if not found:
        return join_channels(path, [], None)
    several = len({group.name for group, _ in found}) > 1
    channels = [
        Channel(f"{group.name}/{data.name}" if several else data.name, len(data), data)
        for group, data in found
    ]
    group, longest = max(found, key=lambda pair: len(pair[1]))
    rate_hz = stated_rate(longest.properties | group.properties | file.properties)
    is_short = file.file_status.incomplete_final_segment or not _ends_with_a_segment(path)
    return join_channels(path, channels, rate_hz, [cut_short(len(longest))] if is_short else [])


def _ends_with_a_segment(path: Path) -> bool:
    """The library stops in silence where a TDMS file is cut inside a segment's header."""
    position, size = 0, path.stat().st_size
    with path.open("rb") as file:
        while position < size and len(lead := file.read(_TDMS_LEAD_BYTES)) == _TDMS_LEAD_BYTES:
            order: Literal["big", "little"] = "big" if lead[4] & _TDMS_BIG_ENDIAN else "little"
            position += _TDMS_LEAD_BYTES + int.from_bytes(lead[12:20], order)
            file.seek(min(position, size))
    return position == size


def open_hdf5(path: Path, opened: ExitStack) -> Trace:
    import h5py
    import hdf5plugin  # noqa: F401

    file = opened.enter_context(h5py.File(path, "r"))
    file.visit((names := list[str]()).append)
    datasets = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
    channels, properties = [], dict[str, Any]()
    for name, data in sorted(datasets.items(), key=lambda pair: -(pair[1].size or 0)):
        properties |= dict(data.attrs) | dict(data.parent.attrs) | properties
        if data.size == 1:
            properties.setdefault(name.rpartition("/")[2], data[()])
        elif data.size:
            channels += _list_channels(name, repeat(data))
    return join_channels(path, channels, stated_rate(properties | dict(file.attrs)))


def open_npy(path: Path, opened: ExitStack) -> Trace:
    array = _NpyStream(opened.enter_context(path.open("rb")))
    return join_channels(path, _list_channels("", repeat(array)), None)


def open_npz(path: Path, opened: ExitStack) -> Trace:
    archive = opened.enter_context(zipfile.ZipFile(path))

    def open_member(member: str) -> "_NpyStream":
        return _NpyStream(opened.enter_context(archive.open(member)))

    channels, properties = [], {}
    for member in archive.namelist():
        array, name = open_member(member), member.removesuffix(".npy")
        if np.prod(array.shape) == 1 and array.dtype.kind in "iuf":
            properties[name] = array.values(0, 1)
        else:
            # A stream for each channel, since going back in a compressed one means starting again.
            channels += _list_channels(name, map(open_member, repeat(member)))
    return join_channels(path, channels, stated_rate(properties))


class _NpyStream:
    """An array in NumPy's format. Mapping it instead would count the whole file as memory in use."""

    def __init__(self, stream: IO[bytes]) -> None:
        is_first = np.lib.format.read_magic(stream) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if is_first else np.lib.format.read_array_header_2_0
        self.shape, self._is_fortran, self.dtype = header(stream)
        self._stream, self._offset = stream, stream.tell()

    def values(self, start: int, stop: int) -> np.ndarray:
        self._stream.seek(self._offset + start * self.dtype.itemsize)
        count = stop - start
        return np.frombuffer(self._stream.read(count * self.dtype.itemsize), self.dtype, count)

    def __getitem__(self, key: Any) -> np.ndarray:
        """A slice; with two axes, a slice of one row or column."""
        if isinstance(key, slice):
            return self.values(key.start, key.stop)
        outer, inner = key[::-1] if self._is_fortran else key
        width = self.shape[0 if self._is_fortran else 1]
        if isinstance(outer, slice):
            return self.values(outer.start * width, outer.stop * width)[inner::width]
        return self.values(outer * width + inner.start, outer * width + inner.stop)


def _list_channels(name: str, copies: Iterator[Any]) -> list[Channel]:
    """An array's fields, rows or columns, each of which reads from one of its ``copies``."""
    shape, dtype = (array := next(copies)).shape, array.dtype
    if len(shape) == 1 and dtype.names:
        return [Channel(key, shape[0], next(copies), key) for key in dtype.names if dtype[key].kind in "iuf"]
    if len(shape) == 1 and dtype.kind in "iuf":
        return [Channel(name, shape[0], array)]
    if len(shape) == 2 and dtype.kind in "iuf" and min(shape) <= MOST_CHANNELS:
        names = [name] if min(shape) == 1 else [name and f"{name}[{at + 1}]" for at in range(min(shape))]
        return [Channel(own, max(shape), next(copies), at) for at, own in enumerate(names)]
    return []
