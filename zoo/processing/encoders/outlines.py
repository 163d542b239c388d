"""A cell's outline, frame by frame, on its way along a channel."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from zoo.processing.contours import draw_masks
from zoo.processing.encoders.base import IMAGE_AXES
from zoo.processing.encoders.tracks import TrackEncoder
from zoo.processing.samples import Inputs

FIELD_UM = 25.0  # the paper's 96 pixels


@dataclass
class OutlineEncoder(TrackEncoder):
    """Its features are the outline's radii."""

    modality = "outlines"
    adds_slopes = False

    def tabulate_attributions(self, values: np.ndarray) -> pl.DataFrame:
        table, (rays, *places) = super().tabulate_attributions(values), values.shape[1:]
        if len(places) > 1:  # drawn as a picture
            return table
        return table.with_columns(degrees_from_flow=np.repeat(np.arange(rays) * 360 / rays, places[0]))

    def steps(self) -> str:
        return (
            f"An outline is {len(self.features)} radii in um, at even angles from the direction of the flow. "
            + super().steps()
        )


@dataclass
class CavityEncoder(OutlineEncoder):
    """The mask of a cell at rest."""

    size_px: int = 48
    free_axes = IMAGE_AXES

    @property
    def channels(self) -> list[str]:
        return ["mask"]

    def __call__(self, inputs: Inputs) -> np.ndarray:
        radii = np.stack([_pick_cavity_outline(np.asarray(track)) for track in inputs])
        return draw_masks(radii, self.size_px, FIELD_UM)[:, None]

    def steps(self) -> str:
        return (
            "Take the cell's outline where it is slowest in the middle half of its way, which is the cavity. "
            f"Draw it from 0 to 1 in the middle of {self.size_px} x {self.size_px} px "
            f"that span {FIELD_UM:g} um, with the flow to the right."
        )


def _pick_cavity_outline(track: np.ndarray) -> np.ndarray:
    x_um = track[:, 0]
    is_outer = np.abs(x_um - (x_um[0] + x_um[-1]) / 2) > np.ptp(x_um) / 4
    return track[np.argmin(np.where(is_outer, np.inf, np.gradient(x_um))), 1:]
