"""One recording's detections as tracks and cells, in micrometres along its channel."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from zoo.assays.deformability.channel import Walls, find_walls
from zoo.assays.deformability.features import FEATURES, add_moments, measure_hulls, measure_tracks
from zoo.assays.deformability.filters import apply_quality_filters, flag_detections, summarize_tracks
from zoo.assays.deformability.scanning import Scan
from zoo.assays.deformability.segmentation import Detections
from zoo.assays.deformability.settings import DeformabilitySettings
from zoo.assays.deformability.tracking import find_flow_direction, link_tracks
from zoo.errors import UserError
from zoo.processing.contours import RADII, STORED_RAYS, measure, points

ROWS_AT_ONCE = 20_000
SHIFT_BITS = 4


@dataclass(frozen=True)
class Layout:
    """The transform between the picture's pixels and the channel's coordinates."""

    pixel_um: float
    width_px: int
    direction: int
    walls: Walls

    def to_channel(self, place_px: np.ndarray) -> np.ndarray:
        """Both as x + iy."""
        x_um = (place_px.real if self.direction > 0 else self.width_px - place_px.real) * self.pixel_um
        y_um = place_px.imag * self.pixel_um - self.walls.axis_um - self.walls.tilt * x_um
        return x_um - (self.walls.start_um or 0) + 1j * y_um

    def to_picture(self, place_um: np.ndarray) -> np.ndarray:
        x_um = place_um.real + (self.walls.start_um or 0)
        y_px = (place_um.imag + self.walls.axis_um + self.walls.tilt * x_um) / self.pixel_um
        x_px = x_um / self.pixel_um
        return (x_px if self.direction > 0 else self.width_px - x_px) + 1j * y_px


@dataclass(frozen=True)
class Recording:
    layout: Layout
    tracks: pl.DataFrame
    """With the outlines' radii. ``reason`` is the detection's own."""
    cells: pl.DataFrame


def tabulate_scan(
    found: Scan, settings: DeformabilitySettings, numbers: np.ndarray | None = None
) -> Recording:
    """``settings`` hold the recording's calibration. ``numbers`` are the frames', if some are left out."""
    # In a film every cell enters and leaves by halves. Those detections say nothing of it.
    detections = found.detections if settings.events else found.detections.take(~found.detections.at_end)
    detections = detections if numbers is None else detections._replace(frame=numbers[detections.frame])
    layout = _find_layout(detections, found, settings)
    detections = detections.take(np.lexsort([layout.direction * detections.place.real, detections.frame]))
    rays = detections.radii.shape[1]
    order = np.arange(rays) if layout.direction > 0 else (rays // 2 - np.arange(rays)) % rays
    radii_um = detections.radii[:, order] * np.float32(layout.pixel_um)
    parts = [slice(at, at + ROWS_AT_ONCE) for at in range(0, max(1, len(radii_um)), ROWS_AT_ONCE)]
    origins = layout.to_channel(detections.place)
    shapes = pl.concat(_measure_shapes(radii_um[part], origins[part]) for part in parts)
    frame, cell_id = detections.frame, np.arange(len(radii_um)) + 1
    if not settings.events:
        x_um, y_um, area_um2 = (shapes[name].to_numpy(writable=True) for name in ("x_um", "y_um", "area_um2"))
        cell_id = link_tracks(frame, x_um, y_um, np.sqrt(area_um2 / np.pi))
    tracks = pl.DataFrame({"cell_id": cell_id, "frame": frame}).with_columns(
        time_s=pl.col("frame") / pl.lit(settings.frame_rate_hz, pl.Float64),
        **shapes.to_dict(),
        edge_width_um=detections.edge_width * layout.pixel_um,
        touches_other=detections.touches_other,
        _at_border=detections.at_end | detections.at_side,
        _is_open=detections.is_open,
        _row=np.arange(len(frame)),
    )
    tracks = flag_detections(tracks.sort("cell_id", maintain_order=True))
    zones_um = None if layout.walls.start_um is None else settings.zones_um
    features = add_moments(measure_tracks(tracks.filter(pl.col("reason").is_null()), zones_um), radii_um)
    edges_um = sorted(layout.to_channel(np.array([0j, layout.width_px])).real.tolist())
    cells = summarize_tracks(tracks, sum(zones_um) if zones_um else None, tuple(edges_um))
    cells = cells.join(features, "cell_id", "left", maintain_order="left")
    cells = cells.select("cell_id", *FEATURES, pl.exclude("cell_id", *FEATURES))
    stored = radii_um[tracks["_row"].to_numpy(), :: rays // STORED_RAYS].round(3)
    tracks = tracks.drop("_row").hstack(pl.DataFrame(stored, RADII, orient="row"))
    return Recording(layout, tracks, apply_quality_filters(cells, settings, has_channel=zones_um is not None))


def outlines_px(tracks: pl.DataFrame, layout: Layout) -> np.ndarray:
    """(rows, rays): the vertices of each row's contour in the picture, as x + iy."""
    middles = tracks["x_um"].to_numpy() + 1j * tracks["y_um"].to_numpy()
    return layout.to_picture(middles[:, None] + points(tracks.select(RADII).to_numpy()))


