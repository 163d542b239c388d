"""A trace for the app, a few cells at a time. Only the seconds around them are decoded."""

import math
import tempfile
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from zoo.assays.base import Tables
from zoo.assays.scatter.channels import choose_channels, choose_sample_rate
from zoo.assays.scatter.decoding import decode
from zoo.assays.scatter.device import Device
from zoo.assays.scatter.flow.viewer import preview_events
from zoo.assays.scatter.readers.reading import open_trace
from zoo.assays.scatter.settings import ScatterSettings
from zoo.assays.viewing import Chart, Preview, Row, Sample, Spot, Viewer, find_closest
from zoo.errors import UserError
from zoo.io.files import InputFile
from zoo.io.tables.fcs import is_fcs

SLITS_IN_A_WINDOW = 500
WINDOWS_IN_A_BLOCK = 40
_SHOWN_MARGIN, _DECODED_MARGIN = 0.1, 5
"""In windows."""
_AXES = ("forward scatter", "large-angle scatter")


def preview(file: InputFile, settings: ScatterSettings) -> Preview:
    if is_fcs(file.path):
        return preview_events(file, settings)
    device = Device(settings)
    with open_trace(file.path) as trace:
        channels = tuple(choose_channels(file.path, trace, settings))
        rate_hz = choose_sample_rate(file.path, trace, device)[0]
    samples = _spool_samples(file.path, file.path.stat().st_mtime_ns, channels)
    window_s = float(f"{SLITS_IN_A_WINDOW * device.finest_s:.1g}")

    def read_windows(first: float, last: float) -> tuple[int, np.ndarray]:
        start = max(0, round(first * window_s * rate_hz))
        return start, np.array(samples[start : round(last * window_s * rate_hz)].T, order="C")

    @lru_cache(maxsize=2)
    def events(block: int) -> pl.DataFrame:
        first = block * WINDOWS_IN_A_BLOCK
        start, signals = read_windows(first - _DECODED_MARGIN, first + WINDOWS_IN_A_BLOCK + _DECODED_MARGIN)
        found = decode([list(signals)], rate_hz, device).tables["events"].with_row_index("id", offset=1)
        return found.with_columns(pl.col("time_s") + start / rate_hz).with_columns(
            start="time_s", stop=pl.col("time_s") + pl.col("duration_s").fill_null(0)
        )

    def view(window: int) -> Chart:
        start, signals = read_windows(window - _SHOWN_MARGIN, window + 1 + _SHOWN_MARGIN)
        times = pl.Series("time (s)", (start + np.arange(signals.shape[1])) / rate_hz)
        shown = events(window // WINDOWS_IN_A_BLOCK).filter(pl.col("time_s").is_between(times[0], times[-1]))
        lines = pl.DataFrame(dict(zip(_AXES, signals, strict=False)))
        return Chart("Events are shaded.", "events", shown, {}, times, lines)

    def first() -> int:
        windows = (events(0).filter("kept")["time_s"] // window_s).cast(pl.Int64)
        return min(windows.filter(windows < WINDOWS_IN_A_BLOCK).mode(), default=0)

    def find(row: Row, tables: Tables) -> Spot:
        if "time_s" not in row:
            return Spot(first())
        window = int(max(0, row["time_s"]) // window_s)
        return Spot(window, find_closest(view(window).objects, row, "time_s"))

    return Preview("window", math.ceil(len(samples) / rate_hz / window_s - 1e-9), view, find, first)


@lru_cache(maxsize=2)
def _spool_samples(path: Path, modified_ns: int, channels: tuple[int, ...]) -> np.ndarray:
    """A trace can only be read from its start, so a copy waits on disk."""
    with open_trace(path) as trace, tempfile.TemporaryFile() as spool:
        for piece in trace.read(channels):
            spool.write(np.stack(piece, axis=1).astype(np.float32).tobytes())
        if not spool.tell():
            raise UserError(f"{path} holds no samples.")
        spool.flush()
        return np.memmap(spool, np.float32, "r").reshape(-1, len(channels))


def _list_unused(files: Sequence[Path]) -> Collection[str]:
    kinds = set(map(is_fcs, files))
    if kinds == {True}:
        return ScatterSettings.__annotations__.keys() - {"compensation", "classifier"}
    return () if True in kinds else ["compensation"]


VIEWER = Viewer(
    preview,
    Sample({"runs": "3", "duration_s": "3"}),
    plotted=("events", "x_um", "forward_scatter"),
    compared=("events", {"value": "forward_scatter"}),
    first=(
        "compensation",
        "sample_rate_hz",
        "flow_rate_ul_min",
        "forward_channel",
        "large_angle_channel",
        "classifier",
    ),
    models={"classifier": ("svm.scatter_sim",)},
    list_unused=_list_unused,
)
