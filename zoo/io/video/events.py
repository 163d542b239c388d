"""What an RT-DC file stores beside its pictures: each event's features, and the conditions of the flow."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Setup:
    """None where the file does not say."""

    chip_region: str | None = None
    channel_width_um: float | None = None
    flow_rate_ul_s: float | None = None
    medium: str | None = None
    temperature_c: float | None = None


@dataclass(frozen=True)
class StoredEvents:
    features: pl.DataFrame
    """A row for each event, under the file's names. The column ``_event`` counts from 0."""
    pictured: np.ndarray
    """The event of each of the video's frames."""
    places_px: np.ndarray | None
    """x + iy of the cell in each of those frames, or NaN. None if the events are raw frames."""
    pixel_size_um: float | None
    setup: Setup

    def excerpt(self, start: int, stop: int) -> "StoredEvents":
        """The events of the frames from ``start`` to ``stop``."""
        pictured = self.pictured[start:stop]
        places_px = None if self.places_px is None else self.places_px[start:stop]
        return replace(self, features=self.features[pictured], pictured=pictured, places_px=places_px)
