"""The settings of ``cytozoo analyze scatter``."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from zoo.assays.base import AssaySettings, path_setting, summary_setting
from zoo.errors import UserError
from zoo.io.tables.spillover import AUTO
from zoo.settings import setting

MOST_SLITS = 16


@dataclass(frozen=True)
class ScatterSettings(AssaySettings):
    """The device's defaults are those of Wu, Mei and Lo."""

    preset: Literal["default", "paper"] = setting(
        "default", "default fits the whole waveform; paper takes the widths of the peaks"
    )
    classifier: str | None = summary_setting(
        None, "a checkpoint that labels and counts the cells", is_path=True
    )
    compensation: str | None = path_setting(
        AUTO, "for FCS files: auto for each file's own spillover matrix, none, or a file with yours"
    )
    sample_rate_hz: float | None = setting(None, "samples a second; the file's own by default", gt=0, le=1e10)
    forward_channel: str | int | None = setting(None, "forward scatter, by name or by number from 1")
    large_angle_channel: str | int | None = setting(None, "large-angle scatter, likewise, or none")
    polarity: Literal["auto", "positive", "negative"] = setting("auto", "which way a cell moves the signal")
    flow_rate_ul_min: float = setting(75.0, "the pump's rate", ge=0.01, le=1e5)
    channel_width_um: float = setting(100.0, "the channel along x", ge=1, le=1e4)
    channel_height_um: float = setting(45.0, "the channel along y", ge=1, le=1e4)
    slits_near_um: tuple[float, ...] = setting(
        (50.0, 100.0, 50.0, 100.0), "each slit's length at the wall where x is 0, in the order of the flow"
    )
    slits_far_um: tuple[float, ...] = setting((100.0, 50.0, 100.0, 50.0), "and at the opposite wall")
    slit_gap_um: float = setting(50.0, "the metal between two slits, along the flow", ge=1, le=1e4)
    height_profile: Literal["parabola", "duct"] = setting(
        "parabola", "how speed falls with |y|: the paper's parabola, or the duct's exact flow"
    )

    def __post_init__(self) -> None:
        near, far = np.array(self.slits_near_um), np.array(self.slits_far_um)
        if len(near) != len(far) or not 2 <= len(near) <= MOST_SLITS:
            raise UserError(
                f"Give slits_near_um and slits_far_um the same 2 to {MOST_SLITS} slits each.",
                setting=("slits_near_um", "slits_far_um"),
            )
        if not all(1 <= length <= 1e4 for length in (*near, *far)):
            raise UserError(
                "Give slits_near_um and slits_far_um lengths from 1 to 10,000 um.",
                setting=("slits_near_um", "slits_far_um"),
            )
        if (near == far).all():
            raise UserError(
                "slits_near_um equals slits_far_um, so the mask cannot tell x.",
                setting=("slits_near_um", "slits_far_um"),
                remedy="Correct one.",
            )