def to_subpixels(outlines: np.ndarray) -> np.ndarray:
    """Vertices as OpenCV draws them with ``shift=SUBPIXEL_BITS``. It counts from a pixel's centre."""
    vertices = np.stack([outlines.real, outlines.imag], axis=-1) - 0.5
    return np.rint(vertices * 2**SHIFT_BITS).astype(np.int32)


def _find_layout(detections: Detections, found: Scan, settings: DeformabilitySettings) -> Layout:
    assert settings.pixel_size_um is not None
    pixel_um, shape = settings.pixel_size_um, found.shape
    direction = -1 if settings.flow == "left" else 1
    if settings.flow == "auto" and not settings.events:
        detections = detections.take(np.lexsort([detections.place.real, detections.frame]))
        place_um, radius_um = detections.place * pixel_um, detections.radii.mean(axis=1) * pixel_um
        direction = find_flow_direction(detections.frame, place_um.real, place_um.imag, radius_um)
    walls = _find_walls_in_picture(found, direction, pixel_um, settings.zones_um)
    if settings.channel_start_um is not None:
        room_um = shape[1] * pixel_um - sum(settings.zones_um)
        if not -settings.zones_um[0] / 2 < settings.channel_start_um < room_um + settings.zones_um[2] / 2:
            raise UserError(
                f"channel_start_um={settings.channel_start_um:g} puts the channel outside the picture, "
                f"which is {shape[1] * pixel_um:.0f} um long.",
                setting=("channel_start_um", "pixel_size_um", "zones_um"),
                remedy="Measure from the edge at which the cells come in, and check pixel_size_um and "
                "zones_um.",
            )
        walls = replace(walls, start_um=settings.channel_start_um)
    if settings.channel_axis_um is not None:
        walls = replace(walls, axis_um=settings.channel_axis_um, tilt=0.0)
    return Layout(pixel_um, shape[1], direction, replace(walls, start_um=None) if settings.events else walls)


def _find_walls_in_picture(found: Scan, direction: int, pixel_um: float, zones_um: list[float]) -> Walls:
    """The background is mirrored, and lacks the last rows and columns that filled no bin."""
    background, shape, binning = found.background, found.shape, found.binning
    if background is None:
        return Walls(None, shape[0] * pixel_um / 2)
    mirror = background.mirror
    is_reversed = mirror.flip_x != (direction < 0)
    picture = np.ascontiguousarray(background.fine[:, :: -1 if is_reversed else 1])
    walls = find_walls(picture, pixel_um * binning, zones_um)
    if is_reversed and walls.start_um is not None:
        walls = replace(walls, start_um=walls.start_um + shape[1] % binning * pixel_um)
    if mirror.flip_y:
        walls = replace(walls, axis_um=shape[0] * pixel_um - walls.axis_um, tilt=-walls.tilt)
    return walls


def _measure_shapes(radii_um: np.ndarray, origins_um: np.ndarray) -> pl.DataFrame:
    shape = measure(radii_um)
    middle, hulls = origins_um + shape.pop("centre"), measure_hulls(radii_um)
    return pl.DataFrame({"x_um": middle.real, "y_um": middle.imag, **shape, "hull_ratio": hulls})
