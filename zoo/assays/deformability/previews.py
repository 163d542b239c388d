"""The report's thumbnails of a recording. Positions in them are x + iy, in their own pixels."""

import cv2
import numpy as np
import polars as pl

from zoo.assays.deformability.recording import Recording, outlines_px
from zoo.assays.deformability.scanning import Scan
from zoo.io.video.reading import Video

WIDEST_PX = 1000
MOST_SNAPSHOTS = 14
SPACING = 1.15
"""Of the snapshots, in their own lengths."""


def make_previews(
    video: Video, found: Scan, recording: Recording, camera_numbers: np.ndarray | None
) -> dict[str, np.ndarray]:
    """``camera_numbers`` are those of the video's frames, if the tracks go by them."""
    if not found.frames:
        return {}
    first, layout = video.read(0, 1)[0], recording.layout
    scale = min(1, WIDEST_PX / video.shape[1])
    low, high = np.quantile(first, [0.001, 0.999])

    def to_thumbnail(picture: np.ndarray) -> np.ndarray:
        grey = ((picture - low) / max(high - low, 1e-9) * 215 + 20).clip(0, 255).astype(np.uint8)
        return cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    # x = 0 and x = 1 um on the axis, from which the report draws the channel.
    pictures = {"first": to_thumbnail(first), "axis": layout.to_picture(np.array([0j, 1])) * scale}
    if (track := _choose_example(recording)).is_empty():
        return pictures
    outlines = outlines_px(track, layout)
    numbers = track["frame"].to_numpy()
    places = numbers if camera_numbers is None else np.argmax(camera_numbers == numbers[:, None], axis=1)
    shown = _choose_snapshots(outlines)
    frames = [video.read(at, at + 1)[0].astype(np.float32) for at in places[shown].tolist()]
    canvas = frames[0].copy()
    for at, frame in zip(shown, frames, strict=True):
        margin = 0.07 * np.ptp(outlines[at].real)
        span = slice(max(0, int(outlines[at].real.min() - margin)), int(outlines[at].real.max() + margin) + 1)
        canvas[:, span] = frame[:, span] * np.median(canvas) / max(np.median(frame), 1e-9)
    return pictures | {
        "snapshots": to_thumbnail(canvas),
        "outlines": outlines[shown] * scale,
        "cell_id": np.array(track["cell_id"][0]),
    }


def _choose_example(recording: Recording) -> pl.DataFrame:
    """A typical one among the first cells: a movie is read from its start to find it."""
    cells = recording.cells.drop_nulls("frames")
    cells = cells.drop_nulls("area_um2") if cells["area_um2"].count() else cells
    early = (cells.filter("kept") if cells["kept"].any() else cells).head(10)
    typical = early.sort(
        "touches_other", pl.col("frames").cast(int) // -5, (pl.col("ar_r1") - pl.median("ar_r1")).abs()
    ).head(1)
    return recording.tracks.join(typical, "cell_id", "semi", maintain_order="left")


def _choose_snapshots(outlines: np.ndarray) -> list[int]:
    middles, lengths, shown = outlines.real.mean(axis=1), np.ptp(outlines.real, axis=1), [0]
    for at in range(1, len(outlines)):
        if abs(middles[at] - middles[shown[-1]]) > SPACING * (lengths[at] + lengths[shown[-1]]) / 2:
            shown.append(at)
    return shown[:: -(-len(shown) // MOST_SNAPSHOTS)]
