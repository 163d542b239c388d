"""The holography features, from a table of them or from single cells' phase maps."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from zoo.errors import UserError
from zoo.io.tables.reading import TABLE_SUFFIXES
from zoo.processing.encoders.features import FeatureEncoder
from zoo.processing.phase.names import FEATURES, IN_PIXELS
from zoo.processing.samples import Samples

MAP_SUFFIXES = (".tif", ".tiff")


@dataclass
class PhaseEncoder(FeatureEncoder):
    """A TIFF is one cell, and its pages are that cell's views."""

    pixel_size_um: float | None = None
    wavelength_nm: float | None = None
    """These two serve maps that do not state their own."""
    suffixes = (*TABLE_SUFFIXES, *MAP_SUFFIXES)  # type: ignore[assignment]

    def read(self, path: Path) -> Samples:
        return self._measure_maps(path) if path.suffix.lower() in MAP_SUFFIXES else super().read(path)

    def _measure_maps(self, path: Path) -> Samples:
        from zoo.io.video.reading import open_video
        from zoo.processing.phase.features import SMALLEST_AREA_PX, measure
        from zoo.processing.phase.maps import segment_crop

        if self.needs_context:
            raise UserError(
                f"{path} is a phase map, but the model normalises a table's rows to their controls."
            )
        is_in_pixels = set(self.features) <= set(IN_PIXELS)
        names, scales = (IN_PIXELS, ()) if is_in_pixels else (FEATURES, self._read_scales(path))
        rows, reasons = [], []
        with open_video(path) as video:
            for (phase,) in video.chunks(1):
                if phase.dtype.kind != "f":
                    raise UserError(
                        f"{path} holds whole numbers, so it is no phase map in radians. "
                        "Run `cytozoo analyze holography` first, and give its output folder."
                    )
                crop = segment_crop(phase)
                is_usable = crop is not None and crop[1].sum() >= SMALLEST_AREA_PX
                rows.append(measure(*crop, *scales) if crop and is_usable else np.full(len(names), np.nan))
                reasons.append(None if is_usable else "not one cell (whole fields need `cytozoo analyze`)")
        info = pl.DataFrame({"view": range(1, len(rows) + 1), "reason": pl.Series(reasons, dtype=pl.String)})
        if len(rows) == 1:
            info = info.select(sample=pl.lit(path.name), reason="reason")
        else:
            info = info.with_columns(
                sample=pl.format("{}:{}", pl.lit(path.name), "view"), cell=pl.lit(path.name)
            )
        return Samples(np.array(rows, np.float32)[:, [names.index(name) for name in self.features]], info)

    def _read_scales(self, path: Path) -> tuple[float, float]:
        from zoo.io.image_formats.optics import Optics, stated_optics
        from zoo.processing.phase.features import pg_per_rad

        optics = stated_optics(path).over(Optics(self.pixel_size_um, self.wavelength_nm)).check()
        if optics.pixel_size_um is None or optics.wavelength_nm is None:
            raise UserError(
                f"{path} does not state its optics. Give data.pixel_size_um and data.wavelength_nm; or to "
                "predict, use `cytozoo analyze holography` with classifier=."
            )
        return optics.pixel_size_um, pg_per_rad(optics.pixel_size_um, optics.wavelength_nm)
