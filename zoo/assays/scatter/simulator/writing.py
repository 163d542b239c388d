"""Writing a trace a chunk at a time, in the format that its suffix names."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

CHANNELS = ("forward_scatter", "large_angle_scatter")
_TIMED = [("time_s", "<f8"), *((name, "<f4") for name in CHANNELS)]
CHUNK = 1 << 18
Chunks = Iterable[np.ndarray]
"""Each is float32, with a column for each channel, and all but the last have CHUNK samples."""


def _write_wav(path: Path, chunks: Chunks, rate_hz: int, samples: int) -> None:
    import soundfile

    with soundfile.SoundFile(path, "w", rate_hz, len(CHANNELS), "PCM_16") as file:
        for chunk in chunks:
            file.write(chunk)


def _write_csv(path: Path, chunks: Chunks, rate_hz: int, samples: int) -> None:
    with path.open("wb") as file:
        for at, chunk in enumerate(chunks):
            pl.DataFrame(_add_times(chunk.round(5), at, rate_hz)).write_csv(file, include_header=at == 0)


def _write_npy(path: Path, chunks: Chunks, rate_hz: int, samples: int) -> None:
    """The format has no place for a rate, so each sample carries its time."""
    with path.open("wb") as file:
        header = {"descr": _TIMED, "fortran_order": False, "shape": (samples,)}
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(_add_times(chunk, at, rate_hz).tobytes() for at, chunk in enumerate(chunks))


def _write_tdms(path: Path, chunks: Chunks, rate_hz: int, samples: int) -> None:
    from nptdms import ChannelObject, TdmsWriter

    properties = {"wf_increment": 1 / rate_hz, "wf_start_offset": 0.0}
    with TdmsWriter(path) as file:
        for chunk in chunks:
            columns = zip(CHANNELS, chunk.T.copy(), strict=True)
            file.write_segment([ChannelObject("detectors", *column, properties) for column in columns])


def _write_h5(path: Path, chunks: Chunks, rate_hz: int, samples: int) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file.attrs["sample_rate_hz"] = rate_hz
        for at, chunk in enumerate(chunks):
            for name, column in zip(CHANNELS, chunk.T, strict=True):
                file.require_dataset(name, (samples,), "f4")[at * CHUNK : (at + 1) * CHUNK] = column


def _add_times(chunk: np.ndarray, at: int, rate_hz: int) -> np.ndarray:
    return np.rec.fromarrays([(at * CHUNK + np.arange(len(chunk))) / rate_hz, *chunk.T], _TIMED)


WRITERS = {"wav": _write_wav, "csv": _write_csv, "npy": _write_npy, "tdms": _write_tdms, "h5": _write_h5}
