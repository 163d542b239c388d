"""Writing a trace a chunk at a time, in the format that its suffix names."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

Chunks = Iterable[np.ndarray]
"""Each is float32, with a column for each channel."""


def write_trace(path: Path, chunks: Chunks, names: Sequence[str], rate_hz: int, samples: int) -> None:
    writers = {"wav": _write_wav, "csv": _write_csv, "npy": _write_npy, "tdms": _write_tdms, "h5": _write_h5}
    writers[path.suffix[1:]](path, chunks, names, rate_hz, samples)


def _write_wav(path: Path, chunks: Chunks, names: Sequence[str], rate_hz: int, samples: int) -> None:
    import soundfile

    with soundfile.SoundFile(path, "w", rate_hz, len(names), "PCM_16") as file:
        for chunk in chunks:
            file.write(chunk)


def _write_csv(path: Path, chunks: Chunks, names: Sequence[str], rate_hz: int, samples: int) -> None:
    with path.open("wb") as file:
        for start, chunk in _enumerate_samples(chunks):
            columns = {"time_s": (start + np.arange(len(chunk))) / rate_hz}
            table = pl.DataFrame(columns | dict(zip(names, chunk.T.round(5), strict=True)))
            table.write_csv(file, include_header=start == 0)


def _write_npy(path: Path, chunks: Chunks, names: Sequence[str], rate_hz: int, samples: int) -> None:
    """The format has no place for a rate, so each sample carries its time."""
    kind = np.dtype([("time_s", "f8"), *((name, "f4") for name in names)])
    with path.open("wb") as file:
        header = {"descr": kind.descr, "fortran_order": False, "shape": (samples,)}
        np.lib.format.write_array_header_1_0(file, header)
        for start, chunk in _enumerate_samples(chunks):
            times = (start + np.arange(len(chunk))) / rate_hz
            file.write(np.rec.fromarrays([times, *chunk.T], kind).tobytes())


def _write_tdms(path: Path, chunks: Chunks, names: Sequence[str], rate_hz: int, samples: int) -> None:
    from nptdms import ChannelObject, TdmsWriter

    properties = {"wf_increment": 1 / rate_hz, "wf_start_offset": 0.0}
    with TdmsWriter(path) as file:
        for chunk in chunks:
            columns = zip(names, chunk.T.copy(), strict=True)
            file.write_segment([ChannelObject("detectors", *column, properties) for column in columns])


def _write_h5(path: Path, chunks: Chunks, names: Sequence[str], rate_hz: int, samples: int) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs["sample_rate_hz"] = rate_hz
        datasets = [file.create_dataset(name, (samples,), "f4") for name in names]
        for start, chunk in _enumerate_samples(chunks):
            for dataset, column in zip(datasets, chunk.T, strict=True):
                dataset[start : start + len(column)] = column


def _enumerate_samples(chunks: Chunks) -> Iterable[tuple[int, np.ndarray]]:
    start = 0
    for chunk in chunks:
        yield start, chunk
        start += len(chunk)
